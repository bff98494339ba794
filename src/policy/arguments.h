/* Finds the values that a rule's conditions name in a request's arguments, in place. */
#ifndef POLICY_ARGUMENTS_H
#define POLICY_ARGUMENTS_H

#include "policy/value.h"

/* Set `object` and zero the rest. Free `values` afterwards. */
struct arguments {
    struct str object;
    struct value_judge values;
    const struct condition *ambiguous; /* one whose key has a lookalike */

    /* Many rules read the same few members, and finding one means passing over the others. */
    struct member {
        struct str name, value;
    } found[8];
    size_t found_count;
};

/* The first of the rule's conditions that does not hold, or NULL if the rule matches. */
const struct condition *arguments_fail(struct arguments *arguments, const struct rule *rule);

#endif
