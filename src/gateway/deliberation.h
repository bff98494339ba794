/* Conditions read every byte of the arguments that they name, which for a large request would hold
 * up the event loop. So such a request is decided on a thread, which touches only what is
 * immutable: the policy and the request's bytes. */
#ifndef GATEWAY_DELIBERATION_H
#define GATEWAY_DELIBERATION_H

#include "gateway/call.h"

#define LARGE_ARGUMENTS (128 * KIB)

/* Returns true with the verdict, once there is one under the policy in force. Until then the call
 * waits, and is judged again when it comes. */
MUST_CHECK bool deliberate(struct call *call, const struct question *question,
                           struct verdict *verdict);

/* Accepts an empty slot. */
void deliberation_drop(struct deliberation **slot);

/* After every call has ended. */
void deliberations_stop(struct gateway *gateway);

#endif
