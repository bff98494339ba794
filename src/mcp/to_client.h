/* Replies and definitions on their way to a client, in the client's revision. */
#ifndef MCP_TO_CLIENT_H
#define MCP_TO_CLIENT_H

#include "mcp/request.h"

struct delivery {
    enum revision from, to;
    const char *qualifier;  /* the server's name where several share the endpoint; else NULL */
    struct str server_info; /* JSON */
};

/* Writes the server's result or error as the answer to `request`. Everything that routing and the
 * revision do not touch keeps its bytes. */
void write_reply(struct writer *writer, const struct message *reply, const struct request *request,
                 const struct delivery *delivery);

/* Writes a server's notification with the field `name`, if that is not NULL, set to `value`. Any
 * subscription id of the server's gives way to `subscription`, which may be absent. */
void write_notification(struct writer *writer, const struct message *notice, const char *name,
                        struct str value, struct str subscription);

/* Writes one item of a list. `name` is its key, decoded. */
void write_definition(struct writer *writer, enum list list, struct str definition, struct str name,
                      const struct delivery *delivery);

/* Adds what a stateless client needs to an open list or greeting. `meta` is an object, or absent.
 */
void write_stateless_fields(struct writer *writer, struct str meta, struct str server_info);

#endif
