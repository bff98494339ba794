/* One file of the spool: frames, each a list of events. It is filled, then folded, then emptied. */
#ifndef AUDIT_SEGMENT_H
#define AUDIT_SEGMENT_H

#include "audit/chain.h"
#include "base/buffer.h"

struct segment {
    int state_fd, fd;
    const char *name;
    size_t size, folded;
    bool damaged;
};

MUST_CHECK bool segment_open(int state_fd, const char *name, struct segment *segment,
                             struct error *err);

/* All of the frame or none. */
MUST_CHECK bool segment_append(struct segment *segment, struct str frame, struct error *err);

/* Of the first event that can be read, or 0. */
MUST_CHECK bool segment_first_id(const struct segment *segment, int64_t *id, struct error *err);

/* Folds one transaction's worth, and empties the file once all of it is in the database. A damaged
 * file is copied first, and the copy's name is added to `set_aside`. */
MUST_CHECK bool segment_fold(struct segment *segment, struct chain *chain, struct buffer *set_aside,
                             struct error *err);

#endif
