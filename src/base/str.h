/* A borrowed run of bytes that carries its length. It may hold NULs, and need not end in one.
 * `data` is NULL for "absent", which differs from empty. */
#ifndef BASE_STR_H
#define BASE_STR_H

#include "base/scope.h"

#include <string.h>
#include <strings.h>

struct str {
    const char *data;
    size_t len;
};

#define STR(literal) ((struct str){"" literal, sizeof(literal) - 1})
#define NO_STR ((struct str){NULL, 0})

/* The two arguments of "%.*s". */
#define STR_ARG(text) (int)(text).len, (text).data ? (text).data : ""

static inline struct str str_from(const char *text)
{
    return (struct str){text, text ? strlen(text) : 0};
}

static inline bool str_equal(struct str a, struct str b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

static inline bool str_is(struct str text, const char *other)
{
    return str_equal(text, str_from(other));
}

/* Ignores ASCII case. */
static inline bool str_is_anycase(struct str text, const char *other)
{
    return text.len == strlen(other) && (text.len == 0 || !strncasecmp(text.data, other, text.len));
}

/* At most the first `len` bytes. */
static inline struct str str_head(struct str text, size_t len)
{
    return (struct str){text.data, len < text.len ? len : text.len};
}

/* All but the first `len` bytes. */
static inline struct str str_skip(struct str text, size_t len)
{
    len = len < text.len ? len : text.len;
    return len ? (struct str){text.data + len, text.len - len} : text;
}

static inline bool str_starts_with(struct str text, struct str prefix)
{
    return str_equal(str_head(text, prefix.len), prefix);
}

static inline bool str_ends_with(struct str text, struct str suffix)
{
    return text.len >= suffix.len && str_equal(str_skip(text, text.len - suffix.len), suffix);
}

int str_compare(struct str a, struct str b);
bool str_contains(struct str text, struct str part);

/* Splits at the first `separator`. Without one, returns false and sets neither half. */
bool str_split(struct str text, struct str separator, struct str *before, struct str *after);

/* Without leading and trailing spaces, tabs and line ends. */
struct str str_trim(struct str text);

/* Digits only: no sign, no spaces, no overflow. */
MUST_CHECK bool str_to_unsigned(struct str text, uint64_t *out);

#endif
