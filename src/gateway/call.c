#include "gateway/call.h"

#include "base/memory.h"
#include "base/text.h"
#include "gateway/act.h"
#include "gateway/audience.h"
#include "gateway/deliberation.h"
#include "gateway/judge.h"
#include "gateway/lease.h"
#include "gateway/relay.h"

#include <stdio.h>

#define DIGEST_SLICE (256 * KIB)
enum { MAX_RECORDED_NAME = 1024 };

static void call_free(struct call *call)
{
    event_del(&call->timer);
    TAILQ_REMOVE(&call->caller.principal->calls, call, entry);
    deliberation_drop(&call->deliberation);
    session_release(&call->session);
    request_free(&call->request);
    buffer_free(&call->name_storage);
    parcel_release(&call->parcel);
    parcel_release(&call->result_parcel);
    free(call);
}

/* Returns true once all is digested. Until then, the loop gets a turn between slices. */
static bool digest_slice(struct call *call)
{
    hasher_add(&call->hasher, str_head(call->undigested, DIGEST_SLICE));
    call->undigested = str_skip(call->undigested, DIGEST_SLICE);
    if (call->undigested.len > 0)
        timer_start(&call->timer, 0);
    return call->undigested.len == 0;
}

static void digest_arguments(struct call *call)
{
    if (!digest_slice(call))
        return;
    call->argument_digest = hasher_finish(&call->hasher);
    call->stage = STAGE_JUDGING;
    judge(call);
}

static void record_outcome(struct call *call, const struct digest *digest)
{
    call->outcome.request_id = call->record_id;
    call->outcome.sandbox_id = call->sandbox_id;
    call->outcome.result_digest = digest;
    recorder_add_outcome(gateway_of(call)->recorder, call->outcome);
    call_free(call);
}

static void seal(struct call *call)
{
    hasher_add(&call->hasher, call->undigested);
    struct digest digest = hasher_finish(&call->hasher);
    record_outcome(call, &digest);
}

static void go_on(ON_EVENT(context))
{
    struct call *call = context;
    if (call->stage == STAGE_DIGESTING)
        digest_arguments(call);
    else if (call->stage == STAGE_JUDGING)
        judge(call);
    else if (call->stage == STAGE_ACTING)
        act(call);
    else if (call->stage == STAGE_RUNNING)
        relay_time_out(call);
    else if (call->stage == STAGE_SEALING && digest_slice(call))
        seal(call);
}

struct call *call_new(struct post *post, struct parcel *parcel)
{
    struct call *call = NEW(struct call);
    call->caller = post->caller;
    call->post = post;
    call->parcel = parcel_retain(parcel);
    call->arrived = clock_steady();
    call->request.list = LIST_COUNT;
    evtimer_assign(&call->timer, gateway_of(call)->loop, go_on, call);
    TAILQ_INSERT_TAIL(&call->caller.principal->calls, call, entry);
    TAILQ_INSERT_TAIL(&post->calls, call, post_entry);
    return call;
}

/* Where a request has no arguments, its params are what an auditor wants to see; but never the
 * answers and state of a later round. Those of a list or a discovery say nothing. */
static struct str recorded_arguments(const struct request *request)
{
    if (!request->method || request->method->action == ACTION_USE)
        return request->arguments;
    enum action action = request->method->action;
    bool discovers = action == ACTION_GREET && request->revision == STATELESS;
    return action == ACTION_LIST || discovers ? NO_STR : request->message.body;
}

void call_start(struct call *call)
{
    hasher_start(&call->hasher);
    call->undigested = recorded_arguments(&call->request);
    digest_arguments(call);
}

bool call_wait(struct call *call, int64_t limit)
{
    int64_t left = call->arrived + limit - clock_steady();
    if (left > 0)
        timer_start(&call->timer, left);
    return left > 0;
}

struct audit_request call_record(const struct call *call)
{
    const struct request *request = &call->request;
    struct audit_request record = {
        .method = utf8_head(request->method_name, MAX_RECORDED_NAME),
        .tool = call->name.data ? call->name : request->name,
        .rule = str_from(call->rule),
    };
    record_caller(&record, &call->caller);
    if (call->link)
        record.server = str_from(call->link->name);
    else if (call->asked_server.data)
        record.server = utf8_head(call->asked_server, MAX_RECORDED_NAME);
    struct str arguments = recorded_arguments(request);
    if (arguments.data && call->stage != STAGE_DIGESTING) {
        record.arguments = utf8_head(arguments, policy_of(gateway_of(call))->audit.argument_bytes);
        record.argument_bytes = arguments.len;
        record.argument_digest = &call->argument_digest;
    }
    return record;
}

void call_admit(struct call *call)
{
    event_del(&call->timer);
    call->stage = STAGE_RECORDING;
    recorder_admit(gateway_of(call)->recorder, call);
}

void call_recorded(struct call *call)
{
    call->stage = STAGE_ACTING;
    act(call);
}

void call_unrecorded(struct call *call)
{
    call_fail(call, "failed", FAULT_OVERLOADED,
              "The request was refused because the audit trail cannot be written");
}

void call_detach(struct call *call, unsigned status, const struct outgoing *message)
{
    struct post *post = TAKE(call->post);
    if (post) {
        TAILQ_REMOVE(&post->calls, call, post_entry);
        post_answer(post, status, message);
    }
}

/* Stops whatever works on the call, and gives the client its last message, or none. */
static void conclude(struct call *call, unsigned status, const struct outgoing *message,
                     const char *reason)
{
    event_del(&call->timer);
    recorder_withdraw(call);
    relay_abandon(&call->relay, reason);
    lease_return(&call->lease);
    audience_free(&call->audience);
    call->outcome.duration = clock_steady() - call->arrived;
    call_detach(call, status, message);
}

/* `reason` holds the text until the outcome is recorded. */
static void record_refusal(struct call *call, struct refusal *refusal, const char *outcome,
                           struct buffer *reason)
{
    buffer_add(reason, refusal->cause.data ? refusal->cause : str_from(refusal->fault.message));
    if (call->record_id) {
        call->outcome.outcome = outcome;
        call->outcome.detail = buffer_str(reason);
        fault_cite(&refusal->fault, call->record_id);
        return;
    }
    struct audit_request record = call_record(call);
    record.reason = buffer_str(reason);
    record.advice = refusal->advice;
    recorder_refuse(gateway_of(call)->recorder, &call->caller, &record, &refusal->fault);
}

static void end_refused(struct call *call)
{
    if (call->record_id)
        record_outcome(call, NULL);
    else
        call_free(call);
}

bool call_refuse(struct call *call, struct refusal *refusal, const char *outcome)
{
    const struct request *request = &call->request;
    AUTO_BUFFER struct buffer reason = {0};
    record_refusal(call, refusal, outcome, &reason);
    AUTO_OUTGOING struct outgoing out = {0};
    if (refusal->for_model && request->list == LIST_TOOLS)
        fault_write_as_result(&out.writer, &refusal->fault, request->message.id,
                              request->revision == STATELESS);
    else
        fault_write(&out.writer, &refusal->fault, request->message.id);
    conclude(call, refusal->fault.status, &out, outcome);
    end_refused(call);
    return false;
}

bool call_fail(struct call *call, const char *outcome, enum fault_code code, const char *format,
               ...)
{
    struct refusal refusal = {.fault = {.code = code, .status = HTTP_OK}};
    va_list args;
    va_start(args, format);
    vsnprintf(refusal.fault.message, sizeof refusal.fault.message, format, args);
    va_end(args);
    return call_refuse(call, &refusal, outcome);
}

void call_cancel(struct call *call, const char *reason)
{
    struct refusal refusal = {.cause = str_from(reason)};
    AUTO_BUFFER struct buffer recorded = {0};
    record_refusal(call, &refusal, "cancelled", &recorded);
    conclude(call, HTTP_OK, NULL, reason);
    end_refused(call);
}

void call_answer(struct call *call, const struct answer *answer)
{
    conclude(call, answer->status, answer->message, "answered");
    size_t kept = policy_of(gateway_of(call))->audit.result_bytes;
    call->outcome.outcome = answer->outcome;
    call->outcome.result_bytes = answer->result.len;
    if (kept > 0) {
        call->outcome.result = utf8_head(answer->result, kept);
        ledger_charge(&call->caller.principal->ledger, call->outcome.result.len, clock_steady());
    }
    if (answer->digest || !answer->result.data) {
        record_outcome(call, answer->digest);
        return;
    }
    hasher_start(&call->hasher);
    call->undigested = answer->result;
    if (!answer->message->lender) {
        seal(call);
        return;
    }
    /* The client gets a large result first, and its digest is worked out meanwhile. */
    call->stage = STAGE_SEALING;
    call->result_parcel = parcel_retain(answer->message->lender);
    timer_start(&call->timer, 0);
}

void call_answer_with(struct call *call, struct str result, struct parcel *lender,
                      const struct digest *digest)
{
    AUTO_OUTGOING struct outgoing out = outgoing_from(lender);
    message_begin_result(&out.writer, call->request.message.id);
    write_raw(&out.writer, result);
    WRITE(&out.writer, "}");
    call_answer(call, &(struct answer){&out, HTTP_OK, "ok", result, digest});
}

bool call_send(struct call *call, const struct outgoing *message)
{
    return call->post && post_send(call->post, message);
}

void call_orphan(struct call *call)
{
    TAILQ_REMOVE(&call->post->calls, call, post_entry);
    call->post = NULL;
    /* A handshake client cancels by notification, so what a server has begun is left to finish. */
    if (call->request.revision == STATELESS || call->stage != STAGE_RUNNING)
        call_cancel(call, "The client disconnected");
}

void calls_wake(struct principal *principal)
{
    TAILQ_FOREACH_SAFE (call, &principal->calls, entry)
        if (call->stage == STAGE_JUDGING || call->stage == STAGE_ACTING)
            go_on(-1, 0, call);
}

void calls_review(struct principal *principal)
{
    TAILQ_FOREACH_SAFE (call, &principal->calls, entry)
        if (call->stage != STAGE_SEALING)
            judge_again(call);
}

void calls_stop(struct principal *principal)
{
    TAILQ_FOREACH_SAFE (call, &principal->calls, entry) {
        if (call->stage == STAGE_SEALING)
            seal(call);
        else if (call->audience)
            audience_end_listen(call);
        else
            call_fail(call, "cancelled", FAULT_OVERLOADED, "The gateway is stopping");
    }
}
