/* The table of mounts in a view. */
#include "sandbox/view.h"

#include "base/memory.h"

bool path_within(const char *path, const char *folder)
{
    size_t len = strlen(folder);
    return !strncmp(path, folder, len) && (len == 1 || path[len] == '\0' || path[len] == '/');
}

static void mount_free(void *value)
{
    struct mount *mount = value;
    if (!mount)
        return;
    close_slot(&mount->fd);
    free(mount->path);
    free(mount->text);
    free(mount);
}

struct mount *view_add(struct view *view, enum mount_kind kind, const char *path, const char *text)
{
    struct mount *mount = NEW(struct mount);
    *mount = (struct mount){
        .kind = kind,
        .path = copy_text(str_from(path)),
        .text = text ? copy_text(str_from(text)) : NULL,
        .fd = -1,
    };
    mount_free(map_put(&view->mounts, str_from(mount->path), mount));
    return mount;
}

struct mount *view_add_place(struct view *view, enum mount_kind kind, struct place *place)
{
    struct mount *mount = view_add(view, kind, place->path, NULL);
    mount->folder = S_ISDIR(place->status.st_mode);
    if (kind != MOUNT_MASK)
        mount->fd = TAKE_FD(place->fd);
    return mount;
}

void view_grant(struct view *view, enum mount_kind kind, struct place *place)
{
    struct mount *mount = view_add_place(view, kind, place);
    mount->granted = true;
    mount->owner = (struct account){place->status.st_uid, place->status.st_gid};
}

void view_remove(struct view *view, const char *path)
{
    mount_free(map_remove(&view->mounts, str_from(path)));
}

const struct mount *view_shows(const struct view *view, struct str path)
{
    while (path.len > 0) {
        const struct mount *mount = map_get(&view->mounts, path);
        if (mount && mount->kind == MOUNT_MASK)
            return NULL;
        if (mount && mount->fd >= 0)
            return mount;
        path.len = (size_t)((const char *)memrchr(path.data, '/', path.len) - path.data);
    }
    return NULL;
}

static void append(struct str path, void *mount, void *cursor)
{
    (void)path;
    struct mount ***next = cursor;
    *(*next)++ = mount;
}

struct mount **view_list(const struct view *view)
{
    struct mount **list = allocate(view->mounts.count + 1, sizeof(struct mount *)), **next = list;
    map_each(&view->mounts, append, &next);
    return list;
}

void view_free(struct view *view)
{
    map_clear(&view->mounts, mount_free);
    map_clear(&view->guarded, NULL);
    map_clear(&view->writable, NULL);
    free(TAKE(view->program));
    free(TAKE(view->home));
    buffer_free(&view->search_path);
}
