/* A server's questions for its client, from when they are allowed until they are answered. */
#ifndef GATEWAY_ASK_H
#define GATEWAY_ASK_H

#include "gateway/may_ask.h"

struct ask {
    struct link *link;
    struct relay *relay;       /* that it belongs to; NULL for roots, which may outlast a call */
    struct instance *instance; /* a handshake server, which waits for a response; else NULL */
    struct session *session;   /* that it was sent to; NULL for a stateless client */
    char *key;                 /* JSON: that server's id for it, or a stateless one's key */
    uint64_t number;           /* by which the client knows it */
    struct input input;
    struct parcel *params;
    struct event *timer;
    TAILQ_ENTRY(ask) entry;
};

/* Copies what it is given. It is not sent yet. */
struct ask *ask_new(struct link *link, struct relay *relay, struct str key,
                    const struct input *input);

/* Sends it to a handshake client on its call's stream. Returns false if that cannot be done, except
 * for roots, which then come from the grants. */
MUST_CHECK bool ask_send(struct ask *ask);

/* Passes the client's result on if the policy still allows it, and frees the ask. With a stateless
 * server, a refusal fails the call. */
void ask_settle(struct ask *ask, struct str result);

/* From a handshake server: a request, and the cancellation of one. */
void ask_receive(struct instance *instance, const struct incoming *request);
void ask_cancel(struct instance *instance, struct str id);

/* From a handshake client: a response, and notifications/roots/list_changed. */
void ask_take_response(struct session *session, const struct message *response);
void ask_roots_changed(const struct caller *caller);

/* Ends what waits on a call or an instance that is going. */
void asks_leave_relay(struct relay *relay);
void asks_leave_instance(struct link *link, const struct instance *instance);

#endif
