/* Puts the policies that the launcher sends into force. */
#ifndef GATEWAY_RELOAD_H
#define GATEWAY_RELOAD_H

#include "gateway/context.h"
#include "launcher/launcher.h"

/* Takes LAUNCHER_POLICY and LAUNCHER_BAD_POLICY. */
void reload_policy(struct gateway *gateway, const struct launcher_event *event);

/* Its two halves, for start-up. The first returns NULL with `policy_problems` set. The second
 * follows once the policy is the gateway's; if it fails, all but the socket's settings are in
 * force, since a change that takes access away must not wait for those. */
struct policy *reload_compile(struct gateway *gateway, const struct launcher_event *event);
MUST_CHECK bool reload_take_effect(struct gateway *gateway, const struct launcher_event *event,
                                   struct error *err);

#endif
