#include "gateway/pulse.h"

#include "base/memory.h"

#define PATIENCE (3 * SECOND)

struct pulse {
    struct query query;
    struct instance *instance;
    struct event *timer;
};

static void write_ping(struct query *query, struct str id, struct outgoing *out)
{
    struct voice voice = query->instance->voice;
    write_own_request(&out->writer, voice, id,
                      voice.revision == STATELESS ? "server/discover" : "ping", NO_STR);
}

static void is_alive(struct query *query)
{
    struct instance *instance = ((struct pulse *)query)->instance;
    pulse_free(&instance->pulse);
    instance_release_waiting(instance);
}

static void replied(struct query *query, const struct incoming *reply)
{
    (void)reply;
    is_alive(query);
}

static void replied_badly(struct query *query, const char *reason)
{
    (void)reason;
    is_alive(query);
}

static void has_hung(ON_EVENT(instance))
{
    instance_restart(instance, "it stopped answering");
}

void pulse_check(struct instance *instance)
{
    static const struct query_handler handler = {write_ping, replied, replied_badly};
    if (instance->pulse || instance->handshake)
        return;
    struct pulse *pulse = NEW(struct pulse);
    *pulse = (struct pulse){
        .query.handler = &handler,
        .instance = instance,
        .timer = evtimer_new(instance->gateway->loop, has_hung, instance),
    };
    instance->pulse = pulse;
    timer_start(pulse->timer, PATIENCE);
    instance_send_query(instance, &pulse->query);
}

void pulse_free(struct pulse **slot)
{
    AUTO_FREE struct pulse *pulse = TAKE(*slot);
    if (!pulse)
        return;
    query_forget(&pulse->query);
    event_free(pulse->timer);
}
