/* An allowance that refills with time. */
#ifndef GATEWAY_BUDGET_H
#define GATEWAY_BUDGET_H

#include "base/clock.h"

#include <stdbool.h>

struct budget_terms {
    int64_t burst, per_second;
};

/* A zeroed budget is full. */
struct budget {
    int64_t full_at; /* in nanoseconds of the steady clock */
};

/* Spends `amount` if anything is left, which may overdraw it once. */
static inline bool budget_spend(struct budget *budget, struct budget_terms terms, int64_t amount,
                                int64_t now)
{
    const int64_t nanoseconds = 1000;
    double unit = (double)(SECOND * nanoseconds) / (double)terms.per_second;
    int64_t debt = budget->full_at > now * nanoseconds ? budget->full_at - now * nanoseconds : 0;
    if ((double)debt >= (double)terms.burst * unit)
        return false;
    budget->full_at = now * nanoseconds + debt + (int64_t)((double)amount * unit);
    return true;
}

#endif
