/* The one validator of relayed JSON: strict RFC 8259 in UTF-8. It copies nothing, and can be fed
 * as bytes arrive, so a large message never holds up the event loop. Input is untrusted. */
#ifndef BASE_JSON_SCAN_H
#define BASE_JSON_SCAN_H

#include "base/buffer.h"
#include "base/error.h"

enum {
    JSON_MAX_DEPTH = 128,
    JSON_MAX_KEYS = 100000, /* in objects that are open at once, where keys must be unique */
    JSON_MAX_OUTLINE = 1024,
};

/* Where a member of the outermost object (depth 1), or of an object directly in it (depth 2),
 * lies. A member's children follow it. The key includes its quotes. */
struct json_mark {
    uint32_t key, key_end, value, value_end;
    uint32_t depth;
};

/* A zeroed scanner is ready. */
struct json_scanner {
    bool unique_keys; /* set by the caller: refuse an object that repeats a key */
    bool multiline;   /* a line end stands between tokens */

    /* Private. */
    uint8_t state;
    bool in_key;
    uint32_t depth, offset, token, open_marks[2];
    bool in_object[JSON_MAX_DEPTH];
    struct buffer marks, keys;
    const char *fault;
};

/* Scans what has been added to `text` since the last call; `text` may have moved, and is below
 * 4 GiB. Returns false once it cannot be the start of valid JSON. */
bool json_scan_more(struct json_scanner *scanner, struct str text);

/* Scans the rest. An error gives a position, and never echoes input. */
MUST_CHECK bool json_scan_finish(struct json_scanner *scanner, struct str text, struct error *err);

/* The marks, in the order of the text. */
const struct json_mark *json_scan_outline(const struct json_scanner *scanner, size_t *count);

/* Makes ready for another text, keeping `unique_keys` and the memory. */
void json_scan_reset(struct json_scanner *scanner);
void json_scan_free(struct json_scanner *scanner);

/* All of the above for a text that is already whole. Keys must be unique. */
MUST_CHECK bool json_validate(struct str text, struct error *err);

#endif
