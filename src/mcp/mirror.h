/* The headers in which a stateless request repeats parts of its body, so that a proxy can route it.
 * Whoever reads the body must check that the two agree. */
#ifndef MCP_MIRROR_H
#define MCP_MIRROR_H

#include "base/buffer.h"

enum { MAX_MIRRORS = 32, MAX_MIRROR_DEPTH = 8 };

/* An argument that a tool's schema marks with `x-mcp-header`. */
struct mirror {
    char *header;
    char *path[MAX_MIRROR_DEPTH];
    size_t depth;
};

struct mirrors {
    struct mirror *items;
    size_t count;
};

/* Returns false, with no mirrors, if the schema's marks break the rules or the limits above. */
bool mirrors_read(struct mirrors *mirrors, struct str input_schema);
void mirrors_free(struct mirrors *mirrors);

/* Appends the text that the header must carry. Returns false if it must be absent. */
bool mirror_text(const struct mirror *mirror, struct str arguments, struct buffer *out);

/* Whether `header`, perhaps absent, is right for these arguments. */
bool mirror_agrees(const struct mirror *mirror, struct str arguments, struct str header);

/* Whether a header's value, once unwrapped from `=?base64?...?=`, is `text`. */
bool header_carries(struct str header, struct str text);

/* Appends `text` as a header's value, wrapped if it has to be. */
void header_encode(struct buffer *out, struct str text);

#endif
