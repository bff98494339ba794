/* Requests on their way to a server, in the server's revision. */
#ifndef MCP_TO_SERVER_H
#define MCP_TO_SERVER_H

#include "mcp/request.h"

/* How the gateway speaks to one server. */
struct voice {
    enum revision revision;
    unsigned abilities;
};

struct forwarding {
    struct voice voice;
    struct str id;               /* also stands in for the client's progress token */
    struct str name;             /* the server's own, decoded */
    struct str responses, state; /* JSON, for another round with a stateless server; or absent */
};

/* Everything that routing and the revision do not touch keeps its bytes. */
void write_forwarded(struct writer *writer, const struct request *request,
                     const struct forwarding *forwarding);

/* One of the gateway's own requests. `fields` is the members of its params, perhaps none. */
void write_own_request(struct writer *writer, struct voice voice, struct str id, const char *method,
                       struct str fields);

#endif
