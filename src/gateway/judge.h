/* Whether a request may go ahead. */
#ifndef GATEWAY_JUDGE_H
#define GATEWAY_JUDGE_H

#include "gateway/call.h"

/* Admits the call to the record, refuses it, or leaves it waiting. */
void judge(struct call *call);

/* A read, as of a folder, or a completion can give other resources than the one that was judged.
 * Returns false if one of them is not allowed, and the call has been answered without it. */
MUST_CHECK bool judge_reply(struct call *call, const struct message *reply);

/* After the policy, a token or a consent has changed: ends a call that is no longer allowed. */
void judge_again(struct call *call);

#endif
