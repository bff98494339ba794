/* Runs the canary in a real sandbox, on files and sockets made for the purpose. */
#ifndef SANDBOX_CHECKUP_H
#define SANDBOX_CHECKUP_H

#include "base/error.h"
#include "sandbox/canary/canary.h"

/* Fails if the canary does not run to its end in time. The caller has one thread, is not
 * the launcher, and becomes a child subreaper. */
MUST_CHECK bool checkup_run(const char *engine, bool held[WALL_COUNT], struct error *err);

#endif
