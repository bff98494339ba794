/* What all parts of a running gateway share. Only the event loop's thread touches it. */
#ifndef GATEWAY_CONTEXT_H
#define GATEWAY_CONTEXT_H

#include "base/clock.h"
#include "base/map.h"
#include "gateway/admin.h"
#include "gateway/gateway.h"

#include <event2/event_struct.h>
#include <sys/queue.h>

/* `item` may be removed or freed in the body. */
#define TAILQ_FOREACH_SAFE(item, head, link)                                                       \
    for (__typeof__(*TAILQ_FIRST(head)) *item = TAILQ_FIRST(head), *item##_next;                   \
         (item) && (item##_next = TAILQ_NEXT(item, link), true); (item) = item##_next)

struct gateway {
    const struct gateway_options *options;
    struct event_base *loop;
    struct admin admin; /* the store, the audit, and the policy in force */
    uint64_t generation;
    struct buffer policy_problems; /* of the file, while an older policy stays in force */

    struct launcher *launcher;
    struct http_server *http;
    struct dialler *dialler;
    struct recorder *recorder;
    struct chamber *chamber;    /* see deliberation.h */
    struct policy_listen bound; /* only its address and kind of TLS stay valid */
    char url[128];
    int64_t started;
    int exit_status;

    struct map principals_by_name;
    TAILQ_HEAD(, principal) principals;
    TAILQ_HEAD(, instance) instances;
    size_t instance_count;
    struct map sandboxes; /* by the id that the launcher knows them by */
    uint64_t last_sandbox_id;
    uint64_t last_ask_number;
    struct map logs; /* by server */

    struct event *expiry_timer; /* for the first token in use to expire */
    int64_t next_expiry;
};

static inline const struct policy *policy_of(const struct gateway *gateway)
{
    return gateway->admin.policy;
}

/* Starts or restarts a timer. */
static inline void timer_start(struct event *timer, int64_t delay)
{
    delay = delay > 0 ? delay : 0;
    event_add(timer, &(struct timeval){delay / SECOND, delay % SECOND});
}

/* Runs a timer's callback once, after the other events of this turn of the loop. Work that many
 * requests cause is thus done once for all of them. */
static inline void run_soon(struct event *timer)
{
    event_active(timer, EV_TIMEOUT, 0);
}

/* The parameters of a libevent callback that needs only its context. */
#define ON_EVENT(context)                                                                          \
    evutil_socket_t unused_fd __attribute__((unused)), short unused_what __attribute__((unused)),  \
        void *context

#endif
