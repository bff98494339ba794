#include "policy/path.h"

#include "policy/glob.h"

bool path_next(struct str *rest, struct str *component)
{
    if (!rest->data)
        return false;
    if (!str_split(*rest, STR("/"), component, rest))
        *component = take_as(*rest, NO_STR);
    return true;
}

static bool is_name(struct str component)
{
    return component.len > 0 && !str_is(component, ".") && !str_is(component, "..");
}

static bool is_normal(struct str path)
{
    struct str rest = str_skip(path, path_is_absolute(path));
    for (struct str component; path_next(&rest, &component);)
        if (!is_name(component))
            return false;
    return true;
}

struct str path_normalise(struct str path, struct buffer *scratch)
{
    if (is_normal(path))
        return path;
    size_t root = path_is_absolute(path);
    scratch->len = 0;
    buffer_add(scratch, str_head(path, root));
    for (struct str component; path_next(&path, &component);) {
        if (is_name(component)) {
            buffer_add(scratch, scratch->len > root ? STR("/") : STR(""));
            buffer_add(scratch, component);
        } else if (str_is(component, "..")) {
            while (scratch->len > root && scratch->data[--scratch->len] != '/')
                continue;
        }
    }
    return buffer_str(scratch);
}

bool path_under(struct str path, struct str folder)
{
    return str_starts_with(path, folder) &&
           (path.len == folder.len || path.data[folder.len] == '/' || str_is(folder, "/"));
}

struct str path_parent(struct str path)
{
    if (path.len <= 1)
        return NO_STR;
    size_t len = (size_t)((const char *)memrchr(path.data, '/', path.len) - path.data);
    return str_head(path, len ? len : 1);
}

static bool starts_elsewhere(struct str text)
{
    struct str first, rest;
    if (!str_split(text, STR("/"), &first, &rest))
        return str_is(text, "~");
    return str_is_anycase(first, "file:") ||
           (str_starts_with(first, STR("~")) && !str_contains(first, STR(" ")) &&
            !str_contains(first, STR("\n")));
}

struct path_argument path_argument(struct str text, struct buffer *scratch)
{
    struct path_argument path = {text, path_normalise(text, scratch), false,
                                 starts_elsewhere(text)};
    if (path.normal.data != text.data)
        for (struct str component; !path.climbs && path_next(&text, &component);)
            path.climbs = str_is(component, "..");
    return path;
}

bool path_surely_matches(const struct path_argument *path, struct str glob)
{
    if (!path_is_absolute(path->written) && (path->climbs || path->elsewhere))
        return false;
    return glob_matches(glob, path->normal);
}

bool path_may_be_under(const struct path_argument *path, struct str folder, bool maybe_prose)
{
    if (path_is_absolute(path->written))
        return path_under(path->normal, folder);
    if (!maybe_prose || path->elsewhere)
        return true;
    for (struct str skipped; str_split(folder, STR("/"), &skipped, &folder);)
        if (path_under(path->normal, folder))
            return true;
    return false;
}

/* Whoever may move a folder reaches all that is in it, so a glob for the content covers it. */
static bool matches_or_holds(bool (*matches)(struct str, struct str), struct str glob,
                             struct str path)
{
    return matches(glob, path) || (glob.len > 3 && str_ends_with(glob, STR("/**")) &&
                                   matches(str_head(glob, glob.len - 3), path));
}

static bool is_all_wild(struct str glob)
{
    while (glob.len > 0 && (glob.data[0] == '*' || glob.data[0] == '/'))
        glob = str_skip(glob, 1);
    return glob.len == 0;
}

/* Whether some working folder would complete a relative path to a match. */
static bool matches_a_tail(struct str glob, struct str path, bool needs_a_letter)
{
    for (size_t i = 1; i < glob.len; i++) {
        struct str tail = str_skip(glob, i);
        if (needs_a_letter && is_all_wild(tail))
            return false;
        if ((glob.data[i - 1] == '/' || str_starts_with(tail, STR("**"))) &&
            matches_or_holds(glob_matches, tail, path))
            return true;
    }
    return false;
}

bool path_may_match(const struct path_argument *path, struct str glob, bool maybe_prose)
{
    bool absolute = path_is_absolute(path->written), rooted = path_is_absolute(glob);
    if (matches_or_holds(glob_matches, glob, path->normal))
        return true;
    if (!rooted && !str_starts_with(glob, STR("**")))
        return (absolute || path->climbs || path->elsewhere) &&
               matches_or_holds(glob_matches_end, glob, path->normal);
    if (absolute)
        return false;
    /* A path with no name left, such as ".", could be any folder. */
    if (rooted && (path->elsewhere || (!maybe_prose && path->normal.len == 0)))
        return true;
    return matches_a_tail(glob, path->normal, maybe_prose || !rooted);
}
