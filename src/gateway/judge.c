/* Each check returns true to go on. False means that it has refused the call or left it waiting; a
 * waiting call later starts again from the top, so no verdict outlives the policy that gave it. */
#include "gateway/judge.h"

#include "base/text.h"
#include "gateway/completion.h"
#include "gateway/deliberation.h"
#include "gateway/lease.h"
#include "gateway/relay.h"
#include "gateway/route.h"

/* Below the minute after which most clients give up. */
#define CONSENT_PATIENCE (50 * SECOND)

enum { ECHOED_BYTES = 200, RECORD_OVERHEAD = 256 };

static struct question question_of(const struct call *call)
{
    const struct request *request = &call->request;
    return (struct question){
        .subject = subject_of(request->list),
        .name = call->name.data ? call->name : request->name,
        .listing = request->method->action == ACTION_COMPLETE,
        .arguments = request->arguments,
    };
}

/* What the caller may not use looks just like what does not exist. */
static bool refuse_as_unknown(struct call *call, struct str cause, struct str advice)
{
    const struct request *request = &call->request;
    bool old_code = request->list == LIST_RESOURCES && request->revision != STATELESS;
    struct refusal refusal = {.cause = cause, .advice = advice};
    fault_set(&refusal.fault, old_code ? FAULT_UNKNOWN_RESOURCE : FAULT_INVALID_PARAMS, HTTP_OK,
              "Unknown %s: %.*s", list_kinds[request->list].noun,
              STR_ARG(utf8_head(request->name, ECHOED_BYTES)));
    return call_refuse(call, &refusal, "cancelled");
}

static bool refuse_by_policy(struct call *call, const struct verdict *verdict)
{
    struct question question = question_of(call);
    const struct link *link = call->link;
    const struct policy_server *server =
        link ? link->server : policy_find_server(policy_of(gateway_of(call)), call->asked_server);
    AUTO_BUFFER struct buffer advice = {0};
    if (server)
        policy_advise(link ? link->access : NULL, call->caller.principal->client, server->name,
                      &question, &advice);
    struct refusal refusal = {.for_model = verdict->ruling == RULING_REFUSED,
                              .advice = server ? buffer_str(&advice) : NO_STR};
    if (verdict->ruling == RULING_HIDDEN)
        return refuse_as_unknown(
            call, server ? str_from(verdict->reason) : STR("it names no server of the policy"),
            refusal.advice);
    fault_set(&refusal.fault, refusal.for_model ? FAULT_REFUSED : FAULT_INVALID_PARAMS, HTTP_OK,
              "Refused by policy: %s", verdict->reason);
    return call_refuse(call, &refusal, "cancelled");
}

static bool decide(struct call *call, struct verdict *verdict)
{
    struct question question = question_of(call);
    /* A call that is running cannot wait for its verdict, but only an admin's change asks for one.
     */
    bool may_wait = call->link && call->stage == STAGE_JUDGING;
    if (question.arguments.len < LARGE_ARGUMENTS || !may_wait)
        policy_decide(call->link ? call->link->access : NULL, &question, verdict);
    else if (!deliberate(call, &question, verdict))
        return false;
    call->rule = verdict->rule;
    if (call->link && verdict->ruling == RULING_ALLOWED)
        return true;
    refuse_by_policy(call, verdict);
    return false;
}

static bool refuse_without_consent(struct call *call, const char *state)
{
    struct refusal refusal = {.for_model = true};
    fault_set(&refusal.fault, FAULT_REFUSED, HTTP_OK,
              "A person's consent for this client to use server \"%s\" %s. Tell the user, and try "
              "again once it has been given.",
              call->link->name, state);
    AUTO_FREE char *advice = link_consent_command(call->link);
    refusal.advice = str_from(advice);
    return call_refuse(call, &refusal, "cancelled");
}

static bool await_consent(struct call *call)
{
    if (call->link->consented) {
        lease_for_call(call);
        return true;
    }
    link_await_consent(call->link);
    return !call_wait(call, CONSENT_PATIENCE) && refuse_without_consent(call, "is awaited");
}

static bool check_mirrors(struct call *call, const struct definition *tool)
{
    for (size_t i = 0; call->post && i < tool->mirrors.count; i++) {
        const struct mirror *mirror = &tool->mirrors.items[i];
        struct str header;
        if (exchange_header(call->post->exchange, mirror->header, &header) &&
            ((!header.data && call->session) ||
             mirror_agrees(mirror, call->request.arguments, header)))
            continue;
        struct refusal refusal = {0};
        fault_set(&refusal.fault, FAULT_HEADER_MISMATCH, HTTP_BAD_REQUEST,
                  "The %s header does not match the arguments", mirror->header);
        return call_refuse(call, &refusal, "failed");
    }
    return true;
}

/* Only a listed name is forwarded. A server that ignores case would otherwise take "Delete" for the
 * "delete" that a rule denies. */
static bool check_definition(struct call *call)
{
    enum list list = call->request.list;
    if (list >= LIST_RESOURCES)
        return true;
    const struct definition *definition;
    if (!await_definition(call, &call->link->catalogue.sections[list].shelf.by_name, call->name,
                          &definition))
        return false;
    if (!definition)
        return refuse_as_unknown(call, STR("the server does not list it"), NO_STR);
    return check_mirrors(call, definition);
}

static bool check_rates(struct call *call, const struct verdict *verdict)
{
    int64_t wait = 0;
    if (verdict->rate_count == 0)
        return true;
    const struct rate *spent =
        rate_meter_take(&call->caller.principal->rates, verdict, clock_steady(), &wait);
    if (!spent)
        return true;
    call->rule = spent->rule;
    struct refusal refusal = {.for_model = true, .advice = STR("raise this rule's rate")};
    fault_set(&refusal.fault, FAULT_REFUSED, HTTP_OK,
              "Refused by policy: the rate limit of %s is reached. Try again in %lld s.",
              spent->text, (long long)((wait + SECOND - 1) / SECOND));
    return call_refuse(call, &refusal, "cancelled");
}

static bool check_audit_budget(struct call *call)
{
    size_t bytes = call_record(call).arguments.len + call->request.name.len + RECORD_OVERHEAD;
    return ledger_charge(&call->caller.principal->ledger, bytes, clock_steady()) ||
           call_fail(call, "failed", FAULT_OVERLOADED,
                     "This client fills the audit trail too fast; try again in a moment");
}

static bool may_use_item(struct call *call)
{
    struct verdict verdict;
    if (!route(call))
        return false;
    /* A client can wake its calls at will, so large arguments are read again only when the wait is
     * over. */
    bool waited = call->decided && call->link;
    if (!waited && !decide(call, &verdict))
        return false;
    call->decided = true;
    return await_consent(call) && check_definition(call) && (!waited || decide(call, &verdict)) &&
           check_rates(call, &verdict);
}

/* Giving up a subscription needs no permission. */
static bool uses_item(const struct request *request)
{
    return request->list != LIST_COUNT && request->method->action != ACTION_UNSUBSCRIBE;
}

void judge(struct call *call)
{
    if ((!uses_item(&call->request) || may_use_item(call)) && check_audit_budget(call))
        call_admit(call);
}

bool judge_reply(struct call *call, const struct message *reply)
{
    if (call->request.list == LIST_TEMPLATES)
        return completion_check(call, reply);
    if (call->request.list != LIST_RESOURCES)
        return true;
    struct span_cursor contents = span_elements(message_field(reply, "contents"));
    for (struct str content; span_next_element(&contents, &content);) {
        AUTO_BUFFER struct buffer scratch = {0};
        struct str uri = span_text(span_get(content, "uri"), &scratch);
        if (uri.len > 0 && !is_listable(call->link->access, LIST_RESOURCES, uri))
            return call_fail(call, "failed", FAULT_REFUSED,
                             "Refused by policy: the answer holds a resource that is not allowed");
    }
    return true;
}

/* Between its rounds a call is at no instance, so the end of one would not stop it. */
static bool runs_where_it_should(const struct call *call)
{
    return call->relay->link == call->link &&
           (!link_only_lists(call->link) || call->request.method->action == ACTION_SUBSCRIBE);
}

void judge_again(struct call *call)
{
    /* These may belong to the policy before. */
    call->rule = NULL;
    call->decided = false;
    lease_review_call(call);

    struct verdict verdict;
    if (!caller_is_valid(&call->caller)) {
        call_fail(call, "cancelled", FAULT_REFUSED,
                  "The token has expired, or its access has been revoked");
    } else if (call->stage > STAGE_JUDGING && uses_item(&call->request) && decide(call, &verdict)) {
        if (!call->link->consented)
            refuse_without_consent(call, "has been withdrawn");
        else if (call->relay && !runs_where_it_should(call))
            call_fail(call, "failed", FAULT_SERVER_FAILED,
                      "The policy has changed the sandbox of server \"%s\"", call->link->name);
        else if (call->relay)
            relay_limit_time(call->relay);
        else if (call->link != call->lease)
            lease_for_call(call);
    }
}
