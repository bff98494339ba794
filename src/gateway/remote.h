/* The HTTP transports, to a server that the policy names by its URL: Streamable HTTP in both eras,
 * and the older HTTP+SSE where a server knows only that. */
#ifndef GATEWAY_REMOTE_H
#define GATEWAY_REMOTE_H

#include "gateway/instance.h"

struct transport *remote_open(struct instance *instance);

#endif
