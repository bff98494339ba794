/* Host and Origin checks, which keep a web page from reaching the gateway by DNS rebinding or a
 * cross-site request. */
#ifndef GATEWAY_ORIGIN_H
#define GATEWAY_ORIGIN_H

#include "policy/policy.h"

/* `host` is the header. An address or "localhost" cannot be rebound; a name must be listed. */
bool host_is_allowed(const struct policy_listen *listen, struct str host);

/* Allows no Origin at all, the gateway's own, and the listed ones. */
bool origin_is_allowed(const struct policy_listen *listen, struct str origin, struct str host);

#endif
