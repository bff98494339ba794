/* Reports what the server runs, opens and connects to. It only watches: every call goes ahead, and
 * meets the walls. A call waits until its report is sent, so no flood can push one out. */
#ifndef SANDBOX_INIT_WATCH_H
#define SANDBOX_INIT_WATCH_H

#include <stdbool.h>

/* Before a file at or beneath one of `paths` is opened or run, `check` is called with that one. */
struct guards {
    char *const *paths; /* it ends in NULL */
    void (*check)(const char *path);
};

/* Watches the processes that this thread goes on to start, of which `program` is the first. Takes
 * descriptors 0 and 1 for itself. Returns false, with errno, on failure. */
bool watch_start(int reports, const char *program, struct guards guards);

#endif
