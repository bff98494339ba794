/* A call's time at its server. */
#ifndef GATEWAY_RELAY_H
#define GATEWAY_RELAY_H

#include "gateway/call.h"

struct relay {
    struct query query;
    struct call *call;
    struct link *link;
    enum revision revision; /* of the server, */
    int64_t sent;           /* and the time, once it has first been sent */

    int64_t queued; /* when it began to wait for its turn, if it had to */

    size_t ask_count;
    unsigned missed_abilities; /* that the server asked for, and the client lacks */
    struct event timer;

    /* With a stateless server: what its next round carries. */
    unsigned rounds;
    struct writer responses;
    struct buffer state;
    size_t charged; /* for those two, to the principal */

    /* With a stateless client, between its rounds. */
    bool parked;
    struct incoming held; /* the reply, if it has come meanwhile */
};

/* Sends a recorded call, once, and answers it with the server's reply. */
void relay_start(struct call *call);

/* Makes the relay this call's. */
void relay_attach(struct relay *relay, struct call *call);

/* Counts what the next round carries among the principal's buffered bytes. */
void relay_charge(struct relay *relay);

/* Sends the next round. */
void relay_submit_after(struct relay *relay, int64_t delay);

/* Has park() called, unless that is due already. */
void relay_park_after(struct relay *relay, int64_t delay);
void relay_deliver_held(struct relay *relay);

/* Applies the server's time limit, as the policy has it now. */
void relay_limit_time(struct relay *relay);
void relay_time_out(struct call *call);

/* Cancels it at the server if it still runs there. Accepts an empty slot. */
void relay_abandon(struct relay **slot, const char *reason);

/* NULL if the query is one of the gateway's own. */
struct relay *relay_of(struct query *query);

/* The relay that a message with no id must belong to, or NULL if that is not clear. */
struct relay *relay_only(const struct instance *instance);

/* Makes a handshake server log at least at this level. */
void relay_ask_for_logs(struct instance *instance, enum log_level level);

/* Tells a handshake server that may ask for a client's roots to do so again. */
void relay_offer_roots(struct instance *instance);

#endif
