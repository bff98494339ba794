/* The stdio transport, to a server that the launcher starts in a sandbox. */
#ifndef GATEWAY_SANDBOXED_H
#define GATEWAY_SANDBOXED_H

#include "gateway/instance.h"
#include "launcher/launcher.h"

struct transport *sandboxed_open(struct instance *instance);

/* Takes LAUNCHER_STARTED and LAUNCHER_ENDED. */
void sandboxed_event(struct gateway *gateway, struct launcher_event *event);

/* After the launcher has stopped. */
void sandboxed_free_all(struct gateway *gateway);

#endif
