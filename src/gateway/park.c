#include "gateway/park.h"

#include "base/memory.h"
#include "gateway/ask.h"
#include "gateway/round_state.h"

#include <stdio.h>

#define GATHERING_TIME (5 * MILLISECOND)

struct ask_key {
    char text[32];
};

static struct ask_key key_of(uint64_t number)
{
    struct ask_key key;
    snprintf(key.text, sizeof key.text, "input-%llu", (unsigned long long)number);
    return key;
}

static void begin_input_required(struct writer *writer, const struct call *call)
{
    message_begin_result(writer, call->request.message.id);
    WRITE(writer, "{\"resultType\":\"input_required\",\"inputRequests\":{");
}

void park_soon(struct relay *relay)
{
    relay_park_after(relay, GATHERING_TIME);
}

void park(struct relay *relay)
{
    struct call *call = relay->call;
    if (relay->ask_count == 0 || relay->parked)
        return;
    AUTO_OUTGOING struct outgoing out = {0};
    begin_input_required(&out.writer, call);
    TAILQ_FOREACH_SAFE (ask, &relay->link->asks, entry) {
        if (ask->relay == relay) {
            write_name(&out.writer, key_of(ask->number).text);
            input_write_entry(&out.writer, &ask->input);
        }
    }
    WRITE(&out.writer, "},\"requestState\":");
    AUTO_FREE char *payload = format_text("{\"parked\":%lld}", (long long)call->record_id);
    round_state_write(&out.writer, call, str_from(payload));
    WRITE(&out.writer, "}}");
    relay->parked = true;
    query_set_resting(&relay->query, true);
    call_detach(call, HTTP_OK, &out);
}

static struct call *find_parked(const struct principal *principal, struct str record)
{
    uint64_t record_id;
    if (!str_to_unsigned(record, &record_id))
        return NULL;
    TAILQ_FOREACH_SAFE (call, &principal->calls, entry)
        if (call->record_id == (int64_t)record_id && call->relay && call->relay->parked)
            return call;
    return NULL;
}

void park_resume(struct call *call, struct str record)
{
    struct call *earlier = find_parked(call->caller.principal, record);
    if (!earlier) {
        call_fail(call, "error", FAULT_INVALID_PARAMS,
                  "The call that this requestState belongs to has ended, or has been continued "
                  "already. It is not sent again.");
        return;
    }
    struct relay *relay = TAKE(earlier->relay);
    call->sandbox_id = earlier->sandbox_id;
    call->lease = take_as(earlier->lease, call->lease);
    call->link = relay->link;
    call_answer(earlier, &(struct answer){.outcome = "input_required"});
    relay->parked = false;
    query_set_resting(&relay->query, false);
    relay_attach(relay, call);

    TAILQ_FOREACH_SAFE (ask, &relay->link->asks, entry) {
        struct str response =
            span_get(call->request.params[PARAM_RESPONSES], key_of(ask->number).text);
        if (ask->relay == relay && span_type(response) == SPAN_OBJECT)
            ask_settle(ask, response);
    }
    if (relay->held.parcel)
        relay_deliver_held(relay);
    else
        park(relay); /* if an answer is missing, or the server has asked more meanwhile */
}

bool park_take_visits(struct call *call, const struct message *error)
{
    /* To a handshake client this is only an error, which it needs no ability to be shown. */
    unsigned abilities = call->session ? ABLE_URL : call->request.abilities;
    struct input all = {"elicitation/create", error->body, ABLE_URL};
    struct refusal refusal = {0};
    if (ask_judge(call->link, &all, abilities, call->request.revision, &refusal.fault) != ASK_RELAY)
        return !call_refuse(call, &refusal, "failed");

    AUTO_OUTGOING struct outgoing out = {0};
    begin_input_required(&out.writer, call);
    struct span_cursor visits =
        span_elements(span_get(message_field(error, "data"), "elicitations"));
    uint64_t count = 0;
    for (struct str params; count < MAX_ASKS && span_next_element(&visits, &params);) {
        struct input visit;
        if (!input_read(&visit, STR("\"elicitation/create\""), params) || visit.needs != ABLE_URL)
            continue;
        write_name(&out.writer, key_of(++count).text);
        input_write_entry(&out.writer, &visit);
    }
    if (call->session || count == 0 || call->request.method->action != ACTION_USE)
        return false;
    /* The server has refused this call, so the next round is rightly a new one. */
    WRITE(&out.writer, "}}}");
    call_answer(call, &(struct answer){&out, HTTP_OK, "input_required", NO_STR, NULL});
    return true;
}
