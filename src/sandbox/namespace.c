/* The namespace engine: bubblewrap makes the namespaces and the mounts, and loads the filter. */
#include "sandbox/engine.h"

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/descriptor.h"
#include "sandbox/filter.h"
#include "sandbox/init/image.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

/* Made once. Every sandbox shares the init's pages. */
static struct {
    int bwrap, init;
    struct buffer filter, version;
} kept = {.bwrap = -1, .init = -1};

static bool read_version(char *bwrap, struct buffer *out, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");
    AUTO_CLOSE int output = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    pid_t child;
    errno = posix_spawn(&child, bwrap, &actions, NULL, (char *[]){bwrap, "--version", NULL},
                        (char *[]){NULL});
    bool started = !errno || error_errno(err, "cannot run %s", bwrap);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (!started)
        return false;

    out->len = 0;
    bool done = fd_read_all(output, KIB, out, err);
    close_slot(&output);
    waitpid(child, NULL, 0);
    out->len = strcspn(buffer_text(out), "\n");
    return done;
}

static bool find_bwrap(struct error *err)
{
    AUTO_FREE char *path = find_command("bwrap", err);
    if (!path)
        return error_set(err, "bubblewrap is not installed: there is no bwrap on PATH");
    if (!read_version(path, &kept.version, err))
        return false;
    kept.bwrap = open(path, O_PATH | O_CLOEXEC);
    return kept.bwrap >= 0 || error_errno(err, "%s", path);
}

static const char *prepare(struct error *err)
{
    struct str image = {init_image, init_image_size};
    bool ready = (kept.bwrap >= 0 || find_bwrap(err)) &&
                 (kept.init >= 0 || sealed_file("postern-init", image, &kept.init, err)) &&
                 (kept.filter.len > 0 || filter_for_servers(&kept.filter, err));
    return ready ? buffer_text(&kept.version) : NULL;
}

#define ADD(options, ...) add_words(options, (const char *const[]){__VA_ARGS__, NULL})

static void add_words(struct buffer *options, const char *const *words)
{
    for (; *words; words++)
        buffer_add(options, (struct str){*words, strlen(*words) + 1});
}

static void add_descriptor(struct buffer *options, const char *option, int fd)
{
    AUTO_FREE char *number = format_text("%d", pass_on(fd));
    ADD(options, option, number);
}

static bool add_data(struct buffer *options, const char *option, struct str bytes,
                     struct error *err)
{
    int fd;
    if (!sealed_file("data", bytes, &fd, err))
        return false;
    add_descriptor(options, option, fd);
    return true;
}

static bool add_mount(struct buffer *options, const struct mount *mount, const char *scratch_bytes,
                      struct error *err)
{
    bool added = true;
    switch (mount->kind) {
    case MOUNT_READ:
        add_descriptor(options, "--ro-bind-fd", mount->fd);
        break;
    case MOUNT_WRITE:
        add_descriptor(options, "--bind-fd", mount->fd);
        break;
    case MOUNT_SCRATCH:
        ADD(options, "--size", scratch_bytes, "--tmpfs");
        break;
    case MOUNT_MASK:
        ADD(options, "--perms", "0000");
        if (mount->folder)
            ADD(options, "--tmpfs", mount->path, "--remount-ro");
        else
            added = add_data(options, "--ro-bind-data", STR(""), err);
        break;
    case MOUNT_LINK:
        ADD(options, "--symlink", mount->text);
        break;
    case MOUNT_TEXT:
        added = add_data(options, "--file", str_from(mount->text), err);
        break;
    }
    ADD(options, mount->path);
    return added;
}

/* There is no --die-with-parent: killed at the wrong moment, bubblewrap leaves its child waiting
 * for ever. Left alone it always reaches the init, which exits once the launcher is gone. */
static bool add_options(struct buffer *options, const struct view *view, struct error *err)
{
    ADD(options, "--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc",
        "--unshare-uts", "--unshare-cgroup", "--disable-userns", "--cap-drop", "ALL", "--as-pid-1",
        "--hostname", "sandbox", "--chdir", SANDBOX_HOME, "--proc", "/proc", "--dev", "/dev");
    AUTO_FREE char *scratch_bytes = format_text("%zu", view->allowance->scratch_bytes);
    AUTO_FREE struct mount **list = view_list(view);
    for (struct mount **next = list; *next; next++)
        if (!add_mount(options, *next, scratch_bytes, err))
            return false;
    ADD(options, "--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/");
    return add_data(options, "--seccomp", buffer_str(&kept.filter), err);
}

static bool become(const struct view *view, int plan_fd, struct error *err)
{
    AUTO_BUFFER struct buffer options = {0};
    AUTO_CLOSE int options_fd = -1;
    if (!add_options(&options, view, err) ||
        !sealed_file("options", buffer_str(&options), &options_fd, err))
        return false;
    AUTO_FREE char *options_number = format_text("%d", pass_on(options_fd));
    AUTO_FREE char *init = format_text("/proc/self/fd/%d", pass_on(kept.init));
    AUTO_FREE char *plan = format_text("%d", pass_on(plan_fd));
    fexecve(kept.bwrap, (char *[]){"bwrap", "--args", options_number, init, plan, NULL},
            (char *[]){NULL});
    return error_errno(err, "cannot run bwrap");
}

const struct engine namespace_engine = {"namespace", prepare, become};
