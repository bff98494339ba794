/* What a sandbox sees of the host's files, whatever its engine. Every host file appears at its
 * real path, and the symlinks that lead to it are made again, so one mask covers all its names. */
#ifndef SANDBOX_VIEW_H
#define SANDBOX_VIEW_H

#include "base/map.h"
#include "sandbox/sandbox.h"

#include <limits.h>
#include <sys/stat.h>

/* No grant may cover /run, so this collides with none. */
#define SANDBOX_HOME "/run/postern/home"

enum mount_kind {
    MOUNT_READ,    /* a host file or folder */
    MOUNT_WRITE,   /* the same, writable */
    MOUNT_SCRATCH, /* an empty folder in memory */
    MOUNT_MASK,    /* an empty file or folder that cannot be opened */
    MOUNT_LINK,
    MOUNT_TEXT,
};

struct mount {
    enum mount_kind kind;
    char *path;
    char *text;  /* LINK: its target; TEXT: its content */
    int fd;      /* READ, WRITE: the source; else -1 */
    bool folder; /* READ, WRITE, MASK */
    bool granted, of_system;
    struct account owner; /* if granted: whose rights the sandbox has there, under root */
};

struct view {
    struct map mounts;   /* by path, so that a folder comes before what is in it */
    struct map guarded;  /* paths for the init to watch; a set */
    struct map writable; /* real paths in which a symlink may be a trap; a set */
    bool unconfined;
    bool has_foreign_names; /* an error may now hold a name that a server chose */
    char *program, *home;
    struct buffer search_path; /* the server's PATH */
    const struct allowance *allowance;
};

/* The view starts out zeroed, and is freed whether or not this succeeds. */
MUST_CHECK bool view_build(struct view *view, const struct sandbox_spec *spec, struct error *err);
void view_free(struct view *view);

/* For a server without a sandbox: only its program, PATH and HOME, which is its Unix user's. */
MUST_CHECK bool view_build_unconfined(struct view *view, const struct sandbox_spec *spec,
                                      struct error *err);

/* Says in the sandbox's /etc which ids its user has there. */
void view_set_user(struct view *view, struct account account);

/* Every mount, parents first, and then NULL. The caller frees the array. */
struct mount **view_list(const struct view *view);

/* The rest is for the files that build a view. */

/* Where a path leads on the host. */
struct place {
    char path[PATH_MAX]; /* with no symlink in it */
    int fd;              /* O_PATH; -1 if nothing is there */
    struct stat status;
};

#define PLACE(name) CLEANUP(place_close) struct place name = {.fd = -1}
void place_close(struct place *place);

enum links { LINKS_SHOWN, LINKS_UNSHOWN };

/* Walks to `path` by descriptor, and refuses a symlink that a sandbox could have planted.
 * LINKS_SHOWN adds the other symlinks on the way to the view. A missing file is no failure. */
MUST_CHECK bool view_walk(struct view *view, const char *path, enum links links, struct place *out,
                          struct error *err);

/* The same, but the file has to exist. */
MUST_CHECK bool view_find(struct view *view, const char *path, enum links links, struct place *out,
                          struct error *err);

/* Whether some sandbox may change what is at this real path. */
bool view_distrusts(const struct view *view, const char *path);

/* Whether `path` is `folder` or lies beneath it. */
bool path_within(const char *path, const char *folder);

/* Each replaces any mount at the same path. */
struct mount *view_add(struct view *view, enum mount_kind kind, const char *path, const char *text);
struct mount *view_add_place(struct view *view, enum mount_kind kind, struct place *place);

/* The same as view_add_place, with the rights of the file's owner. */
void view_grant(struct view *view, enum mount_kind kind, struct place *place);

void view_remove(struct view *view, const char *path);

/* The innermost mount at or above `path`, if it shows the host's files; else NULL. */
const struct mount *view_shows(const struct view *view, struct str path);

MUST_CHECK bool view_add_system(struct view *view, struct account account, struct error *err);
MUST_CHECK bool view_add_home(struct view *view, const struct sandbox_spec *spec,
                              struct error *err);
MUST_CHECK bool view_add_program(struct view *view, const char *command, struct error *err);

/* Makes what the host would later execute read-only, in every write grant. */
MUST_CHECK bool view_protect(struct view *view, struct error *err);
MUST_CHECK bool view_hide(struct view *view, const char *path, struct error *err);

/* Under root: moves to a mount namespace where `account` can reach every source, and owns there
 * what a grant's owner owns. */
MUST_CHECK bool view_stage(struct view *view, struct account account, struct error *err);

/* Finds a command as a shell would, but never in the working folder. The caller frees it. */
char *find_command(const char *name, struct error *err);

#endif
