/* A handshake server asks in the middle of a call, and a stateless client can only be told that its
 * call needs input. So the call stays open at the server, parked, and the client's next round takes
 * it over. It is never sent again. */
#ifndef GATEWAY_PARK_H
#define GATEWAY_PARK_H

#include "gateway/relay.h"

/* Parks the relay once the server has had a moment to ask all that it will ask at once. */
void park_soon(struct relay *relay);
void park(struct relay *relay);

/* Takes over the call that `record`, from the state, names. */
void park_resume(struct call *call, struct str record);

/* Takes an error of 2025-11-25 that asks for URLs to be visited first. Returns false if it can pass
 * to the client as it is. */
bool park_take_visits(struct call *call, const struct message *error);

#endif
