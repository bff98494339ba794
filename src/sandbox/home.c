/* Lasting HOMEs, at STATE/homes/USER/CLIENT/SERVER. Under root the state folder is the gateway's,
 * which is not trusted here, so everything below it is opened by descriptor and checked. */
#include "sandbox/view.h"

#include <ctype.h>
#include <fcntl.h>

/* One folder name for each name, and never "." or "..". */
static void escape(struct buffer *out, const char *name)
{
    for (const char *at = name; *at; at++) {
        if (isalnum((unsigned char)*at) || strchr("-_@", *at) || (*at == '.' && at != name))
            buffer_add_byte(out, *at);
        else
            buffer_printf(out, "%%%02X", (unsigned char)*at);
    }
}

static bool enter(struct place *place, const char *name, struct error *err)
{
    AUTO_BUFFER struct buffer escaped = {0};
    escape(&escaped, name);
    AUTO_CLOSE int parent = TAKE_FD(place->fd);
    if (mkdirat(parent, buffer_text(&escaped), S_IRWXU) < 0 && errno != EEXIST)
        return error_errno(err, "%s", name);
    place->fd = openat(parent, escaped.data, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return (place->fd >= 0 && fstat(place->fd, &place->status) == 0) ||
           error_errno(err, "%s", name);
}

static bool open_home(const struct sandbox_spec *spec, struct place *place, struct error *err)
{
    place->fd = fcntl(spec->state_fd, F_DUPFD_CLOEXEC, 0);
    if (!enter(place, "homes", err))
        return false;
    if (place->status.st_uid != geteuid() || (place->status.st_mode & (S_IWGRP | S_IWOTH)))
        return error_set(err, "homes, in the state folder, must be private to uid %u", geteuid());
    if (!enter(place, spec->home.user, err) || !enter(place, spec->home.client, err) ||
        !enter(place, spec->home.server, err))
        return false;
    return place->status.st_uid == spec->account.uid ||
           fchownat(place->fd, "", spec->account.uid, spec->account.gid, AT_EMPTY_PATH) == 0 ||
           error_errno(err, "cannot change its owner");
}

bool view_add_home(struct view *view, const struct sandbox_spec *spec, struct error *err)
{
    if (!spec->home.user) {
        view_add(view, MOUNT_SCRATCH, SANDBOX_HOME, NULL);
        return true;
    }
    CLEANUP(place_close) struct place place = {.path = SANDBOX_HOME, .fd = -1};
    if (!open_home(spec, &place, err))
        return error_wrap(err, "cannot open the server's HOME");
    view_add_place(view, MOUNT_WRITE, &place);
    return true;
}
