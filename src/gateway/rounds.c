#include "gateway/rounds.h"

#include "gateway/ask.h"
#include "gateway/round_state.h"

/* A server that only wants to be called again is not called faster than this, times the round. */
#define POLL_STEP (20 * MILLISECOND)
enum { MAX_ROUNDS = 100 };

void rounds_add_response(struct relay *relay, struct str key, unsigned needs, struct str result)
{
    if (relay->responses.text.len == 0)
        WRITE(&relay->responses, "{");
    write_key(&relay->responses, key);
    ask_write_result(&relay->responses, relay->link, needs, result);
    relay_charge(relay);
}

static void close_responses(struct relay *relay)
{
    if (relay->responses.text.len > 0)
        WRITE(&relay->responses, "}");
}

void rounds_go_on(struct relay *relay)
{
    close_responses(relay);
    relay_submit_after(relay, relay->responses.text.len > 0 ? 0 : relay->rounds * POLL_STEP);
}

static bool is_among(struct str keys, struct str key)
{
    AUTO_BUFFER struct buffer scratch = {0};
    struct str name = span_text(key, &scratch);
    struct span_cursor elements = span_elements(keys);
    for (struct str element; span_next_element(&elements, &element);)
        if (span_match_key(element, name) != KEY_DIFFERENT)
            return true;
    return false;
}

bool rounds_resume(struct relay *relay, struct str payload)
{
    struct str own_keys = span_get(payload, "roots");
    struct span_cursor keys = span_elements(own_keys);
    for (struct str key; span_next_element(&keys, &key);)
        rounds_add_response(relay, key, ABLE_ROOTS, NO_STR);

    struct members responses = members_of(relay->call->request.params[PARAM_RESPONSES]);
    size_t count = 0;
    for (struct str key, response; members_next(&responses, &key, &response);) {
        if (++count > MAX_ASKS)
            return call_fail(relay->call, "error", FAULT_INVALID_PARAMS,
                             "\"inputResponses\" may hold at most %d answers", MAX_ASKS);
        unsigned needs = input_answered_by(response);
        if (needs & ~link_abilities(relay->link))
            return call_fail(
                relay->call, "failed", FAULT_REFUSED,
                "The policy no longer lets server \"%s\" ask for what \"inputResponses\" holds",
                relay->link->name);
        if (!is_among(own_keys, key))
            rounds_add_response(relay, key, needs, response);
    }
    close_responses(relay);
    buffer_add(&relay->state, span_get(payload, "state"));
    relay_charge(relay);
    return true;
}

/* What a result asks for, sorted by who answers it. */
struct round {
    struct {
        struct str key;
        struct input input;
        bool relayed;
    } inputs[MAX_ASKS];
    size_t count, relayed;
    struct str state;
};

/* Returns false if it has failed the call. */
static bool read_round(struct round *round, struct call *call, const struct message *reply)
{
    round->state = message_field(reply, "requestState");
    if (span_type(round->state) != SPAN_STRING)
        round->state = NO_STR;
    struct members requests = members_of(message_field(reply, "inputRequests"));
    for (struct str key, entry; members_next(&requests, &key, &entry); round->count++) {
        struct refusal refusal = {0};
        if (round->count == MAX_ASKS ||
            !input_read_entry(&round->inputs[round->count].input, entry))
            return call_fail(
                call, "failed", FAULT_SERVER_FAILED,
                "Server \"%s\" asked for an unknown kind of input, or for more than %d",
                call->link->name, MAX_ASKS);
        enum ask_verdict verdict =
            ask_judge(call->link, &round->inputs[round->count].input, call->request.abilities,
                      call->request.revision, &refusal.fault);
        if (verdict > ASK_ANSWER_HERE) {
            refusal.for_model = verdict == ASK_FORBIDDEN;
            refusal.fault.status = call->session ? HTTP_OK : refusal.fault.status;
            return call_refuse(call, &refusal, "failed");
        }
        round->inputs[round->count].key = key;
        round->inputs[round->count].relayed = verdict == ASK_RELAY;
        round->relayed += verdict == ASK_RELAY;
    }
    return true;
}

static void write_state(struct writer *writer, const struct call *call, const struct round *round)
{
    if (!round->state.data && round->relayed == round->count)
        return;
    AUTO_WRITER struct writer payload = {0};
    WRITE(&payload, "{\"roots\":[");
    for (size_t i = 0; i < round->count; i++) {
        if (!round->inputs[i].relayed) {
            write_comma(&payload);
            write_raw(&payload, round->inputs[i].key);
        }
    }
    WRITE(&payload, "]");
    write_optional(&payload, "state", round->state);
    WRITE(&payload, "}");
    write_name(writer, "requestState");
    round_state_write(writer, call, buffer_str(&payload.text));
}

static void pass_to_client(struct call *call, const struct round *round,
                           const struct incoming *reply)
{
    static const struct str own[] = {KEY("resultType"), KEY("inputRequests"), KEY("requestState")};
    AUTO_OUTGOING struct outgoing out = outgoing_from(reply->parcel);
    message_begin_copy(&out.writer, &reply->message, call->request.message.id);
    WRITE(&out.writer, "{\"resultType\":\"input_required\"");
    struct members fields = reply->message.fields;
    for (struct str key, value; members_next(&fields, &key, &value);)
        if (key_index(key, own, ARRAY_LEN(own)) == ARRAY_LEN(own))
            write_member(&out.writer, key, value);
    if (round->relayed > 0) {
        write_optional(&out.writer, "inputRequests", STR("{"));
        for (size_t i = 0; i < round->count; i++) {
            if (round->inputs[i].relayed) {
                write_key(&out.writer, round->inputs[i].key);
                input_write_entry(&out.writer, &round->inputs[i].input);
            }
        }
        WRITE(&out.writer, "}");
    }
    write_state(&out.writer, call, round);
    WRITE(&out.writer, "}}");
    call_answer(call, &(struct answer){&out, HTTP_OK, "input_required", NO_STR, NULL});
}

static void ask_in_turn(struct relay *relay, const struct round *round)
{
    relay->responses.text.len = relay->state.len = 0;
    buffer_add(&relay->state, round->state);
    relay_charge(relay);
    for (size_t i = 0; i < round->count; i++) {
        if (!round->inputs[i].relayed) {
            rounds_add_response(relay, round->inputs[i].key, ABLE_ROOTS, NO_STR);
        } else if (!ask_send(ask_new(relay->link, relay, round->inputs[i].key,
                                     &round->inputs[i].input))) {
            call_fail(
                relay->call, "failed", FAULT_REFUSED,
                "Server \"%s\" needs input, and the client has no open stream on which to be asked",
                relay->link->name);
            return;
        }
    }
    if (round->relayed == 0)
        rounds_go_on(relay);
}

void rounds_take(struct relay *relay, const struct incoming *reply)
{
    struct call *call = relay->call;
    struct round round = {0};
    if (!read_round(&round, call, &reply->message))
        return;
    if (++relay->rounds > MAX_ROUNDS || (round.count == 0 && !round.state.data))
        call_fail(call, "failed", FAULT_SERVER_FAILED,
                  "Server \"%s\" asked for nothing, or for more than %d rounds", call->link->name,
                  MAX_ROUNDS);
    else if (!call->session && (round.relayed > 0 || round.count == 0))
        pass_to_client(call, &round, reply);
    else
        ask_in_turn(relay, &round);
}
