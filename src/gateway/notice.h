/* A server's notifications: each goes to those who asked for it and may see it. */
#ifndef GATEWAY_NOTICE_H
#define GATEWAY_NOTICE_H

#include "gateway/instance.h"

void notice_receive(struct instance *instance, const struct incoming *notice);

#endif
