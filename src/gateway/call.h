/* One request, from its arrival to its outcome's record. Whatever answers or refuses a call also
 * frees it. */
#ifndef GATEWAY_CALL_H
#define GATEWAY_CALL_H

#include "gateway/link.h"
#include "gateway/post.h"
#include "gateway/session.h"

TAILQ_HEAD(call_queue, call);

enum stage {
    STAGE_DIGESTING, /* its arguments */
    STAGE_JUDGING,   /* perhaps waiting for consent or for definitions */
    STAGE_RECORDING,
    STAGE_ACTING,  /* recorded, and perhaps waiting for definitions */
    STAGE_RUNNING, /* at a server, or listening */
    STAGE_SEALING, /* answered; its result is being digested */
};

struct call {
    struct caller caller;
    struct post *post;       /* NULL once the client has gone or has its answer */
    struct session *session; /* NULL for a stateless request */
    struct parcel *parcel;   /* that the request lies in */
    struct request request;
    enum stage stage;
    int64_t arrived;

    struct link *link; /* where the request names an item */
    struct str asked_server,
        name;       /* the server, even if there is no link, and its own name for it */
    bool qualified; /* by the server's name, as names at /mcp are */
    struct buffer name_storage;
    const char *rule;
    struct deliberation *deliberation;
    bool decided; /* once, under the policy in force */

    struct digest argument_digest;
    int64_t record_id, sandbox_id;
    struct link *lease; /* if it has one to itself */
    struct relay *relay;
    struct audience *audience;

    struct hasher hasher;
    struct str undigested;
    struct audit_outcome outcome;
    struct parcel *result_parcel;

    struct event timer;
    struct call_queue *queue; /* of the recorder's */
    TAILQ_ENTRY(call) entry, post_entry, queue_entry;
};

static inline struct gateway *gateway_of(const struct call *call)
{
    return call->caller.principal->gateway;
}

/* The call retains `parcel`. The caller fills in the request, and starts or refuses the call. */
struct call *call_new(struct post *post, struct parcel *parcel);
void call_start(struct call *call);

/* Returns true if the call may wait until `limit` after its arrival; its stage is then taken up
 * again when the principal wakes, or the time is over. */
MUST_CHECK bool call_wait(struct call *call, int64_t limit);

/* Puts a judged call on the record. One of the next two follows. */
void call_admit(struct call *call);
void call_recorded(struct call *call);
void call_unrecorded(struct call *call);

struct audit_request call_record(const struct call *call);

struct refusal {
    struct fault fault;
    bool for_model;    /* a tool call gets it as a result with isError */
    struct str cause;  /* for the audit, where the agent is told less */
    struct str advice; /* for the admin */
};

/* Before a call is recorded, this records its refusal; afterwards, its `outcome`. Returns false. */
bool call_refuse(struct call *call, struct refusal *refusal, const char *outcome);

/* The same in one line, as a protocol error. */
bool call_fail(struct call *call, const char *outcome, enum fault_code code, const char *format,
               ...) PRINTF_LIKE(4);

/* Ends a call that nobody waits for any more. */
void call_cancel(struct call *call, const char *reason);

struct answer {
    const struct outgoing *message;
    unsigned status;
    const char *outcome;
    struct str result; /* to digest, or absent; in the message's lender if that is not NULL */
    const struct digest *digest; /* if it is known */
};

void call_answer(struct call *call, const struct answer *answer);

/* Gives the client its last message, and leaves the call running. */
void call_detach(struct call *call, unsigned status, const struct outgoing *message);

/* Answers with a result that the gateway made. `lender` and `digest` may be NULL. */
void call_answer_with(struct call *call, struct str result, struct parcel *lender,
                      const struct digest *digest);

/* Sends a message ahead of the answer. Returns false if it cannot be delivered. */
bool call_send(struct call *call, const struct outgoing *message);

/* The client has gone. */
void call_orphan(struct call *call);

void calls_wake(struct principal *principal);
void calls_review(struct principal *principal);
void calls_stop(struct principal *principal);

#endif
