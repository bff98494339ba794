#include "gateway/relay.h"

#include "base/memory.h"
#include "gateway/audience.h"
#include "gateway/greeting.h"
#include "gateway/pulse.h"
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

void relay_limit_time(struct relay *relay)
{
    struct call *call = relay->call;
    if (relay->sent)
        timer_start(&call->timer, relay->sent + call->link->server->call_limit - clock_steady());
}

static void write_call(struct query *query, struct str id, struct outgoing *out)
{
    struct instance *instance = query->instance;
    struct call *call = ((struct relay *)query)->call;
    relay_ask_for_logs(instance, call->request.log_level);
    struct forwarding forwarding = {
        .voice = {instance->voice.revision, instance->voice.abilities & call->request.abilities},
        .id = id,
        .name = call->name,
    };
    *out = outgoing_from(call->parcel);
    write_forwarded(&out->writer, &call->request, &forwarding);
    instance->calls++;
    call->sandbox_id = instance->record_id;
    call->relay->sent = clock_steady();
    relay_limit_time(call->relay);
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

static void take_reply(struct query *query, const struct incoming *reply)
{
    struct relay *relay = (struct relay *)query;
    struct call *call = relay->call;
    enum revision from = relay->instance->voice.revision;
    call->link->failures = 0;
    struct str type = from == STATELESS ? message_field(&reply->message, "resultType") : NO_STR;
    if (!principal_has_room(call->caller.principal, 0)) {
        call_fail(call, "failed", FAULT_OVERLOADED,
                  "The server's reply was dropped, because this client has too many bytes unread");
    } else if (type.data && !span_is(type, "complete")) {
        call_fail(call, "failed", FAULT_SERVER_FAILED,
                  "Server \"%s\" asked for input, which it may not do", call->link->name);
    } else {
        if (call->request.method->action == ACTION_SUBSCRIBE &&
            reply->message.kind == MESSAGE_RESULT)
            audience_add_subscription(call);
        deliver(call, from, reply);
    }
}

static void take_failure(struct query *query, const char *reason)
{
    struct call *call = ((struct relay *)query)->call;
    call_fail(call, "failed", FAULT_SERVER_FAILED, "Server \"%s\" failed: %s. %s", call->link->name,
              reason, query->id ? "The call may have had its effect." : "The call was not sent.");
}

static const struct query_handler handler = {write_call, take_reply, take_failure};

void relay_start(struct call *call)
{
    struct instance *instance = link_instance(call->link, call->arrived);
    if (!instance) {
        AUTO_BUFFER struct buffer why = {0};
        link_explain_failure(call->link, &why);
        call_fail(call, "failed", FAULT_SERVER_FAILED, "%s", buffer_text(&why));
        return;
    }
    size_t unread = instance->transport->kind->backlog(instance->transport);
    if (instance->busy >= MAX_RUNNING || !principal_has_room(call->caller.principal, unread)) {
        call_fail(call, "failed", FAULT_OVERLOADED, "Server \"%s\" has too many calls unanswered",
                  call->link->name);
        return;
    }
    event_del(&call->timer);
    call->stage = STAGE_RUNNING;
    call->relay = NEW(struct relay);
    *call->relay = (struct relay){.query.handler = &handler, .call = call, .instance = instance};
    instance_submit(instance, &call->relay->query);
}

void relay_time_out(struct call *call)
{
    struct instance *instance = call->relay->instance;
    call_fail(call, "timeout", FAULT_TIMEOUT,
              "Server \"%s\" did not answer within its call time limit of %g s", call->link->name,
              (double)call->link->server->call_limit / SECOND);
    pulse_check(instance);
}

void relay_abandon(struct relay **slot, const char *reason)
{
    AUTO_FREE struct relay *relay = TAKE(*slot);
    if (relay)
        query_cancel(&relay->query, reason);
}

struct relay *relay_of(struct query *query)
{
    return query && query->handler == &handler ? (struct relay *)query : NULL;
}

struct relay *relay_only(const struct instance *instance)
{
    struct relay *only = NULL;
    TAILQ_FOREACH_SAFE (query, &instance->running, entry) {
        if (!relay_of(query))
            continue;
        if (only)
            return NULL;
        only = relay_of(query);
    }
    return only;
}
