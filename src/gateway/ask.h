/* Requests that a handshake server makes of its client. */
#ifndef GATEWAY_ASK_H
#define GATEWAY_ASK_H

#include "gateway/instance.h"

void ask_receive(struct instance *instance, const struct incoming *request);

#endif
