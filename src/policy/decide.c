#include "policy/decide.h"

#include "base/text.h"
#include "policy/access_private.h"
#include "policy/arguments.h"
#include "policy/url.h"

enum { MAX_NAME = 64 * 1024 };

/* What the rules that match a name have said so far. Of each kind, the earliest is kept. */
struct hearing {
    const struct question *question;
    struct verdict *verdict;
    struct arguments arguments;
    const struct rule *hiding, *denying, *allowing, *unmet;
    const struct condition *unmet_condition;
    enum test unmet_test;
    bool too_many_rates;
};

static bool keep_earlier(const struct rule **kept, const struct rule *rule)
{
    if (*kept && (*kept)->order <= rule->order)
        return false;
    *kept = rule;
    return true;
}

static void add_rate(struct hearing *hearing, const struct rate *rate)
{
    struct verdict *verdict = hearing->verdict;
    for (size_t i = 0; i < verdict->rate_count; i++)
        if (str_equal(digest_str(&verdict->rates[i]->key), digest_str(&rate->key)))
            return;
    if (verdict->rate_count == MAX_RATES)
        hearing->too_many_rates = true;
    else
        verdict->rates[verdict->rate_count++] = rate;
}

static void hear_allowing(const struct rule *rule, void *context)
{
    struct hearing *hearing = context;
    bool listing = hearing->question->listing;
    const struct condition *failed = listing ? NULL : arguments_fail(&hearing->arguments, rule);
    if (!failed) {
        keep_earlier(&hearing->allowing, rule);
        if (!listing && rule->rate.count > 0)
            add_rate(hearing, &rule->rate);
    } else if (keep_earlier(&hearing->unmet, rule)) {
        hearing->unmet_condition = failed;
        hearing->unmet_test = hearing->arguments.values.failed;
    }
}

static void hear_denying(const struct rule *rule, void *context)
{
    struct hearing *hearing = context;
    if (rule->condition_count == 0)
        keep_earlier(&hearing->hiding, rule);
    else if (!hearing->question->listing && !arguments_fail(&hearing->arguments, rule))
        keep_earlier(&hearing->denying, rule);
}

static void hear_denials_of_uri(const struct rule_index *deny, struct str flat,
                                struct hearing *hearing)
{
    index_search(deny, flat, hear_denying, hearing);
    index_search(deny, uri_bare(flat), hear_denying, hearing);
}

/* Whether every server reads the name as the rules do. `flat` is filled for a resource. */
static bool name_is_plain(const struct question *question, struct buffer *flat)
{
    struct str name = question->name;
    if (name.len == 0 || name.len > MAX_NAME || memchr(name.data, '\0', name.len))
        return false;
    return question->subject != SUBJECT_RESOURCE || uri_flatten(name, flat);
}

static void hear(const struct access *access, struct hearing *hearing)
{
    const struct question *question = hearing->question;
    AUTO_BUFFER struct buffer flat = {0};
    if (!access || !name_is_plain(question, &flat))
        return;
    index_search(&access->allow[question->subject], question->name, hear_allowing, hearing);
    if (!hearing->allowing && !hearing->unmet)
        return;
    const struct rule_index *deny = &access->deny[question->subject];
    if (question->subject != SUBJECT_RESOURCE) {
        index_search(deny, question->name, hear_denying, hearing);
        return;
    }
    hear_denials_of_uri(deny, buffer_str(&flat), hearing);
    if (uri_flatten_hostless(question->name, &flat))
        hear_denials_of_uri(deny, buffer_str(&flat), hearing);
}

static void explain_unmet(const struct hearing *hearing, struct buffer *reason)
{
    const struct condition *condition = hearing->unmet_condition;
    enum test test = hearing->unmet_test;
    while (condition->tests[test].count == 0) /* an absent value fails before any test */
        test++;
    buffer_add(reason, STR("the policy allows this only where "));
    test_describe(condition, test, reason);
}

/* Writes a reason unless it allows. */
static enum ruling rule_on(const struct hearing *hearing, struct buffer *reason)
{
    if (hearing->hiding || (!hearing->allowing && !hearing->unmet)) {
        buffer_printf(reason, "%s this %s",
                      hearing->hiding ? "the policy denies" : "no rule allows",
                      subject_name(hearing->question->subject));
        return RULING_HIDDEN;
    }
    if (hearing->arguments.ambiguous) {
        buffer_printf(reason, "the arguments have a key that could be mistaken for \"%s\"",
                      hearing->arguments.ambiguous->argument);
        return RULING_AMBIGUOUS;
    }
    if (hearing->arguments.values.gave_up)
        buffer_add(reason, STR("an argument is too costly to check against the policy's regex"));
    else if (hearing->denying)
        buffer_add(reason, STR("the policy denies these arguments"));
    else if (!hearing->allowing)
        explain_unmet(hearing, reason);
    else if (hearing->too_many_rates)
        buffer_printf(reason, "more than %d rate limits apply to this call", MAX_RATES);
    return reason->len > 0 ? RULING_REFUSED : RULING_ALLOWED;
}

static const struct rule *deciding_rule(const struct hearing *hearing)
{
    if (hearing->hiding || hearing->denying)
        return hearing->hiding ? hearing->hiding : hearing->denying;
    return hearing->allowing ? hearing->allowing : hearing->unmet;
}

void policy_decide(const struct access *access, const struct question *question,
                   struct verdict *verdict)
{
    struct hearing hearing = {question, verdict, .arguments = {.object = question->arguments}};
    verdict->rate_count = 0;
    hear(access, &hearing);
    value_judge_free(&hearing.arguments.values);

    AUTO_BUFFER struct buffer reason = {0};
    verdict->ruling = rule_on(&hearing, &reason);
    struct str kept = utf8_head(buffer_str(&reason), sizeof verdict->reason - 1);
    *(char *)mempcpy(verdict->reason, kept.data, kept.len) = '\0';
    if (verdict->ruling != RULING_ALLOWED)
        verdict->rate_count = 0;

    const struct rule *deciding = deciding_rule(&hearing);
    verdict->rule = deciding ? deciding->label : NULL;
}

static void advise_new_rule(const char *client, const char *server, const struct question *question,
                            struct buffer *line)
{
    AUTO_BUFFER struct buffer flat = {0};
    /* A star would be pasted into the policy as a wildcard, at the word of an agent. */
    if (!name_is_plain(question, &flat) || question->name.len > MAX_PATTERN ||
        str_contains(question->name, STR("*"))) {
        buffer_add(line, STR("no rule can name this exactly"));
        return;
    }
    buffer_printf(line, "add to a scope of the client %s: {server: %s, %ss: [", client, server,
                  subject_name(question->subject));
    span_quote(line, question->name);
    buffer_add(line, STR("]}"));
}

void policy_advise(const struct access *access, const char *client, const char *server,
                   const struct question *question, struct buffer *out)
{
    struct verdict verdict = {0};
    struct hearing hearing = {question, &verdict, .arguments = {.object = question->arguments}};
    hear(access, &hearing);
    value_judge_free(&hearing.arguments.values);

    AUTO_BUFFER struct buffer line = {0};
    if (hearing.arguments.ambiguous && !hearing.hiding)
        buffer_add(&line, STR("the caller has to drop the lookalike key"));
    else if (hearing.arguments.values.gave_up && !hearing.hiding)
        buffer_add(&line, STR("simplify the regex that applies to this call"));
    else if (hearing.hiding || hearing.denying)
        buffer_printf(&line, "remove or narrow the rule %s", deciding_rule(&hearing)->label);
    else if (hearing.too_many_rates)
        buffer_printf(&line, "leave at most %d rules with a rate that match this call", MAX_RATES);
    else if (hearing.allowing)
        buffer_printf(&line, "the rule %s allows this", hearing.allowing->label);
    else if (hearing.unmet)
        buffer_printf(&line, "loosen the condition on \"%s\" in the rule %s",
                      hearing.unmet_condition->argument, hearing.unmet->label);
    else
        advise_new_rule(client, server, question, &line);
    text_add_visible(out, buffer_str(&line));
}
