#include "policy/rule.h"

const char *subject_name(enum subject subject)
{
    static const char *const names[] = {"tool", "prompt", "resource"};
    return names[subject];
}

void test_describe(const struct condition *condition, enum test test, struct buffer *out)
{
    static const char *const phrases[TEST_COUNT] = {
        [TEST_EQUALS] = "is",
        [TEST_ONE_OF] = "is one of",
        [TEST_GLOB] = "matches",
        [TEST_REGEX] = "matches the regex",
        [TEST_UNDER] = "is an absolute path under",
        [TEST_HOST] = "is a plain URL on the host",
        [TEST_MIN] = "is at least",
        [TEST_MAX] = "is at most",
        [TEST_MAX_LENGTH] = "has a length of at most",
    };
    if (condition_is_sweeping(condition))
        buffer_add(out, condition->denies ? STR("any string") : STR("every string"));
    else
        span_quote(out, str_from(condition->argument));
    buffer_printf(out, " %s ", phrases[test]);
    for (size_t i = 0; i < condition->tests[test].count; i++) {
        const struct operand *operand = &condition->tests[test].items[i];
        buffer_add(out, i > 0 ? STR(" or ") : STR(""));
        if (operand->type == SPAN_STRING)
            span_quote(out, test == TEST_GLOB ? operand->written : operand->text);
        else
            buffer_add(out, operand->text);
    }
}

void rule_describe_conditions(const struct rule *rule, struct buffer *out)
{
    struct str joint = STR(" where ");
    for (size_t i = 0; i < rule->condition_count; i++)
        for (enum test test = 0; test < TEST_COUNT; test++) {
            if (rule->conditions[i].tests[test].count == 0)
                continue;
            buffer_add(out, joint);
            test_describe(&rule->conditions[i], test, out);
            joint = STR(" and ");
        }
}

void rule_describe_rate(const struct rule *rule, struct buffer *out)
{
    buffer_printf(out, "at most %s for", rule->rate.text);
    const char *joint = "";
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++)
        for (size_t i = 0; i < rule->patterns[subject].count; i++) {
            buffer_printf(out, "%s %s ", joint, subject_name(subject));
            span_quote(out, str_from(rule->patterns[subject].items[i]));
            joint = ",";
        }
    rule_describe_conditions(rule, out);
}
