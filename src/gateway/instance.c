#include "gateway/instance.h"

#include "base/memory.h"
#include "gateway/ask.h"
#include "gateway/handshake.h"
#include "gateway/lease.h"
#include "gateway/notice.h"
#include "gateway/pulse.h"
#include "gateway/remote.h"
#include "gateway/sandboxed.h"
#include "gateway/watch.h"

/* Large enough not to be mistaken for an id in a result's text, small enough for any server. */
#define FIRST_ID 1000000000
#define LISTER_IDLE_LIMIT (2 * SECOND)

/* A batch is handled in one turn of the loop. */
enum { MAX_BATCH = 2048 };

static int64_t idle_limit(const struct instance *instance)
{
    const struct link *link = instance->link;
    return link_only_lists(link) ? LISTER_IDLE_LIMIT : link->server->idle_limit;
}

static void check_idle(ON_EVENT(context))
{
    struct instance *instance = context;
    if (instance->busy > 0 || instance->handshake || link_holds_spare(instance->link) ||
        (!instance->bare && watches_are_live(instance->link)))
        instance->last_used = clock_steady();
    int64_t left = instance->last_used + idle_limit(instance) - clock_steady();
    if (left > 0)
        timer_start(instance->timer, left < MINUTE ? left : MINUTE);
    else
        instance_end(instance, "it was idle", false);
}

static void renew_listen(ON_EVENT(instance))
{
    watches_renew(instance);
}

static void take_turn(ON_EVENT(instance))
{
    instance_release_waiting(instance);
}

static void open_transport(struct instance *instance)
{
    instance->log_level = LOG_LEVEL_OFF;
    instance->transport =
        instance->link->server->remote.url ? remote_open(instance) : sandboxed_open(instance);
    instance->handshake = handshake_begin(instance);
}

static void close_transport(struct instance *instance, const char *reason, bool at_once)
{
    handshake_free(&instance->handshake);
    pulse_free(&instance->pulse);
    struct transport *transport = TAKE(instance->transport);
    transport->instance = NULL;
    transport->kind->close(transport, reason, at_once);
}

struct instance *instance_start(struct link *link, bool bare)
{
    struct instance *instance = NEW(struct instance);
    *instance = (struct instance){
        .link = link,
        .gateway = link->principal->gateway,
        .bare = bare,
        .profile = access_profile(link->access)->digest,
        .started = clock_wall(),
        .last_id = FIRST_ID,
    };
    instance->timer = evtimer_new(instance->gateway->loop, check_idle, instance);
    instance->listen_timer = evtimer_new(instance->gateway->loop, renew_listen, instance);
    instance->turn_timer = evtimer_new(instance->gateway->loop, take_turn, instance);
    TAILQ_INIT(&instance->waiting);
    TAILQ_INIT(&instance->running);
    TAILQ_INSERT_TAIL(&instance->gateway->instances, instance, entry);
    instance->gateway->instance_count++;
    link->principal->instance_count++;
    open_transport(instance);
    return instance;
}

void instance_restart(struct instance *instance, const char *reason)
{
    asks_leave_instance(instance->link, instance);
    close_transport(instance, reason, true);
    for (struct query *query; (query = TAILQ_FIRST(&instance->running));)
        query_fail(query, reason);
    open_transport(instance);
}

static void free_later(ON_EVENT(instance))
{
    breaches_close(&((struct instance *)instance)->breaches);
    free(instance);
}

void instance_end(struct instance *instance, const char *reason, bool at_once)
{
    struct link *link = TAKE(instance->link);
    if (!link)
        return;
    TAILQ_REMOVE(&instance->gateway->instances, instance, entry);
    instance->gateway->instance_count--;
    link->principal->instance_count--;
    asks_leave_instance(link, instance);
    link_instance_ended(link, instance);
    close_transport(instance, reason, at_once);
    event_free(instance->timer);
    event_free(instance->listen_timer);
    event_free(instance->turn_timer);
    for (struct query *query;
         (query = TAILQ_FIRST(&instance->running)) || (query = TAILQ_FIRST(&instance->waiting));)
        query_fail(query, reason);
    /* Whoever is delivering its messages still looks at it. */
    event_base_once(instance->gateway->loop, -1, EV_TIMEOUT, free_later, instance, NULL);
}

void instance_lost(struct instance *instance, const char *reason)
{
    if (instance->handshake && handshake_survives_exit(instance->handshake)) {
        instance_restart(instance, reason);
        return;
    }
    link_note_failure(instance->link, reason);
    instance_end(instance, reason, true);
}

static void enlist(struct instance *instance, struct query_list *list, struct query *query)
{
    query->instance = instance;
    instance->busy += !query->in_background;
    TAILQ_INSERT_TAIL(list, query, entry);
}

static void end_turn(struct instance *instance)
{
    if (--instance->running_calls == 0 && instance->takes_turns && instance->link)
        run_soon(instance->turn_timer);
}

void query_set_resting(struct query *query, bool rests)
{
    if (!query->instance || take_as(query->rests, rests) == rests)
        return;
    if (rests)
        end_turn(query->instance);
    else
        query->instance->running_calls++;
}

void query_forget(struct query *query)
{
    struct instance *instance = TAKE(query->instance);
    if (!instance)
        return;
    TAILQ_REMOVE(query->id ? &instance->running : &instance->waiting, query, entry);
    instance->busy -= !query->in_background;
    if (!query->in_background)
        instance->last_used = clock_steady();
    if (instance->answering == query)
        instance->answering = NULL;
    if (query->id && query->is_call && !take_as(query->rests, false))
        end_turn(instance);
}

void instance_send_query(struct instance *instance, struct query *query)
{
    query->id = ++instance->last_id;
    instance->running_calls += query->is_call;
    enlist(instance, &instance->running, query);
    struct number_id id;
    AUTO_OUTGOING struct outgoing out = {0};
    query->handler->write(query, number_id(&id, query->id), &out);
    instance->transport->kind->send(instance->transport, &out, query);
}

static bool must_wait(const struct instance *instance, const struct query *query)
{
    return instance->handshake || instance->pulse ||
           (query->is_call && instance->takes_turns && instance->running_calls > 0);
}

void instance_submit(struct instance *instance, struct query *query)
{
    query->id = 0;
    if (must_wait(instance, query) || (query->is_call && !TAILQ_EMPTY(&instance->waiting)))
        enlist(instance, &instance->waiting, query);
    else
        instance_send_query(instance, query);
}

void instance_release_waiting(struct instance *instance)
{
    TAILQ_FOREACH_SAFE (query, &instance->waiting, entry) {
        if (!must_wait(instance, query)) {
            query_forget(query);
            instance_send_query(instance, query);
        }
    }
}

void instance_ready(struct instance *instance)
{
    handshake_free(&instance->handshake);
    instance->last_used = clock_steady();
    run_soon(instance->timer);
    if (!instance->bare)
        watches_restore(instance);
    instance_release_waiting(instance);
}

void instance_send(struct instance *instance, const struct outgoing *message)
{
    if (instance->transport)
        instance->transport->kind->send(instance->transport, message, NULL);
}

bool instance_is_behind(const struct instance *instance)
{
    return instance->transport->kind->backlog(instance->transport) >
           policy_of(instance->gateway)->max_message;
}

void query_cancel(struct query *query, const char *reason)
{
    struct instance *instance = query->instance;
    query_forget(query);
    if (!instance || !query->id)
        return;
    AUTO_OUTGOING struct outgoing out = {0};
    message_begin_request(&out.writer, NO_STR, "notifications/cancelled");
    buffer_printf(&out.writer.text,
                  "{\"requestId\":%llu,\"reason\":", (unsigned long long)query->id);
    write_string(&out.writer, str_from(reason));
    WRITE(&out.writer, "}}");
    instance_send(instance, &out);
}

void query_fail(struct query *query, const char *reason)
{
    query_forget(query);
    query->handler->failed(query, reason);
}

void instance_run_errand(struct instance *instance, const char *method, struct str fields)
{
    struct number_id id;
    AUTO_OUTGOING struct outgoing out = {0};
    write_own_request(&out.writer, instance->voice, number_id(&id, ++instance->last_id), method,
                      fields);
    instance_send(instance, &out);
}

struct query *instance_find_query(const struct instance *instance, struct str id)
{
    /* Some servers give a number back as a string. */
    if (span_type(id) == SPAN_STRING)
        id = str_skip(str_head(id, id.len - 1), 1);
    uint64_t number;
    if (!str_to_unsigned(id, &number))
        return NULL;
    TAILQ_FOREACH_SAFE (query, &instance->running, entry)
        if (query->id == number)
            return query;
    return NULL;
}

static void take_reply(struct instance *instance, struct query *query, struct incoming reply)
{
    AUTO_BUFFER struct buffer text = {0};
    CLEANUP(json_scan_free) struct json_scanner scanner = {0};
    if (query->is_call &&
        breaches_tell(&instance->breaches, instance->pid, &reply.message, &text, &scanner))
        reply.parcel = NULL;
    query_forget(query);
    query->handler->replied(query, &reply);
}

static bool receive_one(struct instance *instance, struct str text,
                        const struct json_scanner *scanner, struct parcel *parcel,
                        struct error *err)
{
    struct incoming incoming = {.parcel = parcel};
    if (!message_read(&incoming.message, text, scanner, err))
        return false;
    if (incoming.message.kind == MESSAGE_NOTIFICATION) {
        notice_receive(instance, &incoming);
    } else if (incoming.message.kind == MESSAGE_REQUEST) {
        ask_receive(instance, &incoming);
    } else {
        struct query *query = instance_find_query(instance, incoming.message.id);
        if (query)
            take_reply(instance, query, incoming);
    }
    return true;
}

bool instance_receive(struct instance *instance, struct str text,
                      const struct json_scanner *scanner, struct parcel *parcel, struct error *err)
{
    if (span_type(str_trim(text)) != SPAN_ARRAY || instance->voice.revision != REVISION_2025_03_26)
        return receive_one(instance, text, scanner, parcel, err);

    struct span_cursor batch = span_elements(str_trim(text));
    size_t count = 0;
    for (struct str element; instance->link && span_next_element(&batch, &element);) {
        if (++count > MAX_BATCH)
            return error_set(err, "a batch may hold at most %d messages", MAX_BATCH);
        CLEANUP(json_scan_free) struct json_scanner own = {0};
        if (!json_scan_finish(&own, element, err) ||
            !receive_one(instance, element, &own, parcel, err))
            return false;
    }
    return true;
}
