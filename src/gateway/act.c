#include "gateway/act.h"

#include "gateway/audience.h"
#include "gateway/greeting.h"
#include "gateway/lease.h"
#include "gateway/listing.h"
#include "gateway/relay.h"

static void answer_ping(struct call *call)
{
    call_answer_with(call, STR("{}"), NULL, NULL);
}

static void set_log_level(struct call *call)
{
    enum log_level level = log_level_read(message_field(&call->request.message, "level"));
    if (level == LOG_LEVEL_OFF) {
        call_fail(call, "error", FAULT_INVALID_PARAMS, "Unknown log level");
        return;
    }
    call->session->log_level = level;
    session_save(call->session);
    TAILQ_FOREACH_SAFE (shared, &call->caller.principal->links, entry) {
        const struct link *link = lease_or_link(call->session, shared);
        if (link->instance && !link->instance->handshake && caller_reaches(&call->caller, link))
            relay_ask_for_logs(link->instance, level);
    }
    call_answer_with(call, STR("{}"), NULL, NULL);
}

void act(struct call *call)
{
    static void (*const actions[])(struct call * call) = {
        [ACTION_GREET] = greeting_answer,   [ACTION_PING] = answer_ping,
        [ACTION_LIST] = listing_answer,     [ACTION_USE] = relay_start,
        [ACTION_COMPLETE] = relay_start,    [ACTION_SUBSCRIBE] = audience_subscribe,
        [ACTION_LISTEN] = audience_listen,  [ACTION_UNSUBSCRIBE] = audience_unsubscribe,
        [ACTION_SET_LEVEL] = set_log_level,
    };
    actions[call->request.method->action](call);
}
