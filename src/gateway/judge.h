/* Whether a request may go ahead. */
#ifndef GATEWAY_JUDGE_H
#define GATEWAY_JUDGE_H

#include "gateway/call.h"

/* Admits the call to the record, refuses it, or leaves it waiting. */
void judge(struct call *call);

/* After the policy, a token or a consent has changed: ends a call that is no longer allowed. */
void judge_again(struct call *call);

#endif
