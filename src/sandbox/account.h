/* The Unix users that the gateway and its sandboxes run as. */
#ifndef SANDBOX_ACCOUNT_H
#define SANDBOX_ACCOUNT_H

#include "base/error.h"

#include <sys/types.h>

/* Used where the system has no `postern-host`, `postern` or `postern-sandbox` user. No
 * distribution assigns them. */
enum { SPARE_HOST_ID = 65529, SPARE_GATEWAY_ID = 65530, SPARE_SANDBOX_ID = 65531 };

struct account {
    uid_t uid;
    gid_t gid;
};

struct accounts {
    struct account gateway, sandbox;
};

/* Under root, two different unprivileged users. Otherwise both are the caller. */
MUST_CHECK bool accounts_find(struct accounts *out, struct error *err);

/* Who runs `engine: host` servers. Under root it is a third user: the sandboxes' own could reach
 * into them, and use their grants with the owners' rights. */
MUST_CHECK bool account_for_host(struct account *out, struct error *err);

/* Gives up every capability for good, and under root becomes `account`. */
MUST_CHECK bool account_become(struct account account, struct error *err);

#endif
