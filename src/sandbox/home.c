/* Lasting HOMEs, at STATE/homes/USER/CLIENT/SERVER. Under root the state folder is the gateway's,
 * which is not trusted here, so everything below it is opened by descriptor and checked. */
#include "sandbox/home.h"

#include "base/memory.h"
#include "sandbox/view.h"
#include "sandbox/wipe.h"

#include <ctype.h>
#include <dirent.h>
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

static bool check_private(const struct stat *homes, struct error *err)
{
    return (homes->st_uid == geteuid() && !(homes->st_mode & (S_IWGRP | S_IWOTH))) ||
           error_set(err, "homes, in the state folder, must be private to uid %u", geteuid());
}

static bool open_home(const struct sandbox_spec *spec, struct place *place, struct error *err)
{
    place->fd = fcntl(spec->state_fd, F_DUPFD_CLOEXEC, 0);
    if (!enter(place, "homes", err) || !check_private(&place->status, err))
        return false;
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

/* A visit to the folder of every user's every client. */
struct sweep {
    bool (*visit)(struct sweep *sweep, int client_fd, struct error *err);
    const char *name, *prefix; /* of a HOME, and of one that is set aside */
    size_t count;
};

static int is_escaped_name(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static bool sweep_below(struct sweep *sweep, int folder,
                        bool (*visit)(struct sweep *sweep, int fd, struct error *err),
                        struct error *err)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, is_escaped_name, NULL);
    bool going = count >= 0 || error_errno(err, "cannot list the HOMEs");
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        AUTO_CLOSE int fd =
            openat(folder, entry->d_name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (going && fd >= 0)
            going = visit(sweep, fd, err) || error_wrap(err, "%s", entry->d_name);
        else if (going && errno != ENOTDIR)
            going = error_errno(err, "%s", entry->d_name);
    }
    return going;
}

static bool sweep_user(struct sweep *sweep, int user_fd, struct error *err)
{
    return sweep_below(sweep, user_fd, sweep->visit, err);
}

static bool sweep_homes(struct sweep *sweep, int state_fd, const char *server, struct error *err)
{
    struct stat status;
    AUTO_CLOSE int homes = openat(state_fd, "homes", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (homes < 0 || fstat(homes, &status) < 0)
        return errno == ENOENT || error_errno(err, "homes, in the state folder");
    if (status.st_uid == 0 && geteuid() != 0)
        return error_set(err, "they belong to root; run this as root");

    /* No escaped name starts with a dot or holds a tilde. */
    AUTO_BUFFER struct buffer name = {0};
    escape(&name, server);
    AUTO_FREE char *prefix = format_text(".%s~", buffer_text(&name));
    struct sweep named = {sweep->visit, name.data, prefix, 0};
    bool done = check_private(&status, err) && sweep_below(&named, homes, sweep_user, err);
    sweep->count = named.count;
    return done;
}

static bool set_aside(struct sweep *sweep, int client_fd, struct error *err)
{
    if (!wipe_set_aside(client_fd, sweep->name, sweep->prefix) && errno != ENOENT)
        return error_errno(err, "cannot rename it");
    sweep->count += wipe_is_pending(client_fd, sweep->prefix);
    return true;
}

static bool delete_set_aside(struct sweep *sweep, int client_fd, struct error *err)
{
    return wipe_pending(client_fd, sweep->prefix, err);
}

bool homes_set_aside(int state_fd, const char *server, size_t *count, struct error *err)
{
    struct sweep sweep = {.visit = set_aside};
    bool done = sweep_homes(&sweep, state_fd, server, err);
    *count = sweep.count;
    return done;
}

bool homes_delete(int state_fd, const char *server, struct error *err)
{
    return sweep_homes(&(struct sweep){.visit = delete_set_aside}, state_fd, server, err);
}
