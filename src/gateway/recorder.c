#include "gateway/recorder.h"

#include "auth/token_text.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "gateway/call.h"

#include <stdio.h>

#define RETRY_EVERY (250 * MILLISECOND)
#define COUNT_EVERY (500 * MILLISECOND)
#define FLOOD_RECORD_LASTS MINUTE
#define CITATION_ROOM 64

static const struct budget_terms audited_bytes = {.burst = 256 * MIB, .per_second = 64 * MIB};
static const struct budget_terms own_refusals = {.burst = 1000, .per_second = 20};
static const struct budget_terms strangers_refusals = {.burst = 200, .per_second = 1};

struct recorder {
    struct gateway *gateway;
    struct audit *audit;
    struct call_queue admitted, written, syncing;
    struct event *flush_timer, *count_timer, *sync_event;
    struct ledger strangers;
    TAILQ_HEAD(, ledger) counting;
    bool failing;
    struct error problem;
};

static bool flush(struct recorder *recorder)
{
    bool written = audit_flush(recorder->audit, &recorder->problem);
    if (!written && !recorder->failing)
        log_line("refusing all requests, because the audit cannot be written: %s",
                 recorder->problem.message);
    if (written && recorder->failing)
        log_line("the audit is being written again");
    recorder->failing = !written;
    if (!written && audit_has_staged(recorder->audit))
        timer_start(recorder->flush_timer, RETRY_EVERY);
    return written;
}

static int64_t stage_request(struct recorder *recorder, struct audit_request record)
{
    struct str *texts[] = {&record.server,    &record.method, &record.tool,
                           &record.arguments, &record.reason, &record.advice};
    struct buffer masked[ARRAY_LEN(texts)] = {0};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        *texts[i] = token_mask(*texts[i], &masked[i]);
    int64_t id = audit_add_request(recorder->audit, &record);
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        free(masked[i].data);
    return id;
}

void recorder_add_outcome(struct recorder *recorder, struct audit_outcome outcome)
{
    AUTO_BUFFER struct buffer result = {0};
    AUTO_BUFFER struct buffer detail = {0};
    outcome.result = token_mask(outcome.result, &result);
    outcome.detail = token_mask(outcome.detail, &detail);
    audit_add_outcome(recorder->audit, &outcome);
    recorder_flush_soon(recorder);
}

static void enqueue(struct call_queue *queue, struct call *call)
{
    call->queue = queue;
    TAILQ_INSERT_TAIL(queue, call, queue_entry);
}

void recorder_withdraw(struct call *call)
{
    struct call_queue *queue = TAKE(call->queue);
    if (queue)
        TAILQ_REMOVE(queue, call, queue_entry);
}

static struct call *dequeue(struct call_queue *queue)
{
    struct call *call = TAILQ_FIRST(queue);
    if (call)
        recorder_withdraw(call);
    return call;
}

/* Requests are staged and flushed here in one go, so that no other flush can drop one unseen. */
static void flush_turn(ON_EVENT(context))
{
    struct recorder *recorder = context;
    for (struct call *call; (call = dequeue(&recorder->admitted));) {
        struct audit_request record = call_record(call);
        record.allowed = true;
        call->record_id = stage_request(recorder, record);
        enqueue(&recorder->written, call);
    }
    if (!audit_has_staged(recorder->audit))
        return;

    bool written = flush(recorder);
    bool must_sync = written && policy_of(recorder->gateway)->audit.sync_every_call;
    if (must_sync && !TAILQ_EMPTY(&recorder->written))
        audit_request_sync(recorder->audit);
    for (struct call *call; (call = dequeue(&recorder->written));) {
        if (must_sync) {
            enqueue(&recorder->syncing, call);
        } else if (written) {
            call_recorded(call);
        } else {
            call->record_id = 0;
            call_unrecorded(call);
        }
    }
}

static void release_synced(ON_EVENT(context))
{
    struct recorder *recorder = context;
    int64_t safe_id = 0;
    struct error err;
    bool synced = audit_synced(recorder->audit, &safe_id, &err);
    if (!synced)
        log_line("cannot sync the audit: %s", err.message);
    for (struct call *call;
         (call = TAILQ_FIRST(&recorder->syncing)) && (!synced || call->record_id <= safe_id);) {
        recorder_withdraw(call);
        (synced ? call_recorded : call_unrecorded)(call);
    }
}

void recorder_admit(struct recorder *recorder, struct call *call)
{
    enqueue(&recorder->admitted, call);
    run_soon(recorder->flush_timer);
}

bool recorder_flush(struct recorder *recorder, struct error *err)
{
    return flush(recorder) || error_set(err, "%s", recorder->problem.message);
}

void recorder_flush_soon(struct recorder *recorder)
{
    run_soon(recorder->flush_timer);
}

void record_caller(struct audit_request *record, const struct caller *caller)
{
    record->user = str_from(caller->principal->user);
    record->client = str_from(caller->principal->client);
    record->token_id = str_from(caller->token_id);
    if (caller->server[0])
        record->server = str_from(caller->server);
}

void fault_cite(struct fault *fault, int64_t record_id)
{
    size_t used = utf8_head(str_from(fault->message), sizeof fault->message - CITATION_ROOM).len;
    if (record_id)
        snprintf(fault->message + used, CITATION_ROOM, " (audit record %lld)",
                 (long long)record_id);
    else
        snprintf(fault->message + used, CITATION_ROOM, " (not recorded)");
}

void recorder_settle(struct recorder *recorder, struct ledger *ledger)
{
    if (ledger->repeats == 0)
        return;
    audit_add_repeats(recorder->audit, ledger->flood_id, take_as(ledger->repeats, 0));
    TAILQ_REMOVE(&recorder->counting, ledger, entry);
    recorder_flush_soon(recorder);
}

static void settle_all(ON_EVENT(context))
{
    struct recorder *recorder = context;
    TAILQ_FOREACH_SAFE (ledger, &recorder->counting, entry)
        recorder_settle(recorder, ledger);
}

static int64_t write_now(struct recorder *recorder, const struct audit_request *record)
{
    int64_t id = stage_request(recorder, *record);
    return flush(recorder) ? id : 0;
}

bool recorder_allow_now(struct recorder *recorder, struct ledger *ledger,
                        struct audit_request record)
{
    record.allowed = true;
    bool affordable = ledger_charge(ledger, record.arguments.len + KIB, clock_steady());
    int64_t id = affordable ? write_now(recorder, &record) : 0;
    if (id)
        recorder_add_outcome(recorder, (struct audit_outcome){.request_id = id, .outcome = "ok"});
    return id != 0;
}

static int64_t count_refusal(struct recorder *recorder, struct ledger *ledger,
                             struct audit_request *record, int64_t now)
{
    if (!ledger->flood_id || now - ledger->flood_start > FLOOD_RECORD_LASTS) {
        recorder_settle(recorder, ledger);
        AUTO_FREE char *reason = format_text("%.*s; later refusals of any kind are counted here, "
                                             "since they come too fast to record singly",
                                             STR_ARG(record->reason));
        record->reason = str_from(reason);
        ledger->flood_id = write_now(recorder, record);
        ledger->flood_start = now;
    } else if (ledger->repeats++ == 0) {
        TAILQ_INSERT_TAIL(&recorder->counting, ledger, entry);
        if (!evtimer_pending(recorder->count_timer, NULL))
            timer_start(recorder->count_timer, COUNT_EVERY);
    }
    return ledger->flood_id;
}

void recorder_refuse(struct recorder *recorder, const struct caller *caller,
                     struct audit_request *record, struct fault *fault)
{
    struct ledger *ledger = caller ? &caller->principal->ledger : &recorder->strangers;
    int64_t now = clock_steady();
    if (!record->reason.data)
        record->reason = str_from(fault->message);
    bool singly =
        budget_spend(&ledger->refusals, caller ? own_refusals : strangers_refusals, 1, now);
    fault_cite(fault,
               singly ? write_now(recorder, record) : count_refusal(recorder, ledger, record, now));
}

bool ledger_charge(struct ledger *ledger, size_t bytes, int64_t now)
{
    return budget_spend(&ledger->bytes, audited_bytes, (int64_t)bytes, now);
}

const char *recorder_problem(const struct recorder *recorder)
{
    return recorder->failing ? recorder->problem.message : NULL;
}

struct recorder *recorder_new(struct gateway *gateway)
{
    struct recorder *recorder = NEW(struct recorder);
    recorder->gateway = gateway;
    recorder->audit = gateway->admin.audit;
    TAILQ_INIT(&recorder->admitted);
    TAILQ_INIT(&recorder->written);
    TAILQ_INIT(&recorder->syncing);
    TAILQ_INIT(&recorder->counting);
    recorder->flush_timer = evtimer_new(gateway->loop, flush_turn, recorder);
    recorder->count_timer = evtimer_new(gateway->loop, settle_all, recorder);
    recorder->sync_event = event_new(gateway->loop, audit_sync_fd(recorder->audit),
                                     EV_READ | EV_PERSIST, release_synced, recorder);
    event_add(recorder->sync_event, NULL);
    return recorder;
}

void recorder_free(struct recorder **slot)
{
    AUTO_FREE struct recorder *recorder = TAKE(*slot);
    if (!recorder)
        return;
    settle_all(-1, 0, recorder);
    event_free(recorder->flush_timer);
    event_free(recorder->count_timer);
    event_free(recorder->sync_event);
}
