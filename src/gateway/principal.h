/* A user and a client together. Nothing that runs or is remembered is shared between two. */
#ifndef GATEWAY_PRINCIPAL_H
#define GATEWAY_PRINCIPAL_H

#include "gateway/recorder.h"
#include "policy/rate.h"

/* A principal lasts as long as the gateway does. */
struct principal {
    struct gateway *gateway;
    char *user, *client;
    const struct policy_client *rules; /* NULL if the policy no longer has the client */
    TAILQ_ENTRY(principal) entry;

    struct map links_by_server;
    TAILQ_HEAD(link_list, link) links; /* in the policy's order */
    TAILQ_HEAD(, post) posts;
    TAILQ_HEAD(, call) calls;
    TAILQ_HEAD(, audience) audiences;
    struct map sessions_by_id;
    TAILQ_HEAD(, session) sessions; /* least recently used first */
    struct map listings;

    size_t open_requests, buffered, instance_count;
    bool has_token;          /* kept up only while the policy has warm spares */
    size_t subscribed;       /* bytes, in all its subscriptions */
    int64_t unsubscribed_at; /* when one of them last ended */
    struct rate_meter rates;
    struct ledger ledger;
    struct event *wake_timer;
};

/* Who sent a request, and to which endpoint. */
struct caller {
    struct principal *principal;
    struct session *session; /* borrowed from whoever holds the caller; NULL if there is none */
    char token_id[TOKEN_ID_SIZE];
    char server[MAX_SERVER_NAME + 1]; /* of /mcp/SERVER; empty for /mcp */
};

struct principal *principal_get(struct gateway *gateway, const char *user, const char *client);

/* NULL if the principal may not use such a server. */
struct link *principal_link(const struct principal *principal, struct str server);

/* Lets waiting calls look again at what they wait for. */
void principal_wake(struct principal *principal);

/* Whether `more` bytes fit in its budget of buffered messages. */
bool principal_has_room(const struct principal *principal, size_t more);

/* Whether the caller's token is still good, and its endpoint still there. */
bool caller_is_valid(const struct caller *caller);

/* The link of that name as the caller has it, which may be its session's lease. */
struct link *caller_link(const struct caller *caller, struct str server);

/* Whether the link is behind the caller's endpoint, and not another's lease. */
bool caller_reaches(const struct caller *caller, const struct link *link);

/* Applies the policy, tokens and consents as they are now to everything that is running. */
void principals_review(struct gateway *gateway, bool policy_changed);

/* Has that done when a token in use expires. */
void principals_review_at(struct gateway *gateway, int64_t expires);

/* Ends all calls, streams and instances. Responses still hold accounts until the HTTP server is
 * gone, so principals are freed in a second step. */
void principals_stop(struct gateway *gateway);
void principals_free(struct gateway *gateway);

#endif
