/* The stdio framing: one message a line. Lines are scanned as they arrive, and one that is too long
 * is not kept. Input is untrusted. */
#ifndef MCP_LINES_H
#define MCP_LINES_H

#include "base/json_scan.h"

enum line_kind {
    LINE_NONE, /* more bytes are needed */
    LINE_JSON,
    LINE_NOISE,
    LINE_TOO_LONG, /* only its start and end are given */
};

/* Zeroed but for `limit`, it is ready. The caller appends to `bytes`, and then calls lines_next
 * until that returns LINE_NONE. */
struct lines {
    size_t limit;
    struct buffer bytes;
    struct json_scanner scanner; /* has the outline of the last LINE_JSON */

    /* Private. */
    size_t start, searched;
    bool too_long, delivered;
};

/* `line` is valid until the next call. `err` says what is wrong with noise. */
enum line_kind lines_next(struct lines *lines, struct str *line, struct error *err);

/* Hands over the memory that holds the last line, so that the line stays valid. */
struct buffer lines_take_storage(struct lines *lines);

void lines_free(struct lines *lines);

/* Whether a line that could not be used looks like the reply to the request with this id. */
bool line_answers(struct str line, struct str id);

#endif
