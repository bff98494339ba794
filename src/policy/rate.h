/* One principal's use of rate-limited rules, over exact sliding windows. The caller gives the time.
 */
#ifndef POLICY_RATE_H
#define POLICY_RATE_H

#include "base/map.h"
#include "policy/decide.h"

/* A zeroed meter is ready. It borrows nothing from a policy, so it outlasts reloads. */
struct rate_meter {
    struct map windows;
};

/* Counts one call against all of the verdict's rates and returns NULL; or counts none, and returns
 * a rate that is spent and how long it stays so. */
const struct rate *rate_meter_take(struct rate_meter *meter, const struct verdict *verdict,
                                   int64_t now, int64_t *wait);
void rate_meter_free(struct rate_meter *meter);

#endif
