/* Answers to roots/list. They never name more than the sandbox holds. */
#ifndef GATEWAY_ROOTS_H
#define GATEWAY_ROOTS_H

#include "mcp/writer.h"
#include "policy/access.h"

/* Writes a result that lists the granted paths among the server's arguments; or if there are none,
 * its grants, less the read grants that hold its code. */
void roots_write_grants(struct writer *writer, const struct profile *profile);

/* Writes a result with what a client's `result` and the grants have in common. */
void roots_write_common(struct writer *writer, const struct profile *profile, struct str result);

#endif
