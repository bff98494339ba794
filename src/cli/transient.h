/* A gateway that lasts for one command. */
#ifndef CLI_TRANSIENT_H
#define CLI_TRANSIENT_H

#include "base/error.h"
#include "config/config.h"

#include <sys/types.h>

/* Waits until no other command runs one, since it could end at any moment. None starts until
 * `*turn_fd` is closed. */
MUST_CHECK bool transient_await_turn(int state_fd, int *turn_fd, struct error *err);

/* A zeroed one is not running. */
struct transient {
    pid_t pid;
    int lifeline;
};

/* Returns once requests are served. Call it with the turn, before dropping privilege. */
MUST_CHECK bool transient_start(struct transient *transient, const struct config_origin *origin,
                                struct error *err);
void transient_stop(struct transient *transient);

#endif
