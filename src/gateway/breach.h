/* A server that survives running into a limit seldom knows what happened, so the gateway adds that
 * to its next failure. */
#ifndef GATEWAY_BREACH_H
#define GATEWAY_BREACH_H

#include "mcp/message.h"

enum { BREACH_KINDS = 2 }; /* memory and processes */

/* Starts out zeroed. */
struct breaches {
    bool opened;
    int counters[BREACH_KINDS];
    uint64_t told[BREACH_KINDS];
};

/* If `reply` is a failure, and the sandbox of `pid` has run into a limit since the one before,
 * makes it a copy that says so. The copy lies in `text` and `scanner`, which start out zeroed. */
bool breaches_tell(struct breaches *breaches, int pid, struct message *reply, struct buffer *text,
                   struct json_scanner *scanner);

void breaches_close(struct breaches *breaches);

#endif
