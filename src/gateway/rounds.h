/* A stateless server asks by ending a call with `input_required`, and is called again with the
 * answers. A stateless client makes those rounds itself; for any other the gateway does. */
#ifndef GATEWAY_ROUNDS_H
#define GATEWAY_ROUNDS_H

#include "gateway/relay.h"

/* Takes such a result. */
void rounds_take(struct relay *relay, const struct incoming *reply);

/* Gathers the answers for the next round, and starts it. */
void rounds_add_response(struct relay *relay, struct str key, unsigned needs, struct str result);
void rounds_go_on(struct relay *relay);

/* Readies a stateless client's own later round. `payload` is from its state, or absent. Returns
 * false if it has failed the call. */
MUST_CHECK bool rounds_resume(struct relay *relay, struct str payload);

#endif
