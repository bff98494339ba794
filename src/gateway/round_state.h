/* The `requestState` that a stateless client is given, and must bring back. It is signed, expires,
 * and fits only the same principal, server, item and arguments. */
#ifndef GATEWAY_ROUND_STATE_H
#define GATEWAY_ROUND_STATE_H

#include "gateway/call.h"

/* Writes a JSON string that carries `payload`, which is JSON. */
void round_state_write(struct writer *writer, const struct call *call, struct str payload);

/* Reads the call's own. */
MUST_CHECK bool round_state_read(const struct call *call, struct buffer *payload);

#endif
