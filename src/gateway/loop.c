/* Waking a sleeping core takes longer than a quick call does. So while events follow each other
 * closely, the loop looks for the next one instead of sleeping; one miss ends that. */
#include "gateway/loop.h"

#include "base/clock.h"

#include <sched.h>
#include <stdbool.h>

enum { LOOK_MICROSECONDS = 75, CLOSE_MICROSECONDS = 150 };

static bool has_worked(struct event_base *loop)
{
    return event_base_get_max_events(loop, EVENT_BASE_COUNT_ACTIVE, true) > 0;
}

static bool look_for_work(struct event_base *loop)
{
    has_worked(loop);
    for (int64_t end = clock_steady() + LOOK_MICROSECONDS; clock_steady() < end;) {
        event_base_loop(loop, EVLOOP_ONCE | EVLOOP_NONBLOCK);
        if (has_worked(loop))
            return true;
        sched_yield(); /* whoever is awaited may need this core */
    }
    return false;
}

void loop_run(struct event_base *loop)
{
    while (!event_base_got_break(loop)) {
        int64_t start = clock_steady();
        event_base_loop(loop, EVLOOP_ONCE);
        bool is_busy = clock_steady() - start < CLOSE_MICROSECONDS;
        while (is_busy && !event_base_got_break(loop))
            is_busy = look_for_work(loop);
    }
}
