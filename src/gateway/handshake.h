/* Finds out which revision a new instance speaks, and makes its one handshake. */
#ifndef GATEWAY_HANDSHAKE_H
#define GATEWAY_HANDSHAKE_H

#include "gateway/instance.h"

/* Leads to instance_ready or instance_lost. */
struct handshake *handshake_begin(struct instance *instance);
void handshake_free(struct handshake **slot);

/* Whether the server may have exited only because it was probed. If so, the next handshake on its
 * link does without the probe. */
bool handshake_survives_exit(const struct handshake *handshake);

#endif
