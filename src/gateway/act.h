/* What is done for a request once it is on the record. */
#ifndef GATEWAY_ACT_H
#define GATEWAY_ACT_H

#include "gateway/call.h"

/* May leave the call waiting, and is then run again. */
void act(struct call *call);

#endif
