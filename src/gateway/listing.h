/* Answers the four list requests with one page of what the caller may use. */
#ifndef GATEWAY_LISTING_H
#define GATEWAY_LISTING_H

#include "gateway/call.h"

void listing_answer(struct call *call);

/* Drops the finished answers that are kept for a principal. */
void listings_forget(struct principal *principal);

#endif
