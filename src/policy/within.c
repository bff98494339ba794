/* Compares two sets of the terms that describe.c writes. What cannot be shown to be no wider counts
 * as wider, which only means that a person is asked again. */
#include "policy/access_private.h"
#include "policy/number.h"
#include "policy/path.h"

static struct str text_of(const json_t *string)
{
    return (struct str){json_string_value(string), json_string_length(string)};
}

static bool is_at_most(struct str low, struct str high)
{
    struct number a, b;
    return number_parse(low, &a) && number_parse(high, &b) && number_compare(&a, &b) <= 0;
}

/* Whether every value that passes `test` with the operand `narrow` passes it with `broad`. */
static bool operand_within(struct str test, struct str narrow, struct str broad)
{
    if (str_is(test, "min"))
        return is_at_most(broad, narrow);
    if (str_is(test, "max") || str_is(test, "max_length"))
        return is_at_most(narrow, broad);
    narrow = str_skip(narrow, 1);
    broad = str_skip(broad, 1);
    if (str_is(test, "under"))
        return path_under(narrow, broad);
    if (str_is(test, "host"))
        return name_matches(broad, narrow);
    struct str folder = pattern_prefix(broad);
    return str_is(test, "glob") && path_is_absolute(folder) && str_ends_with(folder, STR("/")) &&
           str_is(str_skip(broad, folder.len), "**") && str_starts_with(narrow, folder);
}

static bool operands_within(const char *test, json_t *narrow, json_t *broad, bool only_equal)
{
    for (size_t i = 0; i < json_array_size(narrow); i++) {
        struct str operand = text_of(json_array_get(narrow, i));
        bool covered = false;
        for (size_t j = 0; j < json_array_size(broad) && !covered; j++) {
            struct str other = text_of(json_array_get(broad, j));
            covered = str_equal(operand, other) ||
                      (!only_equal && operand_within(str_from(test), operand, other));
        }
        if (!covered)
            return false;
    }
    return json_array_size(narrow) > 0;
}

static bool tests_imply(json_t *narrow, json_t *broad, bool only_equal)
{
    const char *test;
    json_t *operands;
    json_object_foreach (broad, test, operands) {
        bool lists_values = strcmp(test, "equals") == 0 || strcmp(test, "one_of") == 0;
        const char *twin = !lists_values ? test : strcmp(test, "equals") ? "equals" : "one_of";
        if (!operands_within(test, json_object_get(narrow, test), operands, only_equal) &&
            !operands_within(test, json_object_get(narrow, twin), operands, only_equal))
            return false;
    }
    return true;
}

/* Whether arguments that meet the conditions of both `one` and `another` meet those of `broad`. */
static bool conditions_imply(json_t *one, json_t *another, json_t *broad, bool denies)
{
    const char *argument;
    json_t *tests;
    json_object_foreach (json_object_get(broad, "where"), argument, tests) {
        /* A denial of any string also catches relative paths by the end of its operand. */
        bool only_equal = denies && strcmp(argument, "*") == 0;
        json_t *first = json_object_get(json_object_get(one, "where"), argument);
        json_t *second = json_object_get(json_object_get(another, "where"), argument);
        if (!tests_imply(first, tests, only_equal) && !tests_imply(second, tests, only_equal))
            return false;
    }
    return true;
}

static json_t *patterns_of(json_t *term, const char *subject)
{
    return json_object_get(json_object_get(term, "names"), subject);
}

/* An allowing or denying term has one subject and one pattern. */
static const char *subject_of(json_t *term)
{
    return json_object_iter_key(json_object_iter(json_object_get(term, "names")));
}

static struct str pattern_of(json_t *term)
{
    return text_of(json_array_get(patterns_of(term, subject_of(term)), 0));
}

/* Only a star matches a star, so matching one pattern against another shows that it covers it. */
static bool names_cover(json_t *term, const char *subject, struct str pattern)
{
    json_t *patterns = patterns_of(term, subject);
    for (size_t i = 0; i < json_array_size(patterns); i++)
        if (name_matches(text_of(json_array_get(patterns, i)), pattern))
            return true;
    return false;
}

static bool term_covered(json_t *term, json_t *terms, bool denies)
{
    const char *line;
    json_t *broad;
    json_object_foreach (terms, line, broad)
        if (names_cover(broad, subject_of(term), pattern_of(term)) &&
            conditions_imply(term, NULL, broad, denies))
            return true;
    return false;
}

static bool terms_covered(json_t *narrow, json_t *broad, bool denies)
{
    const char *line;
    json_t *term;
    json_object_foreach (narrow, line, term)
        if (!json_object_get(broad, line) && !term_covered(term, broad, denies))
            return false;
    return true;
}

static bool rate_is_no_looser(json_t *rate, json_t *old)
{
    json_int_t count = json_integer_value(json_object_get(rate, "count"));
    json_int_t period = json_integer_value(json_object_get(rate, "period"));
    json_int_t old_period = json_integer_value(json_object_get(old, "period"));
    if (period <= 0 || old_period <= 0)
        return false;
    json_int_t windows = (old_period - 1) / period + 1;
    return count <= json_integer_value(json_object_get(old, "count")) / windows;
}

/* Whether `rate`, which may be NULL, counts every allowed call that `old` would have counted. */
static bool rate_replaces(json_t *rate, json_t *old, json_t *allowed)
{
    const char *line;
    json_t *term;
    json_object_foreach (allowed, line, term) {
        const char *subject = subject_of(term);
        json_t *patterns = patterns_of(old, subject);
        for (size_t i = 0; i < json_array_size(patterns); i++) {
            struct str pattern = text_of(json_array_get(patterns, i));
            if (!names_may_overlap(pattern, pattern_of(term)))
                continue;
            bool named =
                names_cover(rate, subject, pattern) || names_cover(rate, subject, pattern_of(term));
            if (!named || !conditions_imply(term, old, rate, false))
                return false;
        }
    }
    return true;
}

static bool rate_kept(json_t *old, json_t *now)
{
    json_t *allowed = json_object_get(now, "allow"), *rate;
    const char *line;
    json_object_foreach (json_object_get(now, "rates"), line, rate)
        if (rate_is_no_looser(rate, old) && rate_replaces(rate, old, allowed))
            return true;
    return rate_replaces(NULL, old, allowed);
}

static bool rates_kept(json_t *then, json_t *now)
{
    const char *line;
    json_t *old;
    json_object_foreach (json_object_get(then, "rates"), line, old)
        if (!json_object_get(json_object_get(now, "rates"), line) && !rate_kept(old, now))
            return false;
    return true;
}

/* Git hooks and the like are writable only if granted by name, so for `writing` the search for a
 * granted folder does not leave a dotfile. */
static bool path_covered(struct str path, json_t *folders, bool writing)
{
    for (; path_is_absolute(path); path = path_parent(path)) {
        if (json_object_getn(folders, path.data, path.len))
            return true;
        struct str name = str_skip(path, path_parent(path).len);
        if (writing && str_starts_with(name, STR("/.")))
            return false;
    }
    return false;
}

static bool paths_covered(json_t *paths, json_t *folders, json_t *more_folders, bool writing)
{
    const char *path;
    json_t *unused;
    json_object_foreach (paths, path, unused)
        if (!path_covered(str_from(path), folders, writing) &&
            !path_covered(str_from(path), more_folders, writing))
            return false;
    return true;
}

static bool is_well_formed(json_t *terms)
{
    int version = 0;
    return json_unpack(terms, "{sis{}s{}s{}}", "version", &version, "hide", "deny", "rates") == 0 &&
           version == TERMS_VERSION;
}

bool access_within(const struct access *access, const json_t *description)
{
    json_auto_t *current = access_describe(access);
    json_t *now = json_object_get(current, "terms"), *then = json_object_get(description, "terms");
    json_t *written = json_object_get(then, "write");
    json_int_t may_ask = json_integer_value(json_object_get(then, "may_ask"));
    return is_well_formed(then) && (access->server->may_ask & ~may_ask) == 0 &&
           json_equal(json_object_get(now, "program"), json_object_get(then, "program")) &&
           paths_covered(json_object_get(now, "read"), json_object_get(then, "read"), written,
                         false) &&
           paths_covered(json_object_get(now, "write"), written, NULL, true) &&
           paths_covered(json_object_get(then, "hide"), json_object_get(now, "hide"), NULL,
                         false) &&
           terms_covered(json_object_get(now, "allow"), json_object_get(then, "allow"), false) &&
           terms_covered(json_object_get(then, "deny"), json_object_get(now, "deny"), true) &&
           rates_kept(then, now);
}
