/* Rules by the names that they match. Patterns are filed under the text before their first star,
 * so a search meets only those that begin as the name does. A zeroed index is empty. */
#ifndef POLICY_INDEX_H
#define POLICY_INDEX_H

#include "policy/glob.h"
#include "policy/rule.h"

struct rule_index {
    struct map by_prefix;
    uint64_t prefix_lengths[MAX_PATTERN / 64 + 1]; /* a bit for each one in use */
};

/* Copies the pattern, and borrows the rule. */
void index_add(struct rule_index *index, struct str pattern, const struct rule *rule);

/* Visits a rule once for each of its patterns that matches. */
void index_search(const struct rule_index *index, struct str name,
                  void (*visit)(const struct rule *rule, void *context), void *context);

void index_free(struct rule_index *index);

#endif
