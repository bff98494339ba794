/* How one endpoint tells several servers' names and URIs apart. A public name depends only on its
 * server and its own name, never on its neighbours. */
#ifndef MCP_NAMES_H
#define MCP_NAMES_H

#include "mcp/writer.h"

/* Clients allow 64 characters, and put a prefix such as "mcp__postern__" in front. */
enum { MAX_PUBLIC_NAME = 50 };

/* Appends `server__name`. A name that is too long, or has characters that some client refuses,
 * is cut down and ends in a digest of the whole. */
void name_publish(struct buffer *out, const char *server, struct str name);

/* Whether the part after `server__` is such a cut-down name, which only a table can undo. */
bool name_is_shortened(struct str name);

MUST_CHECK bool name_split(struct str public_name, struct str *server, struct str *name);

/* Writes a JSON string that holds a URI or URI template, with `#postern=SERVER` on its end. The
 * scheme and path stay as they are, and so does a web link, which a client fetches itself. With a
 * NULL server, nothing is added. */
void uri_write_qualified(struct writer *writer, struct str value, const char *server);

/* Undoes that on decoded text. Returns false, and sets nothing, if the URI names no server. */
bool uri_split(struct str uri, struct str *server, struct str *own);

#endif
