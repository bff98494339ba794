#include "gateway/relay.h"

#include "base/memory.h"
#include "gateway/ask.h"
#include "gateway/audience.h"
#include "gateway/greeting.h"
#include "gateway/judge.h"
#include "gateway/park.h"
#include "gateway/pulse.h"
#include "gateway/round_state.h"
#include "gateway/rounds.h"
#include "mcp/to_client.h"

enum { MAX_RUNNING = 1024 };

void relay_ask_for_logs(struct instance *instance, enum log_level level)
{
    if (level >= instance->log_level || instance->voice.revision == STATELESS ||
        !(instance->offers & OFFER_LOGGING))
        return;
    instance->log_level = level;
    AUTO_FREE char *fields = format_text("\"level\":\"%s\"", log_level_name(level));
    instance_run_errand(instance, "logging/setLevel", str_from(fields));
}

void relay_offer_roots(struct instance *instance)
{
    if (instance->handshake || instance->voice.revision == STATELESS ||
        !(instance->voice.abilities & ABLE_ROOTS_CHANGES) || instance_is_behind(instance))
        return;
    instance->lacks_roots = false;
    AUTO_OUTGOING struct outgoing out = {0};
    write_own_request(&out.writer, instance->voice, NO_STR, "notifications/roots/list_changed",
                      NO_STR);
    instance_send(instance, &out);
}

void relay_limit_time(struct relay *relay)
{
    struct call *call = relay->call;
    int64_t since = relay->sent ? relay->sent : relay->queued;
    if (since)
        timer_start(&call->timer, since + call->link->server->call_limit - clock_steady());
}

static void write_call(struct query *query, struct str id, struct outgoing *out)
{
    struct instance *instance = query->instance;
    struct relay *relay = (struct relay *)query;
    struct call *call = relay->call;
    relay_ask_for_logs(instance, call->request.log_level);
    if (instance->lacks_roots && call->session && (call->request.abilities & ABLE_ROOTS))
        relay_offer_roots(instance);

    relay->revision = instance->voice.revision;
    unsigned abilities = instance->voice.abilities & call->request.abilities;
    struct forwarding forwarding = {
        .voice = {relay->revision, (abilities | ABLE_ROOTS) & ~(unsigned)ABLE_ROOTS_CHANGES},
        .id = id,
        .name = call->name,
    };
    if (relay->revision == STATELESS) {
        forwarding.responses = buffer_str(&relay->responses.text);
        forwarding.state = buffer_str(&relay->state);
    }
    *out = outgoing_from(call->parcel);
    write_forwarded(&out->writer, &call->request, &forwarding);
    instance->calls++;
    call->sandbox_id = instance->record_id;
    relay->sent = relay->sent ? relay->sent : clock_steady();
    relay_limit_time(relay);
}

static unsigned status_of(const struct call *call, const struct message *reply)
{
    int code = call->request.revision == STATELESS ? message_error_code(reply) : 0;
    if (code >= FAULT_UNSUPPORTED_VERSION && code <= FAULT_HEADER_MISMATCH)
        return HTTP_BAD_REQUEST;
    return code == FAULT_UNKNOWN_METHOD ? HTTP_NOT_FOUND : HTTP_OK;
}

static const char *outcome_of(const struct message *reply)
{
    if (reply->kind == MESSAGE_ERROR)
        return "error";
    return str_is(message_field(reply, "isError"), "true") ? "tool_error" : "ok";
}

static void deliver(struct call *call, enum revision from, const struct incoming *reply)
{
    struct delivery delivery = {
        .from = from,
        .to = call->request.revision,
        .qualifier = call->qualified ? call->link->name : NULL,
        .server_info = greeting_server_info(&call->caller),
    };
    AUTO_OUTGOING struct outgoing out = outgoing_from(reply->parcel);
    write_reply(&out.writer, &reply->message, &call->request, &delivery);
    call_answer(call, &(struct answer){&out, status_of(call, &reply->message),
                                       outcome_of(&reply->message), reply->message.body, NULL});
}

/* A stateless client is to be told which capability its request has failed for want of. */
static bool refuse_for_abilities(const struct relay *relay, const struct message *reply)
{
    if (!relay->missed_abilities || relay->call->session || strcmp(outcome_of(reply), "ok") == 0)
        return false;
    struct refusal refusal = {0};
    fault_missing_abilities(&refusal.fault, relay->missed_abilities);
    return !call_refuse(relay->call, &refusal, "error");
}

static void conclude(struct relay *relay, const struct incoming *reply)
{
    struct call *call = relay->call;
    const struct message *message = &reply->message;
    if (refuse_for_abilities(relay, message) || !judge_reply(call, message) ||
        (input_is_in_error(message) && park_take_visits(call, message)))
        return;
    if (call->request.method->action == ACTION_SUBSCRIBE && message->kind == MESSAGE_RESULT)
        audience_add_subscription(call);
    deliver(call, relay->revision, reply);
}

void relay_deliver_held(struct relay *relay)
{
    struct incoming held = take_as(relay->held, (struct incoming){0});
    conclude(relay, &held);
    parcel_release(&held.parcel);
}

static void take_reply(struct query *query, const struct incoming *reply)
{
    struct relay *relay = (struct relay *)query;
    struct call *call = relay->call;
    struct principal *principal = call->caller.principal;
    bool is_typed = relay->revision == STATELESS && reply->message.kind == MESSAGE_RESULT;
    struct str type = is_typed ? message_field(&reply->message, "resultType") : NO_STR;
    call->link->failures = 0;
    if (!principal_has_room(principal, 0))
        call_fail(call, "failed", FAULT_OVERLOADED,
                  "The server's reply was dropped, because this client has too many bytes unread");
    else if (relay->parked)
        relay->held = incoming_keep(reply, &principal->buffered);
    else if (!type.data || span_is(type, "complete"))
        conclude(relay, reply);
    else if (span_is(type, "input_required") && query->is_call)
        rounds_take(relay, reply);
    else
        call_fail(call, "failed", FAULT_SERVER_FAILED,
                  "Server \"%s\" answered with a resultType that does not fit the request",
                  call->link->name);
}

static void take_failure(struct query *query, const char *reason)
{
    const struct relay *relay = (struct relay *)query;
    struct call *call = relay->call;
    bool left = relay->sent && (!query->never_left || relay->rounds > 0);
    call_fail(call, "failed", FAULT_SERVER_FAILED, "Server \"%s\" failed: %s. %s", call->link->name,
              reason, left ? "The call may have had its effect." : "The call was not sent.");
}

static const struct query_handler handler = {write_call, take_reply, take_failure};

static void submit(struct relay *relay)
{
    struct call *call = relay->call;
    struct instance *instance = link_instance(call->link, call->arrived);
    if (!instance) {
        AUTO_BUFFER struct buffer why = {0};
        link_explain_failure(call->link, &why);
        call_fail(call, "failed", FAULT_SERVER_FAILED, "%s", buffer_text(&why));
        return;
    }
    if (instance->takes_turns) {
        relay->queued = clock_steady();
        relay_limit_time(relay);
    }
    size_t unread = instance->transport->kind->backlog(instance->transport);
    if (instance->busy < MAX_RUNNING && principal_has_room(call->caller.principal, unread))
        instance_submit(instance, &relay->query);
    else
        call_fail(call, "failed", FAULT_OVERLOADED, "Server \"%s\" has too many calls unanswered",
                  call->link->name);
}

static void go_on(ON_EVENT(context))
{
    struct relay *relay = context;
    (relay->revision == STATELESS ? submit : park)(relay);
}

void relay_charge(struct relay *relay)
{
    size_t *buffered = &relay->link->principal->buffered;
    *buffered -= relay->charged;
    relay->charged = relay->responses.text.capacity + relay->state.capacity;
    *buffered += relay->charged;
}

void relay_submit_after(struct relay *relay, int64_t delay)
{
    timer_start(&relay->timer, delay);
}

void relay_park_after(struct relay *relay, int64_t delay)
{
    if (!evtimer_pending(&relay->timer, NULL))
        timer_start(&relay->timer, delay);
}

void relay_attach(struct relay *relay, struct call *call)
{
    event_del(&call->timer);
    call->stage = STAGE_RUNNING;
    call->relay = relay;
    relay->call = call;
    relay_limit_time(relay);
}

void relay_start(struct call *call)
{
    const struct request *request = &call->request;
    bool is_call = request->method->action == ACTION_USE, has_rounds = is_call && !call->session;
    AUTO_BUFFER struct buffer payload = {0};
    if (has_rounds && span_type(request->params[PARAM_STATE]) > SPAN_NULL &&
        !round_state_read(call, &payload)) {
        call_fail(call, "error", FAULT_INVALID_PARAMS,
                  "The requestState was not issued for this request, or has expired");
        return;
    }
    struct str parked = span_get(buffer_str(&payload), "parked");
    if (parked.data) {
        park_resume(call, parked);
        return;
    }
    struct relay *relay = NEW(struct relay);
    relay->query = (struct query){.handler = &handler, .is_call = is_call};
    relay->link = call->link;
    relay->link->is_used = true;
    evtimer_assign(&relay->timer, gateway_of(call)->loop, go_on, relay);
    relay_attach(relay, call);
    if (!has_rounds || rounds_resume(relay, buffer_str(&payload)))
        submit(relay);
}

void relay_time_out(struct call *call)
{
    const struct relay *relay = call->relay;
    if (!relay->sent) {
        call_fail(call, "timeout", FAULT_TIMEOUT,
                  "Server \"%s\" takes one call at a time, and was busy for all of its call time "
                  "limit. The call was not sent.",
                  call->link->name);
        return;
    }
    struct instance *instance = relay->query.instance;
    bool awaits_client = relay->ask_count > 0 || relay->parked;
    call_fail(call, "timeout", FAULT_TIMEOUT, "Server \"%s\" %s within its call time limit of %g s",
              call->link->name, awaits_client ? "got no input from the client" : "did not answer",
              (double)call->link->server->call_limit / SECOND);
    if (instance && !awaits_client)
        pulse_check(instance);
}

void relay_abandon(struct relay **slot, const char *reason)
{
    AUTO_FREE struct relay *relay = TAKE(*slot);
    if (!relay)
        return;
    if (relay->ask_count > 0)
        asks_leave_relay(relay);
    query_cancel(&relay->query, reason);
    event_del(&relay->timer);
    relay->link->principal->buffered -= relay->charged;
    writer_free(&relay->responses);
    buffer_free(&relay->state);
    parcel_release(&relay->held.parcel);
}

struct relay *relay_of(struct query *query)
{
    return query && query->handler == &handler ? (struct relay *)query : NULL;
}

struct relay *relay_only(const struct instance *instance)
{
    if (instance->answering)
        return instance->answering->is_call ? relay_of(instance->answering) : NULL;
    if (instance->running_calls > 1)
        return NULL;
    struct query *only = NULL;
    TAILQ_FOREACH_SAFE (query, &instance->running, entry) {
        if (!query->is_call || (query->rests && instance->running_calls > 0))
            continue;
        if (only)
            return NULL;
        only = query;
    }
    return relay_of(only);
}
