/* The front door: what is checked from a request's headers alone, before its body is read. */
#ifndef GATEWAY_ENDPOINT_H
#define GATEWAY_ENDPOINT_H

#include "gateway/http.h"

/* An exchange_begin_fn, with the gateway as its context. */
void endpoint_begin(void *context, struct exchange *exchange);

#endif
