/* Answers `initialize` and `server/discover`. */
#ifndef GATEWAY_GREETING_H
#define GATEWAY_GREETING_H

#include "gateway/call.h"

void greeting_answer(struct call *call);

/* The JSON that names the server behind the caller's endpoint. */
struct str greeting_server_info(const struct caller *caller);

#endif
