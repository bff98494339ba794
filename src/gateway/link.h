/* One principal's use of one server: its access, its consent, its instance and what that offers. */
#ifndef GATEWAY_LINK_H
#define GATEWAY_LINK_H

#include "gateway/catalogue.h"
#include "gateway/principal.h"

enum tenure { TENURE_SPARE, TENURE_TAKEN, TENURE_OVER };

struct link {
    struct principal *principal;
    char name[MAX_SERVER_NAME + 1];
    const struct policy_server *server;
    struct access *access;
    TAILQ_ENTRY(link) entry;

    bool consented;
    int64_t awaited_since; /* when a call first asked for consent, by the wall clock; or 0 */

    struct instance *instance; /* bare until there is consent */
    bool skip_probe;
    struct catalogue catalogue;
    struct map watches; /* how many audiences watch each URI */

    TAILQ_HEAD(, ask) asks;
    size_t ask_count;

    char *failure; /* why the last instance was lost, until one is ready again */
    unsigned failures;
    int64_t failed_at, retry_at;
    struct event *timer; /* for what starts and ends by itself */

    /* See lease.h. A lease borrows its parent's server and access. */
    struct link_list leases;
    struct map leases_by_session;
    struct link *parent;
    enum tenure tenure;
    struct session *session;
    bool is_used; /* it may know something of a session or a call */

    /* What its leases have met since one was last ready. */
    char *lease_failure;
    unsigned false_starts;
    int64_t lease_retry_at;
};

struct link *link_new(struct principal *principal, const char *name);
void link_free(struct link *link, const char *reason);

/* Has spares and subscriptions looked after, unless that is due already. */
void link_tend_after(struct link *link, int64_t delay);

/* Has that done again, after an instance that no call waits for could not be started. */
void link_retry_later(struct link *link);

/* Takes `access`. Then the two reviews follow. */
void link_set_access(struct link *link, const struct policy_server *server, struct access *access);
void link_review_consent(struct link *link);

/* Ends an instance that no longer matches the access or the consent. */
void link_review_instances(struct link *link);

const struct profile *link_profile(const struct link *link, bool bare);

/* What the server may ask of a client. */
unsigned link_may_ask(const struct link *link);

/* What it is told that its client can answer: those, and roots, which the gateway can. */
unsigned link_abilities(const struct link *link);

/* The instance, started if need be. NULL, with `failure` set, if one has been lost at or after
 * `since`, or if it is too soon to start another. */
struct instance *link_instance(struct link *link, int64_t since);

/* Says why link_instance gave none, for an agent. */
void link_explain_failure(const struct link *link, struct buffer *out);

/* What an admin runs to give consent. The caller frees it. */
char *link_consent_command(const struct link *link);
void link_await_consent(struct link *link);

/* From the instance. */
void link_instance_ready(struct link *link, struct instance *instance,
                         const struct message *greeting);
void link_instance_ended(struct link *link, struct instance *instance);
void link_note_failure(struct link *link, const char *reason);

#endif
