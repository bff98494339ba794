/* One sandbox's group. */
#include "sandbox/cgroup_files.h"

#include "base/memory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define NAME_PREFIX "sandbox-"
enum { PERIOD_US = 100000, LEAST_QUOTA_US = 1000, THOUSANDTHS = 1000, MOST_TASKS = 4194304 };

struct cgroup {
    char name[32];
    int folders[RESOURCE_COUNT]; /* until the fork; -1 without a controller */
    bool born_inside;            /* of its v2 group */
};

/* Whether an earlier resource is in the same hierarchy, and so has the same group. */
static bool is_repeat(enum resource resource)
{
    for (enum resource i = 0; i < resource; i++)
        if (cgroups_folder(i) == cgroups_folder(resource))
            return true;
    return false;
}

static bool limit_memory(int group, int version, struct limits limits)
{
    if (version == 2)
        return cgroup_write(group, "memory.max", "%zu", limits.memory) &&
               (cgroup_write(group, "memory.swap.max", "0") || errno == ENOENT) &&
               cgroup_write(group, "memory.oom.group", "1");
    /* A v1 group inherits a parent's choice to hang rather than kill. */
    return cgroup_write(group, "memory.limit_in_bytes", "%zu", limits.memory) &&
           cgroup_write(group, "memory.swappiness", "0") &&
           cgroup_write(group, "memory.oom_control", "0") &&
           (cgroup_write(group, "memory.memsw.limit_in_bytes", "%zu", limits.memory) ||
            errno == ENOENT);
}

static bool limit_processes(int group, int version, struct limits limits)
{
    (void)version;
    return cgroup_write(group, "pids.max", "%u",
                        limits.processes < MOST_TASKS ? limits.processes : MOST_TASKS);
}

static bool limit_cpu(int group, int version, struct limits limits)
{
    if (!limits.cpu)
        return true;
    uint64_t period = PERIOD_US;
    if (limits.cpu * period / THOUSANDTHS < LEAST_QUOTA_US)
        period *= 10;
    uint64_t quota = limits.cpu * period / THOUSANDTHS;
    if (version == 2)
        return cgroup_write(group, "cpu.max", "%" PRIu64 " %" PRIu64, quota, period);
    /* v1 refuses a quota above that of an outer group, which then holds the sandbox to less. */
    return cgroup_write(group, "cpu.cfs_period_us", "%" PRIu64, period) &&
           (cgroup_write(group, "cpu.cfs_quota_us", "%" PRIu64, quota) || errno == EINVAL);
}

bool cgroup_make(struct limits limits, struct cgroup **out, struct error *err)
{
    static bool (*const set_limit[RESOURCE_COUNT])(int, int, struct limits) = {
        limit_memory, limit_processes, limit_cpu};
    static uint64_t count;
    CLEANUP(cgroup_free) struct cgroup *cgroup = NEW(struct cgroup);
    *cgroup = (struct cgroup){.folders = {-1, -1, -1}};
    snprintf(cgroup->name, sizeof cgroup->name, NAME_PREFIX "%" PRIu64, ++count);
    for (enum resource i = 0; i < RESOURCE_COUNT; i++) {
        int parent = cgroups_folder(i);
        if (parent < 0)
            continue;
        if (is_repeat(i) || (mkdirat(parent, cgroup->name, CGROUP_MODE) == 0 &&
                             fchmodat(parent, cgroup->name, CGROUP_MODE, 0) == 0))
            cgroup->folders[i] = cgroup_open(parent, cgroup->name);
        if (cgroup->folders[i] < 0 || !set_limit[i](cgroup->folders[i], cgroups_version(i), limits))
            return error_errno(err, "cannot set up the sandbox's %s cgroup", controller_names[i]);
    }
    *out = TAKE(cgroup);
    return true;
}

/* Moving a whole process makes it wait for every CPU, often for 10 ms or more. Being born in a v2
 * group does not, and neither does a thread that moves itself through v1's `tasks`. */
static pid_t fork_into(struct cgroup *cgroup)
{
    for (enum resource i = 0; i < RESOURCE_COUNT; i++) {
        if (cgroups_version(i) != 2)
            continue;
        struct clone_args args = {.flags = CLONE_INTO_CGROUP,
                                  .exit_signal = SIGCHLD,
                                  .cgroup = (unsigned)cgroup->folders[i]};
        cgroup->born_inside = true;
        pid_t pid = (pid_t)syscall(SYS_clone3, &args, sizeof args);
        if (pid >= 0 || errno != ENOSYS) /* containers' filters hide clone3 */
            return pid;
        cgroup->born_inside = false;
        break;
    }
    return fork();
}

static void close_folders(struct cgroup *cgroup)
{
    for (enum resource i = 0; i < RESOURCE_COUNT; i++)
        close_slot(&cgroup->folders[i]);
}

pid_t cgroup_fork(struct cgroup *cgroup)
{
    pid_t pid = fork_into(cgroup);
    if (pid != 0)
        close_folders(cgroup);
    return pid;
}

bool cgroup_enter(const struct cgroup *cgroup, struct error *err)
{
    for (enum resource i = 0; i < RESOURCE_COUNT; i++) {
        int version = cgroups_version(i);
        if (!version || is_repeat(i) || (version == 2 && cgroup->born_inside))
            continue;
        if (!cgroup_write(cgroup->folders[i], version == 1 ? "tasks" : "cgroup.procs", "0"))
            return error_errno(err, "cannot enter the sandbox's %s cgroup", controller_names[i]);
    }
    return true;
}

static const char *counter_file(enum resource resource, int version)
{
    if (resource == RESOURCE_PROCESSES)
        return "pids.events";
    return version == 1 ? "memory.oom_control" : "memory.events";
}

int cgroup_open_counter(pid_t pid, enum resource resource)
{
    int version;
    AUTO_FREE char *folder = cgroup_locate(pid, resource, &version);
    if (!folder || !str_starts_with(str_from(strrchr(folder, '/')), STR("/" NAME_PREFIX)))
        return -1;
    AUTO_FREE char *path = format_text("%s/%s", folder, counter_file(resource, version));
    return open(path, O_RDONLY | O_CLOEXEC);
}

uint64_t cgroup_read_counter(int fd, enum resource resource)
{
    char text[512] = "\n";
    const char *key = resource == RESOURCE_PROCESSES ? "\nmax " : "\noom_kill ";
    const char *line = pread(fd, text + 1, sizeof text - 2, 0) > 0 ? strstr(text, key) : NULL;
    return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

uint64_t cgroup_breaches(const struct cgroup *cgroup, enum resource resource)
{
    int version = cgroups_version(resource);
    if (!version)
        return 0;
    AUTO_FREE char *path = format_text("%s/%s", cgroup->name, counter_file(resource, version));
    AUTO_CLOSE int fd = openat(cgroups_folder(resource), path, O_RDONLY | O_CLOEXEC);
    return cgroup_read_counter(fd, resource);
}

void cgroup_free(struct cgroup **slot)
{
    AUTO_FREE struct cgroup *cgroup = TAKE(*slot);
    if (!cgroup)
        return;
    close_folders(cgroup);
    for (enum resource i = 0; i < RESOURCE_COUNT; i++)
        if (cgroups_version(i) && !is_repeat(i))
            cgroup_remove(cgroups_folder(i), cgroup->name);
}
