/* A server's questions for its client, from when they are allowed until they are answered. */
#ifndef GATEWAY_ASK_H
#define GATEWAY_ASK_H

#include "gateway/call.h"
#include "mcp/input.h"

enum { MAX_ASKS = 32 }; /* at once, for one principal and server */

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

enum ask_verdict {
    ASK_RELAY,
    ASK_ANSWER_HERE, /* roots, from the grants */
    ASK_FORBIDDEN,
    ASK_UNANSWERABLE, /* the client lacks the ability */
};

/* Decides by `may_ask` and the client's abilities, and records all but what is answered here. A
 * refusal sets `fault`. */
enum ask_verdict ask_judge(struct link *link, const struct input *input, unsigned abilities,
                           struct fault *fault);

/* Copies what it is given. It is not sent yet. */
struct ask *ask_new(struct link *link, struct relay *relay, struct str key,
                    const struct input *input);

/* Sends it to a handshake client on its call's stream. Returns false if that cannot be done. */
MUST_CHECK bool ask_send(struct ask *ask);

/* Passes the client's result on, and frees the ask. */
void ask_settle(struct ask *ask, struct str result);

/* Writes what a server may see of a client's `result`, or of none, for an input that `needs` this.
 */
void ask_write_result(struct writer *writer, const struct link *link, unsigned needs,
                      struct str result);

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
