/* Leads gVisor's trace points to the gateway. It runs outside gVisor, and reads none of them. */
#ifndef SANDBOX_INIT_TRACE_H
#define SANDBOX_INIT_TRACE_H

#include <stdbool.h>

/* For runsc's --pod-init-config. The guest sees neither this nor the socket beside it. */
#define TRACE_CONFIG "/tmp/trace.json"

/* Writes TRACE_CONFIG. When runsc connects, a thread sends the connection down `reports`.
 * Returns false, with errno, on failure. */
bool trace_start(int reports);

#endif
