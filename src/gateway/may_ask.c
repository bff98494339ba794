#include "gateway/may_ask.h"

#include "base/text.h"
#include "gateway/roots.h"

static struct audit_request record_of(const struct link *link, const struct input *input,
                                      struct digest *digest)
{
    const struct principal *principal = link->principal;
    *digest = digest_of(input->params);
    return (struct audit_request){
        .user = str_from(principal->user),
        .client = str_from(principal->client),
        .server = str_from(link->name),
        .method = str_from(input->method),
        .arguments = utf8_head(input->params, policy_of(principal->gateway)->audit.argument_bytes),
        .argument_bytes = input->params.len,
        .argument_digest = input->params.data ? digest : NULL,
        .rule = STR("may_ask"),
    };
}

enum ask_verdict ask_refuse(struct link *link, const struct input *input, struct fault *fault,
                            const char *advice)
{
    struct fault cited = *fault; /* the client is given its own call's record instead */
    struct digest digest;
    struct audit_request record = record_of(link, input, &digest);
    record.advice = str_from(advice);
    recorder_refuse(link->principal->gateway->recorder,
                    &(struct caller){.principal = link->principal}, &record, &cited);
    return fault->code == FAULT_MISSING_CAPABILITY ? ASK_UNANSWERABLE : ASK_FORBIDDEN;
}

enum ask_verdict ask_judge(struct link *link, const struct input *input, unsigned abilities,
                           enum revision revision, struct fault *fault)
{
    struct principal *principal = link->principal;
    bool allowed = !(input->needs & ~link_may_ask(link)), answerable = !(input->needs & ~abilities);
    if (input->needs == ABLE_ROOTS && !(allowed && answerable))
        return ASK_ANSWER_HERE;
    if (!allowed) {
        fault_set(fault, FAULT_REFUSED, HTTP_OK, "The policy does not let server \"%s\" ask for %s",
                  link->name, input->method);
        return ask_refuse(link, input, fault,
                          input->needs & ABLE_SAMPLING ? "add sampling to the server's may_ask"
                                                       : "add elicitation to the server's may_ask");
    }
    if (!answerable) {
        fault_missing_abilities(fault, input->needs);
        return ask_refuse(link, input, fault, NULL);
    }
    if (revision < REVISION_2025_11_25 && input_has_multi_select(input)) {
        fault_set(fault, FAULT_MISSING_CAPABILITY, HTTP_BAD_REQUEST,
                  "The form has a multi-select field, and the client's revision, %s, has none",
                  revision_name(revision));
        return ask_refuse(link, input, fault, NULL);
    }
    struct digest digest;
    struct audit_request record = record_of(link, input, &digest);
    if (link->ask_count < MAX_ASKS && principal_has_room(principal, input->params.len) &&
        recorder_allow_now(principal->gateway->recorder, &principal->ledger, record))
        return ASK_RELAY;
    fault_set(fault, FAULT_OVERLOADED, HTTP_OK,
              "Server \"%s\" asks too much at once, or the audit trail cannot be written",
              link->name);
    return ask_refuse(link, input, fault, NULL);
}

void ask_write_result(struct writer *writer, const struct link *link, unsigned needs,
                      struct str result)
{
    const struct profile *profile = link_profile(link, !link->consented);
    if (needs != ABLE_ROOTS)
        write_raw(writer, result);
    else if (result.data && (link_may_ask(link) & ABLE_ROOTS))
        roots_write_common(writer, profile, result);
    else
        roots_write_grants(writer, profile);
}
