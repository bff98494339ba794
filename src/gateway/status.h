/* What a running gateway tells its admins. */
#ifndef GATEWAY_STATUS_H
#define GATEWAY_STATUS_H

#include "gateway/context.h"

struct admin_live status_hooks(struct gateway *gateway);

#endif
