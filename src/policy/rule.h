/* One allowing or denying rule, as config/ builds it. Lists are sorted, so that the order in which
 * things were written leaves no trace. */
#ifndef POLICY_RULE_H
#define POLICY_RULE_H

#include "base/json_span.h"
#include "policy/decide.h"

#define SUBJECT_COUNT (SUBJECT_RESOURCE + 1)

enum test {
    TEST_EQUALS,
    TEST_ONE_OF,
    TEST_GLOB,
    TEST_REGEX,
    TEST_UNDER,
    TEST_HOST,
    TEST_MIN,
    TEST_MAX,
    TEST_MAX_LENGTH,
    TEST_COUNT,
};

struct operand {
    enum span_type type;
    struct str text;    /* a string's normalised text, or any other value's JSON */
    struct str written; /* before normalising */
    const struct regex *regex;
};

/* A test holds if it does for any of its operands. With none, it was not asked for. */
struct operand_list {
    struct operand *items;
    size_t count;
};

/* All that a rule asks of one argument. */
struct condition {
    const char *argument; /* a dotted name, or "*" */
    bool denies;
    struct operand_list tests[TEST_COUNT];
};

static inline bool condition_is_sweeping(const struct condition *condition)
{
    return strcmp(condition->argument, "*") == 0;
}

struct rule {
    const char *label;                  /* "files:read (line 12)" */
    size_t order;                       /* of several that match, the lowest is named */
    const struct policy_server *server; /* NULL in a denying rule for every server */
    bool denies;
    struct text_list patterns[SUBJECT_COUNT];
    struct condition *conditions;
    size_t condition_count;
    struct rate rate; /* its count is 0 if there is none */
    struct grants grants;
};

/* "tool", "prompt" or "resource". */
const char *subject_name(enum subject subject);

/* These append plain words. Different meanings never get the same words. */
void test_describe(const struct condition *condition, enum test test, struct buffer *out);
void rule_describe_conditions(const struct rule *rule, struct buffer *out);
void rule_describe_rate(const struct rule *rule, struct buffer *out);

#endif
