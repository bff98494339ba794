/* Admin commands. The same handler runs in the gateway, behind its Unix socket, or in the command's
 * own process while no gateway holds the state folder's lock. */
#ifndef GATEWAY_ADMIN_H
#define GATEWAY_ADMIN_H

#include "audit/audit.h"
#include "auth/store.h"
#include "policy/policy.h"

#include <event2/event.h>

/* What only a running gateway knows and does. */
struct admin_live {
    void *context;

    /* A token or consent has been added or revoked. */
    void (*access_changed)(void *context);

    /* Stands in for audit_flush, and tries again later if it fails. */
    bool (*flush_audit)(void *context, struct error *err);

    /* Kills every instance of a server, and returns how many there were. */
    size_t (*end_instances)(void *context, struct str server);

    /* The caller owns the results.
     * status: {pid, url, started, policy: {path, digest, generation, problems}, audit_problem,
     *          instances: [{server, user, client, engine, unconfined, pid, state, calls, started,
     *                       limits}],
     *          failures: [{server, user, client, reason}]}; times are by the wall clock.
     * awaited: [{user, client, server, since, access}], the consents that calls have asked for.
     * logs: [{time, user, client, text}], oldest first. */
    json_t *(*status)(void *context);
    json_t *(*awaited)(void *context);
    json_t *(*logs)(void *context, struct str server);
};

/* The gateway keeps `policy` current. */
struct admin {
    struct store *store;
    struct audit *audit;
    struct policy *policy;
    const struct admin_live *live; /* NULL while no gateway runs */
};

/* Takes the state folder's lock, which lasts until `*lock_fd` is closed. It waits a little for an
 * admin command that holds it; `err->number` is EWOULDBLOCK if a gateway does. */
MUST_CHECK bool admin_lock(int state_fd, int *lock_fd, struct error *err);

/* Serves admin commands on the state folder's socket, to root and to the gateway's own user. It
 * looks up that user's name, so open it before privilege_confine. Close it before the store. */
struct admin_socket;
MUST_CHECK bool admin_socket_open(struct event_base *loop, int state_fd, struct admin *admin,
                                  struct admin_socket **out, struct error *err);
void admin_socket_close(struct admin_socket **slot);

#endif
