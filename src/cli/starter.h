/* Starts a gateway that outlives the command. The work is done by a small process of its own, so
 * the command can drop privilege and keep its loop running. */
#ifndef CLI_STARTER_H
#define CLI_STARTER_H

#include "config/config.h"

/* In the state folder. */
#define GATEWAY_LOG "gateway.log"

/* Returns EXIT_DONE once a gateway serves, or else has said why on stderr. Call it before dropping
 * privilege. The starter ends when `*starter_fd` is closed. */
int starter_open(const struct config_origin *origin, int state_fd, int *starter_fd);

/* Has a gateway started if none runs, and returns at once. */
void starter_ask(int starter_fd);

#endif
