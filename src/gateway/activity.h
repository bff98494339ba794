/* Puts what one sandbox does on the record, under the call that is responsible. */
#ifndef GATEWAY_ACTIVITY_H
#define GATEWAY_ACTIVITY_H

#include "gateway/instance.h"

struct activity;

/* Takes over `reports`. The instance has its sandbox's record already. */
struct activity *activity_new(const struct instance *instance, int reports);

/* Records what is left. Like the two below, it accepts NULL. */
void activity_free(struct activity **slot);

/* Records all that has been reported. A report is sent before its deed is done, so doing this ahead
 * of every reply and request keeps each deed with its call. */
void activity_catch_up(struct activity *activity);

/* Notes which call is responsible from now on. `instance` is NULL once it has ended. */
void activity_follow(struct activity *activity, const struct instance *instance);

#endif
