/* Two files that take turns, and the thread that folds them into the database. The caller appends
 * to one while the thread folds and empties the other, so the two share no file, and the thread
 * holds no lock while it waits for the disk. */
#ifndef AUDIT_SPOOL_H
#define AUDIT_SPOOL_H

#include "audit/ids.h"
#include "base/buffer.h"

struct spool;

/* Folds what an earlier run left; if that has to wait for room, the thread goes on trying.
 * `last_id` is that of the newest event, or until then -1, with the cause in `err`. `ids` is
 * borrowed. */
MUST_CHECK bool spool_open(int state_fd, struct ids *ids, struct spool **out, int64_t *last_id,
                           struct error *err);

/* Returns false if something was left for the next run to fold. */
bool spool_close(struct spool **slot);

/* `last_id` is that of the frame's last event. */
MUST_CHECK bool spool_append(struct spool *spool, struct str frame, int64_t last_id,
                             struct error *err);

/* The names of damaged files set aside since the last call, if any. The caller frees them. */
struct buffer spool_take_damage(struct spool *spool);

/* As their namesakes in audit.h. */
void spool_request_sync(struct spool *spool);
int spool_sync_fd(const struct spool *spool);
MUST_CHECK bool spool_synced(struct spool *spool, int64_t *safe_id, struct error *err);

#endif
