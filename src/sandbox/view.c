/* Builds a view: the system, then grants, then what is taken away from them. */
#include "sandbox/view.h"

#include "base/file.h"
#include "base/memory.h"

#include <pwd.h>

static void distrust(struct view *view, const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    map_put(&view->writable, str_from(real ? real : path), view);
}

static void distrust_all(struct view *view, struct strings paths)
{
    for (size_t i = 0; i < paths.count; i++)
        distrust(view, paths.items[i]);
}

static bool grant(struct view *view, enum mount_kind kind, const char *path, const char *state,
                  struct error *err)
{
    PLACE(place);
    if (!view_find(view, path, LINKS_SHOWN, &place, err))
        return false;
    if (path_within(place.path, state))
        return error_set(err, "it is in the state folder");
    if (path_within(SANDBOX_HOME, place.path) || path_within(place.path, SANDBOX_HOME) ||
        path_within(place.path, "/proc") || path_within(place.path, "/dev") ||
        path_within(place.path, "/sys"))
        return error_set(err, "%s cannot be granted", place.path);

    /* Grants add up, so reading takes nothing away from a write grant around it. */
    const struct mount *around = view_shows(view, str_from(place.path));
    if (kind == MOUNT_WRITE || !around || around->kind != MOUNT_WRITE)
        view_grant(view, kind, &place);
    return true;
}

static bool grant_all(struct view *view, enum mount_kind kind, struct strings paths,
                      const char *state, struct error *err)
{
    for (size_t i = 0; i < paths.count; i++)
        if (!grant(view, kind, paths.items[i], state, err))
            return error_wrap(err, "cannot mount %s", paths.items[i]);
    return true;
}

/* Many a server exits if a folder that it was told of is missing. */
static bool add_stand_ins(struct view *view, struct strings paths, struct error *err)
{
    for (size_t i = 0; i < paths.count; i++) {
        PLACE(place);
        if (!view_walk(view, paths.items[i], LINKS_SHOWN, &place, err))
            return error_wrap(err, "cannot mount %s", paths.items[i]);
        if (place.fd >= 0 && S_ISDIR(place.status.st_mode) &&
            !map_get(&view->mounts, str_from(place.path)))
            view_add(view, MOUNT_SCRATCH, place.path, NULL);
    }
    return true;
}

static const struct mount *mount_around(const struct view *view, const struct mount *mount)
{
    size_t parent_len = (size_t)(strrchr(mount->path, '/') - mount->path);
    return view_shows(view, (struct str){mount->path, parent_len});
}

/* Drops what a folder from the host already shows. Making it there would leave a file behind in
 * that folder. */
static void drop_covered(struct view *view)
{
    AUTO_FREE struct mount **list = view_list(view);
    for (struct mount **next = list; *next; next++) {
        const struct mount *mount = *next;
        const struct mount *around = mount_around(view, mount);
        if (around && !mount->granted)
            view_remove(view, mount->path);
    }
}

/* A write grant inside another has done its job once it has named a file as unprotected. As a
 * mount, it would stop files from being renamed across its edge. */
static void merge_write_grants(struct view *view)
{
    AUTO_FREE struct mount **list = view_list(view);
    for (struct mount **next = list; *next; next++) {
        const struct mount *mount = *next;
        const struct mount *around = mount_around(view, mount);
        if (around && around->kind == MOUNT_WRITE && mount->kind == MOUNT_WRITE &&
            around->owner.uid == mount->owner.uid && around->owner.gid == mount->owner.gid)
            view_remove(view, mount->path);
    }
}

/* A mount point cannot be renamed. Without this, a server could move the folder around a hidden
 * or protected file, and make a new one in its place or find the file bare at its next start. */
static bool pin_parents(struct view *view, const char *path, struct error *err)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        struct str parent = {path, (size_t)(slash - path)};
        const struct mount *around = view_shows(view, parent);
        if (!around || around->kind != MOUNT_WRITE || str_is(parent, around->path))
            continue;
        AUTO_FREE char *folder = copy_text(parent);
        PLACE(place);
        if (!view_find(view, folder, LINKS_UNSHOWN, &place, err))
            return error_wrap(err, "cannot mount %s", folder);
        struct mount *pin = view_add_place(view, MOUNT_WRITE, &place);
        pin->granted = true;
        pin->owner = around->owner;
    }
    return true;
}

static bool pin_all(struct view *view, struct error *err)
{
    AUTO_FREE struct mount **list = view_list(view);
    for (struct mount **next = list; *next; next++)
        if (map_get(&view->guarded, str_from((*next)->path)) &&
            !pin_parents(view, (*next)->path, err))
            return false;
    return true;
}

bool view_hide(struct view *view, const char *path, struct error *err)
{
    PLACE(place);
    if (!view_walk(view, path, LINKS_UNSHOWN, &place, err))
        return error_wrap(err, "cannot hide %s", path);

    AUTO_FREE struct mount **list = view_list(view);
    for (struct mount **next = list; *next; next++) {
        if (!path_within((*next)->path, place.path))
            continue;
        map_remove(&view->guarded, str_from((*next)->path));
        view_remove(view, (*next)->path);
    }
    if (!view_shows(view, str_from(place.path)))
        return true;
    map_put(&view->guarded, str_from(place.path), view);
    if (place.fd >= 0)
        view_add_place(view, MOUNT_MASK, &place);
    return true;
}

bool view_build(struct view *view, const struct sandbox_spec *spec, struct error *err)
{
    AUTO_FREE char *state = realpath(fd_path(spec->state_fd, "").text, NULL);
    if (!state)
        return error_errno(err, "cannot find the state folder");
    distrust(view, state);
    distrust_all(view, spec->writable);
    view->home = copy_text(STR(SANDBOX_HOME));

    if (!view_add_system(view, spec->account, err) ||
        !grant_all(view, MOUNT_WRITE, spec->write, state, err) ||
        !grant_all(view, MOUNT_READ, spec->read, state, err) ||
        !view_add_program(view, spec->command, err) ||
        !add_stand_ins(view, spec->withheld[0], err) ||
        !add_stand_ins(view, spec->withheld[1], err))
        return false;
    drop_covered(view);

    if (!view_hide(view, state, err))
        return false;
    for (size_t i = 0; i < spec->hide.count; i++)
        if (!view_hide(view, spec->hide.items[i], err))
            return false;
    if (!view_protect(view, err))
        return false;
    merge_write_grants(view);
    return pin_all(view, err) && view_add_home(view, spec, err);
}

bool view_build_unconfined(struct view *view, const struct sandbox_spec *spec, struct error *err)
{
    const char *home = spec->account.uid == geteuid() ? getenv("HOME") : NULL;
    const struct passwd *user = home ? NULL : getpwuid(spec->account.uid);
    view->home = copy_text(str_from(home ? home : user ? user->pw_dir : "/nonexistent"));
    view->unconfined = true;
    distrust_all(view, spec->writable);
    return view_add_program(view, spec->command, err);
}
