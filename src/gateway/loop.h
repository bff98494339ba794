/* Runs the event loop. */
#ifndef GATEWAY_LOOP_H
#define GATEWAY_LOOP_H

#include <event2/event.h>

/* Returns after event_base_loopbreak. */
void loop_run(struct event_base *loop);

#endif
