/* The launcher's groups. In each hierarchy, one group holds all of its sandboxes, which therefore
 * weigh, all together, as much with the scheduler as the gateway does. */
#include "sandbox/cgroup_files.h"

#include "base/memory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#define CLAIM_PREFIX "postern-"
#define CLAIM_SUFFIX ".owned"
#define DELEGATE                                                                                   \
    "run Postern as a systemd service with Delegate=yes, or under "                                \
    "`systemd-run %s--scope -p Delegate=yes`"
enum { CLAIM_TRIES = 8 };

/* A group that is locked for as long as its maker lives. */
struct claim {
    int fd;
    char name[40];
};

struct tree {
    char *path; /* of the group that this process started in */
    int version, own;
    struct claim sandboxes;
    struct claim leaf; /* v2: where this process has moved to */
    struct error obstacle;
};

static struct tree trees[RESOURCE_COUNT];
static size_t tree_count;

static struct {
    const struct tree *tree;
    struct error obstacle;
} controllers[RESOURCE_COUNT];

static bool is_abandoned(int parent, const char *name)
{
    if (!str_starts_with(str_from(name), STR(CLAIM_PREFIX)) ||
        !str_ends_with(str_from(name), STR(CLAIM_SUFFIX)))
        return false;
    struct stat status;
    AUTO_CLOSE int group = cgroup_open(parent, name);
    if (group < 0 || fstat(group, &status) < 0 || status.st_uid != geteuid() ||
        flock(group, LOCK_EX | LOCK_NB) < 0)
        return false;
    /* Without the mark, its maker may be about to lock it. That one can only be empty, and goes
     * while the lock is held, so that its maker notices. */
    if (!(status.st_mode & S_ISVTX))
        unlinkat(parent, name, AT_REMOVEDIR);
    return status.st_mode & S_ISVTX;
}

static bool claim_make(int parent, struct claim *claim)
{
    for (int i = 0; i < CLAIM_TRIES; i++) {
        uint64_t number;
        if (getrandom(&number, sizeof number, 0) < 0)
            return false;
        snprintf(claim->name, sizeof claim->name, CLAIM_PREFIX "%016" PRIx64 CLAIM_SUFFIX, number);
        if (mkdirat(parent, claim->name, CGROUP_MODE) < 0)
            return false;
        claim->fd = cgroup_open(parent, claim->name);
        if (claim->fd >= 0 && flock(claim->fd, LOCK_EX | LOCK_NB) == 0 &&
            fchmodat(parent, claim->name, CGROUP_MODE | S_ISVTX, 0) == 0)
            return true;
        close_slot(&claim->fd);
        unlinkat(parent, claim->name, AT_REMOVEDIR);
    }
    return false;
}

static bool refuse(struct tree *tree, const char *why)
{
    if (tree->version == 1)
        return error_set(&tree->obstacle,
                         "the cgroup %s %s; run Postern as root, or in a cgroup that its user owns",
                         tree->path, why);
    return error_set(&tree->obstacle, "the cgroup %s %s; " DELEGATE, tree->path, why,
                     geteuid() ? "--user " : "");
}

static void switch_controllers(int group, char sign)
{
    for (size_t i = 0; i < RESOURCE_COUNT; i++)
        cgroup_write(group, "cgroup.subtree_control", "%c%s", sign, controller_names[i]);
}

static bool move_members(struct str members, int group)
{
    bool moved = true;
    for (pid_t pid; next_member(&members, &pid);)
        moved &= cgroup_write(group, "cgroup.procs", "%d", pid) || errno == ESRCH;
    return moved;
}

/* In v2, only the top group can both hold processes and hand controllers down. */
static bool vacate(struct tree *tree, pid_t companion)
{
    if (faccessat(tree->own, "cgroup.type", F_OK, 0) < 0)
        return true;
    AUTO_BUFFER struct buffer text = {0};
    if (!cgroup_read(tree->own, "cgroup.procs", &text))
        return refuse(tree, "cannot be read");
    struct str members = buffer_str(&text);
    for (pid_t pid; next_member(&members, &pid);)
        if (pid == 0 || (pid != getpid() && pid != companion))
            return refuse(tree, "holds other processes");
    return (claim_make(tree->own, &tree->leaf) && move_members(buffer_str(&text), tree->leaf.fd)) ||
           refuse(tree, "is not writable");
}

static void tree_release(struct tree *tree)
{
    if (tree->sandboxes.fd >= 0)
        cgroup_remove(tree->own, tree->sandboxes.name);
    if (tree->leaf.fd >= 0) {
        AUTO_BUFFER struct buffer members = {0};
        switch_controllers(tree->own, '-');
        if (cgroup_read(tree->leaf.fd, "cgroup.procs", &members))
            move_members(buffer_str(&members), tree->own);
        /* A gateway that was killed may take a moment more to leave. */
        cgroup_remove_when_empty(tree->own, tree->leaf.name);
    }
    close_slot(&tree->sandboxes.fd);
    close_slot(&tree->leaf.fd);
    close_slot(&tree->own);
}

static bool tree_take(struct tree *tree, pid_t companion)
{
    tree->own = cgroup_open(AT_FDCWD, tree->path);
    if (tree->own < 0)
        return refuse(tree, "cannot be read");
    cgroup_remove_each(tree->own, is_abandoned);
    if (!claim_make(tree->own, &tree->sandboxes))
        return refuse(tree, "is not writable");
    if (tree->version == 1)
        return true;
    if (!vacate(tree, companion))
        return false;
    switch_controllers(tree->own, '+');
    switch_controllers(tree->sandboxes.fd, '+');
    return true;
}

static struct tree *tree_at(const char *path, int version, pid_t companion)
{
    for (size_t i = 0; i < tree_count; i++)
        if (!strcmp(trees[i].path, path))
            return &trees[i];
    struct tree *tree = &trees[tree_count++];
    *tree = (struct tree){
        .path = copy_text(str_from(path)), .version = version, .sandboxes.fd = -1, .leaf.fd = -1};
    if (!tree_take(tree, companion))
        tree_release(tree);
    return tree;
}

static bool has_file(const struct tree *tree, const char *name)
{
    return faccessat(tree->sandboxes.fd, name, F_OK, 0) == 0;
}

static bool offers(const struct tree *tree, enum resource resource, struct error *err)
{
    if (tree->sandboxes.fd < 0)
        return error_set(err, "%s", tree->obstacle.message);
    if (tree->version == 1)
        return true;
    AUTO_BUFFER struct buffer enabled = {0};
    if (!cgroup_read(tree->sandboxes.fd, "cgroup.subtree_control", &enabled) ||
        !list_has(buffer_str(&enabled), STR(" "), controller_names[resource]))
        return error_set(err,
                         "the cgroup %s has no %s controller; set `Delegate=cpu memory pids` on "
                         "Postern's systemd unit, and on user@.service if that is a user's unit",
                         tree->path, controller_names[resource]);
    struct sysinfo host;
    if (resource == RESOURCE_MEMORY && !has_file(tree, "memory.swap.max") &&
        (sysinfo(&host) < 0 || host.totalswap > 0))
        return error_set(err, "the kernel does not count swap; boot it with swapaccount=1");
    return true;
}

void cgroups_open(pid_t companion)
{
    /* All are located first, since taking one may move this process. */
    char *paths[RESOURCE_COUNT];
    int versions[RESOURCE_COUNT];
    for (enum resource i = 0; i < RESOURCE_COUNT; i++)
        paths[i] = cgroup_locate(getpid(), i, &versions[i]);
    for (enum resource i = 0; i < RESOURCE_COUNT; i++) {
        AUTO_FREE char *path = paths[i];
        const struct tree *tree = path ? tree_at(path, versions[i], companion) : NULL;
        if (!tree)
            error_set(
                &controllers[i].obstacle,
                "no cgroup with the %s controller is mounted; mount cgroup2 on /sys/fs/cgroup",
                controller_names[i]);
        else if (offers(tree, i, &controllers[i].obstacle))
            controllers[i].tree = tree;
    }
}

void cgroups_close(void)
{
    for (; tree_count > 0; tree_count--) {
        tree_release(&trees[tree_count - 1]);
        free(trees[tree_count - 1].path);
    }
    memset(controllers, 0, sizeof controllers);
}

int cgroups_version(enum resource resource)
{
    return controllers[resource].tree ? controllers[resource].tree->version : 0;
}

const char *cgroups_obstacle(enum resource resource)
{
    return controllers[resource].obstacle.message;
}

int cgroups_folder(enum resource resource)
{
    return controllers[resource].tree ? controllers[resource].tree->sandboxes.fd : -1;
}
