/* What an engine enforces on this host, for `doctor` and `init`. */
#ifndef CLI_EXAMINATION_H
#define CLI_EXAMINATION_H

#include "policy/policy.h"

#include <jansson.h>
#include <stdio.h>

/* Strongest first, and then NULL. */
extern const char *const examined_engines[];

/* Really starts the engine. `policy` may be NULL. The caller owns
 * {name, passed, problem?, fix?, programs: [{path, version, digest}],
 *  checks: [{name, claim, enforced, fix?}], advisories: [{id, summary, fix}]}. */
json_t *examine_engine(const char *engine, const struct policy *policy);

static inline bool is_set(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

/* Prints the finding's "problem" and "fix", where it has them. */
void print_remedy(FILE *stream, const json_t *finding);

#endif
