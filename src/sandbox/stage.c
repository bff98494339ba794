/* Under root, the engine runs as a user who can neither walk to a grant nor use it. So each source
 * is copied, with its owner mapped to that user, into a folder that only this process sees. */
#include "sandbox/view.h"

#include "base/file.h"
#include "base/memory.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define STAGE "/tmp"

/* A user namespace, used only for its table of ids. Neighbouring grants mostly share one. */
struct id_map {
    struct account owner;
    int fd;
};

static void id_map_close(struct id_map *map)
{
    close_slot(&map->fd);
}

static bool write_ids(pid_t pid, const char *file, unsigned from, unsigned to)
{
    AUTO_FREE char *path = format_text("/proc/%d/%s", pid, file);
    AUTO_FREE char *line = format_text("%u %u 1", from, to);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, line, strlen(line)) > 0;
}

static bool map_ids(struct id_map *map, struct account owner, struct account account,
                    struct error *err)
{
    if (map->fd >= 0 && map->owner.uid == owner.uid && map->owner.gid == owner.gid)
        return true;
    id_map_close(map);
    map->owner = owner;

    /* A child keeps its namespace until it is reaped, so it need not stay alive. */
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        syscall(SYS_exit, 0);
    if (child < 0)
        return error_errno(err, "user namespaces are unavailable");
    AUTO_FREE char *path = format_text("/proc/%d/ns/user", child);
    if (write_ids(child, "uid_map", owner.uid, account.uid) &&
        write_ids(child, "gid_map", owner.gid, account.gid))
        map->fd = open(path, O_RDONLY | O_CLOEXEC);
    bool mapped = map->fd >= 0 || error_errno(err, "cannot map uid %u", owner.uid);
    waitpid(child, NULL, 0);
    return mapped;
}

static bool copy_source(struct mount *mount, struct id_map *map, struct account account,
                        struct error *err)
{
    const unsigned whole = AT_EMPTY_PATH | AT_RECURSIVE;
    AUTO_CLOSE int source = TAKE_FD(mount->fd);
    mount->fd = open_tree(source, "", whole | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    struct mount_attr plain = {
        .attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
                    (mount->kind == MOUNT_READ ? MOUNT_ATTR_RDONLY : 0),
        .propagation = MS_PRIVATE,
    };
    if (mount->fd < 0 || mount_setattr(mount->fd, "", whole, &plain, sizeof plain) < 0)
        return error_errno(err, "cannot copy its mount");
    if (!mount->granted)
        return true;
    if (!map_ids(map, mount->owner, account, err))
        return false;

    /* Some filesystems cannot map ids. The sandbox then has the rights of any other user there,
     * which are fewer; the caller checks that they are enough. */
    struct mount_attr mapped = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)map->fd};
    return mount_setattr(mount->fd, "", whole, &mapped, sizeof mapped) == 0 || errno == EINVAL ||
           errno == EPERM || error_errno(err, "cannot map its owner");
}

static bool attach(const struct mount *mount)
{
    AUTO_FREE char *path = format_text(STAGE "/%d", mount->fd);
    int made = mount->folder ? mkdir(path, S_IRWXU) : mknod(path, S_IFREG, 0);
    return made == 0 && move_mount(mount->fd, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

/* Anyone can walk to the system's files, and bubblewrap reads the whole mount table for each bind.
 */
static bool needs_staging(const struct mount *mount)
{
    return mount->fd >= 0 && !mount->of_system;
}

bool view_stage(struct view *view, struct account account, struct error *err)
{
    AUTO_FREE struct mount **list = view_list(view);
    CLEANUP(id_map_close) struct id_map map = {.fd = -1};
    for (struct mount **next = list; *next; next++)
        if (needs_staging(*next) && !copy_source(*next, &map, account, err))
            return error_wrap(err, "cannot mount %s", (*next)->path);

    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
        mount("stage", STAGE, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755") < 0)
        return error_errno(err, "cannot make a mount namespace");
    for (struct mount **next = list; *next; next++)
        if (needs_staging(*next) && !attach(*next))
            return error_errno(err, "cannot mount %s", (*next)->path);
    return true;
}
