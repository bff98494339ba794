/* Waking a sleeping core takes longer than a quick call does. So while events follow each other
 * closely, the loop looks for the next one instead of sleeping; one miss ends that. */
#include "gateway/loop.h"

#include "base/clock.h"

#include <malloc.h>
#include <sched.h>
#include <stdbool.h>

enum { LOOK_MICROSECONDS = 75, CLOSE_MICROSECONDS = 150, REUSED_BYTES = 32 << 20 };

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

static void hand_back_memory(evutil_socket_t fd, short what, void *done)
{
    (void)fd;
    (void)what;
    malloc_trim(0);
    *(bool *)done = true;
}

void loop_run(struct event_base *loop)
{
    /* Large buffers are reused, and handed back within a second of the work that needed them. */
    mallopt(M_MMAP_THRESHOLD, REUSED_BYTES);
    mallopt(M_TRIM_THRESHOLD, REUSED_BYTES);
    bool just_trimmed = false;
    struct event *trim = evtimer_new(loop, hand_back_memory, &just_trimmed);
    while (!event_base_got_break(loop)) {
        if (!just_trimmed && !evtimer_pending(trim, NULL))
            evtimer_add(trim, &(struct timeval){.tv_sec = 1});
        just_trimmed = false;
        int64_t start = clock_steady();
        event_base_loop(loop, EVLOOP_ONCE);
        bool is_busy = clock_steady() - start < CLOSE_MICROSECONDS;
        while (is_busy && !event_base_got_break(loop)) {
            is_busy = look_for_work(loop);
            just_trimmed = false;
        }
    }
    event_free(trim);
}
