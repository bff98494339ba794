/* Makes sense of a whole HTTP request: its era, its session, and each message in its body. */
#ifndef GATEWAY_INBOX_H
#define GATEWAY_INBOX_H

#include "gateway/post.h"

void inbox_receive(struct post *post);

#endif
