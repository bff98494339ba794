/* What a server may ask of a client, and see of the answer. */
#ifndef GATEWAY_MAY_ASK_H
#define GATEWAY_MAY_ASK_H

#include "gateway/call.h"
#include "mcp/input.h"

enum { MAX_ASKS = 32 }; /* at once, for one principal and server */

enum ask_verdict {
    ASK_RELAY,
    ASK_ANSWER_HERE, /* roots, from the grants */
    ASK_FORBIDDEN,
    ASK_UNANSWERABLE, /* the client lacks the ability */
};

/* Decides by `may_ask` and the client's abilities and revision, and records all but what is
 * answered here. A refusal sets `fault`. */
enum ask_verdict ask_judge(struct link *link, const struct input *input, unsigned abilities,
                           enum revision revision, struct fault *fault);

/* Records a refusal for the reason in `fault`. `advice` may be NULL. */
enum ask_verdict ask_refuse(struct link *link, const struct input *input, struct fault *fault,
                            const char *advice);

/* Writes what a server may see of a client's `result`, or of none. */
void ask_write_result(struct writer *writer, const struct link *link, unsigned needs,
                      struct str result);

#endif
