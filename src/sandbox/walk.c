/* Resolves a host path one name at a time, so that what is checked is what gets mounted. */
#include "sandbox/view.h"

#include "base/memory.h"

#include <fcntl.h>

enum { MAX_LINKS = 40 };

void place_close(struct place *place)
{
    close_slot(&place->fd);
}

bool view_distrusts(const struct view *view, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        if (map_get(&view->writable, (struct str){path, (size_t)(slash - path)}))
            return true;
    return map_get(&view->writable, str_from(path));
}

/* Once something is missing, only the path moves on. The root's path is empty here. */
static bool step(struct place *place, int *parent, const char *name, struct error *err)
{
    size_t len = strlen(place->path);
    if (!strcmp(name, "..")) {
        if (len > 0)
            *strrchr(place->path, '/') = '\0';
    } else if (len + 1 + strlen(name) < sizeof place->path) {
        place->path[len] = '/';
        memcpy(place->path + len + 1, name, strlen(name) + 1);
    } else {
        return error_set(err, "the path is too long");
    }
    if (place->fd < 0)
        return true;

    *parent = TAKE_FD(place->fd);
    place->fd = openat(*parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (place->fd < 0)
        return errno == ENOENT || errno == ENOTDIR || error_errno(err, "%s", place->path);
    return fstat(place->fd, &place->status) == 0 || error_errno(err, "%s", place->path);
}

static bool go_to_root(struct place *place, struct error *err)
{
    place_close(place);
    place->path[0] = '\0';
    place->fd = open("/", O_PATH | O_CLOEXEC);
    return (place->fd >= 0 && fstat(place->fd, &place->status) == 0) || error_errno(err, "/");
}

/* Reads the link at `place`, and goes back to where its target starts. */
static bool follow(struct view *view, enum links links, struct place *place, int *parent,
                   char target[PATH_MAX], struct error *err)
{
    if (view_distrusts(view, place->path))
        return error_set(err, "%s is a symbolic link in a folder that a server may write",
                         place->path);
    ssize_t len = readlinkat(place->fd, "", target, PATH_MAX - 1);
    if (len < 0)
        return error_errno(err, "%s", place->path);
    target[len] = '\0';
    if (links == LINKS_SHOWN)
        view_add(view, MOUNT_LINK, place->path, target);
    if (target[0] == '/')
        return go_to_root(place, err);

    place_close(place);
    place->fd = TAKE_FD(*parent);
    *strrchr(place->path, '/') = '\0';
    return fstat(place->fd, &place->status) == 0 || error_errno(err, "%s", place->path);
}

bool view_walk(struct view *view, const char *path, enum links links, struct place *out,
               struct error *err)
{
    if (!go_to_root(out, err))
        return false;
    AUTO_FREE char *names = copy_text(str_from(path));
    int followed = 0;
    for (char *rest = names; rest;) {
        const char *name = strsep(&rest, "/");
        if (!*name || !strcmp(name, "."))
            continue;
        AUTO_CLOSE int parent = -1;
        if (!step(out, &parent, name, err))
            return false;
        if (out->fd < 0 || !S_ISLNK(out->status.st_mode))
            continue;

        char target[PATH_MAX];
        if (++followed > MAX_LINKS)
            return error_set(err, "too many levels of symbolic links");
        if (!follow(view, links, out, &parent, target, err))
            return false;
        rest = format_text("%s/%s", target, rest ? rest : "");
        free(take_as(names, rest));
    }
    if (!out->path[0])
        memcpy(out->path, "/", sizeof "/");
    return true;
}

bool view_find(struct view *view, const char *path, enum links links, struct place *out,
               struct error *err)
{
    if (!view_walk(view, path, links, out, err))
        return false;
    return out->fd >= 0 || error_set(err, "%s", strerror(ENOENT));
}
