/* Walks an object's members and picks out the ones that the gateway knows. */
#ifndef MCP_MEMBERS_H
#define MCP_MEMBERS_H

#include "base/error.h"
#include "base/json_scan.h"
#include "base/json_span.h"

/* Steps over a scanner's marks where there are some, and else through the text. */
struct members {
    const char *text;
    const struct json_mark *mark, *end;
    uint32_t depth;
    struct span_cursor cursor;
};

struct members members_of(struct str object);
bool members_next(struct members *members, struct str *key, struct str *value);

/* The index of the name that `key` is or looks like, or `count` for none. */
size_t key_index(struct str key, const struct str *names, size_t count);

/* Sets `values[i]` to the member called `names[i]`, or to absent. Fails if another reader might
 * see other values: on a repeat or a lookalike of any of the names. */
MUST_CHECK bool members_pick(struct members members, const struct str *names, size_t count,
                             struct str *values, struct error *err);

/* For tables of names; STR is no constant. */
#define KEY(literal)                                                                               \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }

#endif
