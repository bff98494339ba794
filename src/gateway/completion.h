/* A server completes a template's variable with whatever it has, allowed or not. */
#ifndef GATEWAY_COMPLETION_H
#define GATEWAY_COMPLETION_H

#include "gateway/call.h"

/* If the reply suggests a resource that the caller may not use, answers the call with the other
 * suggestions and returns false. */
MUST_CHECK bool completion_check(struct call *call, const struct message *reply);

#endif
