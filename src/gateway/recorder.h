/* No record, no call. The calls of one turn of the loop are recorded with one write, and only then
 * go ahead. */
#ifndef GATEWAY_RECORDER_H
#define GATEWAY_RECORDER_H

#include "gateway/budget.h"
#include "gateway/context.h"
#include "mcp/fault.h"

struct call;
struct caller;

/* What one principal, or all strangers together, have put in the audit lately. */
struct ledger {
    struct budget bytes, refusals;
    struct budget opens_in_calls, other_opens, other_deeds;
    int64_t flood_id, flood_start; /* the record that further refusals are counted on */
    uint64_t repeats;
    TAILQ_ENTRY(ledger) entry;
};

struct recorder *recorder_new(struct gateway *gateway);
void recorder_free(struct recorder **slot);

/* Leads to call_recorded or call_unrecorded, unless the call is withdrawn first. */
void recorder_admit(struct recorder *recorder, struct call *call);
void recorder_withdraw(struct call *call);

/* Fills in who sent a request. */
void record_caller(struct audit_request *record, const struct caller *caller);

/* Records a refusal now, and adds the record's number to the fault's message. Past a budget,
 * refusals are only counted. `caller` is NULL for a stranger. */
void recorder_refuse(struct recorder *recorder, const struct caller *caller,
                     struct audit_request *record, struct fault *fault);

/* Records, with its outcome, a request that a server makes and that is passed on at once. */
MUST_CHECK bool recorder_allow_now(struct recorder *recorder, struct ledger *ledger,
                                   struct audit_request record);

/* Adds the number of a record to a fault's message. */
void fault_cite(struct fault *fault, int64_t record_id);

/* Charges for recorded bytes. Returns false, and charges nothing, if the budget is spent. */
bool ledger_charge(struct ledger *ledger, size_t bytes, int64_t now);

void recorder_add_outcome(struct recorder *recorder, struct audit_outcome outcome);

/* Has other events that were staged written at the end of this turn. */
void recorder_flush_soon(struct recorder *recorder);

/* Writes them now. */
MUST_CHECK bool recorder_flush(struct recorder *recorder, struct error *err);

/* Stages the count of a ledger's refusals. */
void recorder_settle(struct recorder *recorder, struct ledger *ledger);

/* Why the audit cannot be written, or NULL. */
const char *recorder_problem(const struct recorder *recorder);

#endif
