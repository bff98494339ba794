#include "gateway/ask.h"

#include "base/memory.h"
#include "gateway/audience.h"
#include "gateway/lease.h"
#include "gateway/park.h"
#include "gateway/relay.h"
#include "gateway/rounds.h"

#define ROOTS_PATIENCE (10 * SECOND)

static void respond(struct instance *instance, struct str id, unsigned needs, struct str result)
{
    AUTO_OUTGOING struct outgoing out = {0};
    message_begin_result(&out.writer, id);
    ask_write_result(&out.writer, instance->link, needs, result);
    WRITE(&out.writer, "}");
    instance_send(instance, &out);
    if (needs == ABLE_ROOTS)
        instance->lacks_roots = !result.data;
}

static void respond_with_fault(struct instance *instance, struct str id, struct fault *fault)
{
    /* A handshake server knows a missing ability as a missing method. */
    if (fault->code == FAULT_MISSING_CAPABILITY)
        fault->code = FAULT_UNKNOWN_METHOD;
    AUTO_OUTGOING struct outgoing out = {0};
    fault_write(&out.writer, fault, id);
    instance_send(instance, &out);
}

static void ask_free(struct ask *ask)
{
    TAILQ_REMOVE(&ask->link->asks, ask, entry);
    ask->link->ask_count--;
    if (ask->relay && --ask->relay->ask_count == 0)
        query_set_resting(&ask->relay->query, false);
    session_release(&ask->session);
    parcel_release(&ask->params);
    event_free(ask->timer);
    free(ask->key);
    free(ask);
}

/* A handshake server gets an error, or the grants for its roots. */
static void give_up(struct ask *ask, const char *reason)
{
    struct fault fault;
    fault_set(&fault, FAULT_REFUSED, HTTP_OK, "%s", reason);
    if (ask->instance && ask->input.needs == ABLE_ROOTS)
        respond(ask->instance, str_from(ask->key), ABLE_ROOTS, NO_STR);
    else if (ask->instance)
        respond_with_fault(ask->instance, str_from(ask->key), &fault);
    ask_free(ask);
}

/* A stateless server cannot be sent an error, so there the call fails. */
static void fail(struct ask *ask, const char *reason)
{
    struct call *call = ask->instance ? NULL : ask->relay->call;
    give_up(ask, reason);
    if (call)
        call_fail(call, "failed", FAULT_REFUSED, "%s", reason);
}

void ask_settle(struct ask *ask, struct str result)
{
    if (ask->input.needs & ~link_abilities(ask->link)) {
        fail(ask, "The policy no longer lets the server ask for this");
        return;
    }
    if (!ask->instance && !principal_has_room(ask->link->principal, 0)) {
        fail(ask, "This client has too many bytes in messages that are under way");
        return;
    }
    struct relay *relay = ask->relay;
    bool in_round = !ask->instance;
    if (in_round)
        rounds_add_response(relay, str_from(ask->key), ask->input.needs, result);
    else
        respond(ask->instance, str_from(ask->key), ask->input.needs, result);
    ask_free(ask);
    if (in_round && relay->ask_count == 0)
        rounds_go_on(relay);
}

static void answer_from_grants(ON_EVENT(ask))
{
    ask_settle(ask, NO_STR);
}

struct ask *ask_new(struct link *link, struct relay *relay, struct str key,
                    const struct input *input)
{
    struct gateway *gateway = link->principal->gateway;
    struct ask *ask = NEW(struct ask);
    *ask = (struct ask){
        .link = link,
        .relay = relay,
        .key = copy_text(key),
        .number = ++gateway->last_ask_number,
        .input = *input,
        .params = parcel_copy(input->params, &link->principal->buffered),
        .timer = evtimer_new(gateway->loop, answer_from_grants, ask),
    };
    ask->input.params = buffer_str(&ask->params->bytes);
    TAILQ_INSERT_TAIL(&link->asks, ask, entry);
    link->ask_count++;
    if (relay)
        relay->ask_count++;
    return ask;
}

static bool send_on(struct ask *ask, struct session *session, struct post *post)
{
    struct number_id id;
    AUTO_OUTGOING struct outgoing out = outgoing_from(ask->params);
    message_begin_request(&out.writer, number_id(&id, ask->number), ask->input.method);
    input_write_params(&out.writer, &ask->input, session->revision, ask->number);
    WRITE(&out.writer, "}");
    ask->session = session_retain(session);
    bool sent = post && post_send(post, &out);
    if (ask->input.needs != ABLE_ROOTS)
        return sent;
    timer_start(ask->timer, sent ? ROOTS_PATIENCE : 0);
    return true;
}

bool ask_send(struct ask *ask)
{
    const struct call *call = ask->relay->call;
    return send_on(ask, call->session, call->post);
}

/* Roots are asked for outside any call, and then go to the newest stream that can answer. */
static struct audience *find_rooted_audience(const struct link *link)
{
    /* What it lists is shown to every session. */
    if (link_only_lists(link))
        return NULL;
    struct audience *found = NULL;
    TAILQ_FOREACH_SAFE (audience, &link->principal->audiences, entry)
        if (audience->stream && (audience->session->abilities & ABLE_ROOTS) &&
            caller_reaches(&audience->caller, link))
            found = audience;
    return found;
}

static void relay_to_client(struct instance *instance, struct str id, const struct input *input,
                            struct relay *relay)
{
    struct link *link = instance->link;
    const struct audience *audience = relay ? NULL : find_rooted_audience(link);
    unsigned abilities = relay ? relay->call->request.abilities : audience ? ABLE_ROOTS : 0;
    enum revision revision = relay ? relay->call->request.revision : NEWEST_HANDSHAKE;
    struct fault fault;
    enum ask_verdict verdict = ask_judge(link, input, abilities, revision, &fault);
    if (verdict == ASK_ANSWER_HERE) {
        respond(instance, id, ABLE_ROOTS, NO_STR);
    } else if (verdict != ASK_RELAY) {
        if (relay && verdict == ASK_UNANSWERABLE)
            relay->missed_abilities |= input->needs;
        respond_with_fault(instance, id, &fault);
    } else {
        struct ask *ask = ask_new(link, relay, id, input);
        ask->instance = instance;
        if (relay && !relay->call->session)
            park_soon(relay);
        else if (!(relay ? ask_send(ask)
                         : audience && send_on(ask, audience->session, audience->stream)))
            give_up(ask, "The client has no open stream on which to be asked");
    }
}

static void refuse_ownerless(struct instance *instance, struct str id, const struct input *input)
{
    bool overlapping = instance->running_calls > 1;
    struct fault fault;
    fault_set(&fault, FAULT_REFUSED, HTTP_OK, "%s",
              overlapping
                  ? "Several calls are running, so it is not clear whose client to ask. Calls "
                    "will take turns from now on; try this one again"
                  : "A client can be asked only during one of its calls");
    instance->takes_turns |= overlapping;
    ask_refuse(instance->link, input, &fault, NULL);
    respond_with_fault(instance, id, &fault);
}

void ask_receive(struct instance *instance, const struct incoming *request)
{
    const struct message *message = &request->message;
    struct relay *relay = relay_only(instance);
    struct input input;
    /* A server that asks and never reads must not fill the gateway's memory. */
    if (instance_is_behind(instance))
        return;
    if (span_is(message->method, "ping"))
        respond(instance, message->id, 0, STR("{}"));
    else if (instance->voice.revision == STATELESS ||
             !input_read(&input, message->method, message->body))
        respond_with_fault(
            instance, message->id,
            &(struct fault){.code = FAULT_UNKNOWN_METHOD, .message = "Method not found"});
    else if (relay || input.needs == ABLE_ROOTS || (input.needs & ~link_may_ask(instance->link)))
        relay_to_client(instance, message->id, &input, relay);
    else
        refuse_ownerless(instance, message->id, &input);
}

static void tell_client_it_is_over(const struct ask *ask)
{
    if (!ask->session || !ask->relay)
        return;
    AUTO_OUTGOING struct outgoing out = {0};
    message_begin_request(&out.writer, NO_STR, "notifications/cancelled");
    buffer_printf(&out.writer.text, "{\"requestId\":%llu}}", (unsigned long long)ask->number);
    call_send(ask->relay->call, &out);
}

void ask_cancel(struct instance *instance, struct str id)
{
    TAILQ_FOREACH_SAFE (ask, &instance->link->asks, entry) {
        if (ask->instance == instance && str_is(id, ask->key)) {
            tell_client_it_is_over(ask);
            ask_free(ask);
        }
    }
}

static void take_error(struct ask *ask, const struct message *response)
{
    if (ask->input.needs == ABLE_ROOTS) {
        ask_settle(ask, NO_STR);
    } else if (ask->instance) {
        AUTO_OUTGOING struct outgoing out = {0};
        message_begin_copy(&out.writer, response, str_from(ask->key));
        write_raw(&out.writer, response->body);
        WRITE(&out.writer, "}");
        instance_send(ask->instance, &out);
        ask_free(ask);
    } else {
        AUTO_FREE char *reason =
            format_text("The client answered the server's %s with an error", ask->input.method);
        fail(ask, reason);
    }
}

static struct ask *find_in(const struct link *link, const struct session *session, uint64_t number)
{
    TAILQ_FOREACH_SAFE (ask, &link->asks, entry)
        if (ask->session == session && ask->number == number)
            return ask;
    return NULL;
}

static struct ask *find_ask(const struct session *session, uint64_t number)
{
    struct ask *ask = NULL;
    TAILQ_FOREACH_SAFE (link, &session->principal->links, entry) {
        ask = ask ? ask : find_in(link, session, number);
        TAILQ_FOREACH_SAFE (lease, &link->leases, entry)
            ask = ask ? ask : find_in(lease, session, number);
    }
    return ask;
}

void ask_take_response(struct session *session, const struct message *response)
{
    uint64_t number;
    struct ask *ask = str_to_unsigned(response->id, &number) ? find_ask(session, number) : NULL;
    if (ask && response->kind == MESSAGE_RESULT)
        ask_settle(ask, response->body);
    else if (ask)
        take_error(ask, response);
}

void ask_roots_changed(const struct caller *caller)
{
    TAILQ_FOREACH_SAFE (shared, &caller->principal->links, entry) {
        const struct link *link = lease_or_link(caller->session, shared);
        if (link->instance && caller_reaches(caller, link))
            relay_offer_roots(link->instance);
    }
}

void asks_leave_relay(struct relay *relay)
{
    TAILQ_FOREACH_SAFE (ask, &relay->link->asks, entry) {
        if (ask->relay != relay)
            continue;
        if (ask->instance && ask->session && ask->input.needs == ABLE_ROOTS) {
            ask->relay = NULL;
        } else {
            tell_client_it_is_over(ask);
            give_up(ask, "The call has ended");
        }
    }
}

void asks_leave_instance(struct link *link, const struct instance *instance)
{
    TAILQ_FOREACH_SAFE (ask, &link->asks, entry) {
        if (ask->instance == instance) {
            tell_client_it_is_over(ask);
            ask_free(ask);
        }
    }
}
