/* Says early which servers will not start, for a limit that this host cannot enforce. */
#ifndef LAUNCHER_LIMITS_H
#define LAUNCHER_LIMITS_H

#include "policy/policy.h"
#include "sandbox/limits.h"

struct limits limits_of(struct policy_limits stated);

/* Both write to the log. The first is for the launcher, and the second for any other process. */
void launcher_warn_of_limits(const struct policy *policy);
void launcher_foresee_limits(const struct policy *policy);

#endif
