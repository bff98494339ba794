/* A client that wants to hear of changes: a session with its GET stream, or a stateless client's
 * subscriptions/listen. */
#ifndef GATEWAY_AUDIENCE_H
#define GATEWAY_AUDIENCE_H

#include "gateway/call.h"

struct subscription {
    struct link *link;
    char *uri;   /* the server's own */
    char *asked; /* as the client wrote it */
    TAILQ_ENTRY(subscription) entry;
};

struct audience {
    struct caller caller;
    struct session *session; /* either this, with `stream` while that is open, */
    struct post *stream;
    struct call *listen; /* or this */
    unsigned changes;    /* the offers of list changes that it takes up */
    unsigned due;        /* and those that it has yet to hear of */
    size_t subscription_count;
    TAILQ_HEAD(, subscription) subscriptions;
    TAILQ_ENTRY(audience) entry;
};

/* Makes `post` the session's stream, in place of any other. */
void audience_open_stream(struct session *session, struct post *post);

/* Accepts an empty slot. Ends a session's stream. */
void audience_free(struct audience **slot);

/* The actions. */
void audience_listen(struct call *call);
void audience_subscribe(struct call *call);
void audience_unsubscribe(struct call *call);

/* Once a handshake server has accepted a session's resources/subscribe. */
void audience_add_subscription(struct call *call);

/* Writes a session's subscriptions as a JSON array. `audience` may be NULL. */
void audience_save(const struct audience *audience, struct writer *out);

/* Subscribes again to what a session had before a restart, as far as that is still allowed. */
void audience_restore(struct session *session, const struct caller *caller, struct str saved);

/* Ends a listen from the gateway's side. */
void audience_end_listen(struct call *call);

/* Drops subscriptions that are no longer allowed, and announces the changes that were noted. */
void audiences_review(struct principal *principal);

/* Whether an open stream has a subscription at this server. */
bool audiences_await(const struct link *link);

/* These are in broadcast.c. */
void audience_catch_up(struct audience *audience);
void audiences_note_change(const struct link *link, enum list list);
void audiences_announce(const struct link *link, enum list list);
void audiences_update(const struct link *link, const struct incoming *notice);
void audiences_log(const struct link *link, enum log_level level, const struct outgoing *message);

#endif
