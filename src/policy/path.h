/* Paths as text. Nothing here looks at a file, so nothing here knows of symlinks. */
#ifndef POLICY_PATH_H
#define POLICY_PATH_H

#include "base/buffer.h"

static inline bool path_is_absolute(struct str path)
{
    return path.len > 0 && path.data[0] == '/';
}

/* Takes the next component, which may be empty. Returns false at the end. */
bool path_next(struct str *rest, struct str *component);

/* Without ".", "..", or repeated and trailing slashes: in place if it had none, or else in
 * `scratch`. A ".." with nothing before it is dropped. */
struct str path_normalise(struct str path, struct buffer *scratch);

/* Whether a normalised path is the absolute, normalised `folder` or lies in it. */
bool path_under(struct str path, struct str folder);

/* The folder that holds an absolute, normalised path; absent for the root. */
struct str path_parent(struct str path);

/* An argument that is judged as a path. */
struct path_argument {
    struct str written, normal;
    bool climbs;    /* has a ".." component */
    bool elsewhere; /* starts at a home folder, or is a file: URI */
};

struct path_argument path_argument(struct str text, struct buffer *scratch);

/* For allowing rules: true only if it holds wherever the server's working folder is. */
bool path_surely_matches(const struct path_argument *path, struct str glob);

/* For denying rules: true if it could hold. Where `maybe_prose`, the text need not be a path at
 * all, so a relative one counts only if it spells out some of the end of `folder` or `glob`. */
bool path_may_be_under(const struct path_argument *path, struct str folder, bool maybe_prose);
bool path_may_match(const struct path_argument *path, struct str glob, bool maybe_prose);

#endif
