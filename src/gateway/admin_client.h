/* A command's end of admin requests: it asks the gateway, or does the work itself. */
#ifndef GATEWAY_ADMIN_CLIENT_H
#define GATEWAY_ADMIN_CLIENT_H

#include "base/error.h"
#include "policy/policy.h"

#include <jansson.h>

struct admin_client {
    int state_fd;
    struct policy *policy; /* NULL if the file is missing or bad; a gateway uses its own */
    char *actor;           /* who ran the command, before any privilege was dropped */
    int gateway_fd;        /* -1 at first; a lent token lasts until this is closed */
};

enum admin_outcome { ADMIN_DONE, ADMIN_FAILED, ADMIN_NEEDS_GATEWAY, ADMIN_NEEDS_POLICY };

/* Sends a request of admin_handlers.h, adding its version. If it has to open the databases itself,
 * it first drops privilege for good. On ADMIN_DONE the caller owns `*result`; on ADMIN_FAILED `err`
 * says why. */
enum admin_outcome admin_send(struct admin_client *client, json_t *request, json_t **result,
                              struct error *err);

/* Waits until a gateway listens or the lock is free, and sets the one descriptor or the other.
 * `*gateway_fd` is -1 on entry. */
MUST_CHECK bool admin_reach(int state_fd, int *gateway_fd, int *lock_fd, struct error *err);

#endif
