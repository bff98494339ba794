/* After a call has timed out: is the server only slow at that call, or has it hung? */
#ifndef GATEWAY_PULSE_H
#define GATEWAY_PULSE_H

#include "gateway/instance.h"

/* Holds new queries back until the server answers a ping, and restarts it if it does not. */
void pulse_check(struct instance *instance);
void pulse_free(struct pulse **slot);

#endif
