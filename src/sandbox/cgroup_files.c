#include "sandbox/cgroup_files.h"

#include "base/file.h"
#include "base/memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>

#define MAX_LISTING (16 * MIB)
enum { REMOVAL_TRIES = 200, REMOVAL_PAUSE_US = 1000 };

const char *const controller_names[RESOURCE_COUNT] = {
    [RESOURCE_MEMORY] = "memory", [RESOURCE_PROCESSES] = "pids", [RESOURCE_CPU] = "cpu"};

int cgroup_open(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool cgroup_write(int group, const char *file, const char *format, ...)
{
    AUTO_BUFFER struct buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    AUTO_CLOSE int fd = openat(group, file, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text.data, text.len) >= 0;
}

bool cgroup_read(int group, const char *file, struct buffer *out)
{
    struct error err;
    return file_read(group, file, MAX_LISTING, out, &err);
}

/* Takes from `rest` all up to the next separator. */
static struct str next_field(struct str *rest, struct str separator)
{
    struct str field;
    return str_split(*rest, separator, &field, rest) ? field : take_as(*rest, NO_STR);
}

bool list_has(struct str list, struct str separator, const char *word)
{
    while (list.len > 0)
        if (str_is(str_trim(next_field(&list, separator)), word))
            return true;
    return false;
}

bool next_member(struct str *members, pid_t *pid)
{
    uint64_t number;
    if (!str_to_unsigned(next_field(members, STR("\n")), &number))
        return false;
    *pid = (pid_t)number;
    return true;
}

/* Lines are ID:CONTROLLERS:PATH. A controller that no v1 hierarchy has is left to v2. */
static struct str find_membership(struct str lines, const char *controller, int *version)
{
    struct str unified = NO_STR;
    while (lines.len > 0) {
        struct str line = next_field(&lines, STR("\n"));
        if (str_is(next_field(&line, STR(":")), "0")) {
            unified = str_skip(line, 1);
        } else if (list_has(next_field(&line, STR(":")), STR(","), controller)) {
            *version = 1;
            return line;
        }
    }
    *version = 2;
    return unified;
}

/* A line of mountinfo is ID PARENT DEVICE ROOT POINT ... - TYPE SOURCE OPTIONS. In a container,
 * ROOT may be a group other than the top one. */
static char *path_in_mount(struct str line, struct str group, const char *controller, int version)
{
    struct str mount = next_field(&line, STR(" - ")), root = NO_STR;
    for (int i = 0; i < 4; i++)
        root = next_field(&mount, STR(" "));
    struct str point = next_field(&mount, STR(" "));
    struct str type = next_field(&line, STR(" "));
    next_field(&line, STR(" "));
    if (version == 2 ? !str_is(type, "cgroup2")
                     : !str_is(type, "cgroup") || !list_has(line, STR(","), controller))
        return NULL;
    if (str_is(root, "/"))
        root.len = 0;
    struct str below = str_skip(group, root.len);
    if (!str_starts_with(group, root) || (below.len > 0 && below.data[0] != '/'))
        return NULL;
    return format_text("%.*s%.*s", STR_ARG(point), STR_ARG(below));
}

char *cgroup_locate(pid_t pid, enum resource resource, int *version)
{
    AUTO_BUFFER struct buffer memberships = {0}, mounts = {0};
    AUTO_FREE char *file = format_text("/proc/%d/cgroup", pid);
    if (!cgroup_read(AT_FDCWD, file, &memberships) ||
        !cgroup_read(AT_FDCWD, "/proc/self/mountinfo", &mounts))
        return NULL;
    const char *controller = controller_names[resource];
    struct str group = find_membership(buffer_str(&memberships), controller, version);
    if (group.len == 0 || list_has(group, STR("/"), ".."))
        return NULL;
    char *path = NULL;
    for (struct str lines = buffer_str(&mounts); !path && lines.len > 0;)
        path = path_in_mount(next_field(&lines, STR("\n")), group, controller, *version);
    return path;
}

static void kill_members(int group)
{
    AUTO_BUFFER struct buffer text = {0};
    if (cgroup_write(group, "cgroup.kill", "1") || !cgroup_read(group, "cgroup.procs", &text))
        return;
    struct str members = buffer_str(&text);
    for (pid_t pid; next_member(&members, &pid);)
        if (pid > 0)
            kill(pid, SIGKILL);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the groups are
void cgroup_remove_each(int parent, bool (*chosen)(int parent, const char *name))
{
    struct dirent **entries;
    int count = scandirat(parent, ".", &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (entries[i]->d_type == DT_DIR && name[0] != '.' && (!chosen || chosen(parent, name)))
            cgroup_remove(parent, name);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}

// NOLINTNEXTLINE(misc-no-recursion)
void cgroup_remove(int parent, const char *name)
{
    for (int i = 0; unlinkat(parent, name, AT_REMOVEDIR) < 0 && errno == EBUSY; i++) {
        AUTO_CLOSE int group = cgroup_open(parent, name);
        if (group < 0 || i == REMOVAL_TRIES)
            return;
        if (i == 0)
            cgroup_remove_each(group, NULL);
        kill_members(group);
        usleep(REMOVAL_PAUSE_US);
    }
}

void cgroup_remove_when_empty(int parent, const char *name)
{
    for (int i = 0; i < REMOVAL_TRIES && unlinkat(parent, name, AT_REMOVEDIR) < 0 && errno == EBUSY;
         i++)
        usleep(REMOVAL_PAUSE_US);
}
