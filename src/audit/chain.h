/* Appends events to the hash chain in audit.db. One thread uses it at a time. */
#ifndef AUDIT_CHAIN_H
#define AUDIT_CHAIN_H

#include "base/error.h"
#include "base/str.h"

struct chain;

MUST_CHECK bool chain_open(int state_fd, struct chain **out, struct error *err);
void chain_close(struct chain **slot);

/* After any of these fails, the caller rolls back. A commit waits for the disk. */
MUST_CHECK bool chain_begin(struct chain *chain, struct error *err);
MUST_CHECK bool chain_commit(struct chain *chain, struct error *err);
void chain_roll_back(struct chain *chain);

/* Adds a list of events, which must stay in place until the transaction ends. It skips those that
 * the chain has already, so a replay adds each event once. */
MUST_CHECK bool chain_add(struct chain *chain, struct str events, struct error *err);

/* Of the newest event, or 0. */
int64_t chain_last_id(const struct chain *chain);

/* Drops cached pages. */
void chain_rest(struct chain *chain);

#endif
