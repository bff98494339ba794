/* A call's time at its server. */
#ifndef GATEWAY_RELAY_H
#define GATEWAY_RELAY_H

#include "gateway/call.h"

struct relay {
    struct query query;
    struct call *call;
    struct instance *instance;
    int64_t sent; /* 0 until then */
};

/* Sends a recorded call, once, and answers it with the server's reply. */
void relay_start(struct call *call);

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

#endif
