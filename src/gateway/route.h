/* From the name or URI in a request to a server and that server's own name for the item. */
#ifndef GATEWAY_ROUTE_H
#define GATEWAY_ROUTE_H

#include "gateway/call.h"

/* Sets the call's link and name. The link stays NULL if no server of the caller's has the item.
 * Returns false if it has refused the call, or left it waiting. */
MUST_CHECK bool route(struct call *call);

/* Returns true if the link's list is no older than `as_of`. Otherwise it leaves the call waiting
 * for that, or fails it. */
MUST_CHECK bool await_list(struct call *call, enum list list, int64_t as_of);

/* Looks in one of the link's indexes, and asks the server again if the key is not there. Returns
 * false as await_list does. */
MUST_CHECK bool await_definition(struct call *call, const struct map *index, struct str key,
                                 const struct definition **found);

/* The same routing for a URI alone, with what is known now. NULL if that is not enough. */
struct link *route_uri(const struct caller *caller, struct str uri, struct str *own);

/* Whether route_uri would lack some server's answer, which is then asked for. */
bool route_is_pending(const struct call *call, struct str uri);

#endif
