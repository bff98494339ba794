/* Keeps ids from being used twice. An id can be shown and then lost with its event, so the file
 * audit.ids holds a ceiling that stays ahead of the ids in use, and the next run starts there. It
 * is overwritten in place, which needs no free space. */
#ifndef AUDIT_IDS_H
#define AUDIT_IDS_H

#include "base/error.h"

#include <stdatomic.h>

struct ids {
    int fd;
    int64_t ceiling; /* 0 if the file is new or unreadable */
    atomic_bool unsynced;
};

MUST_CHECK bool ids_open(int state_fd, struct ids *ids, struct error *err);

/* Keeps the ceiling well above `next`. It seldom has to write. */
MUST_CHECK bool ids_reserve(struct ids *ids, int64_t next, struct error *err);

/* Brings a raised ceiling to the disk. Any thread may call it. */
void ids_sync(struct ids *ids);

/* Gives back the unused ids from `next` on, unless that is 0. */
void ids_close(struct ids *ids, int64_t next);

/* Whether the last run gave its ids back, which one that crashed or still runs has not. */
bool ids_were_closed(int state_fd);

#endif
