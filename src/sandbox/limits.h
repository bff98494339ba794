/* How much of the host one sandbox may use, and what holds it to that. */
#ifndef SANDBOX_LIMITS_H
#define SANDBOX_LIMITS_H

#include "base/buffer.h"
#include "base/error.h"

#include <sys/types.h>

/* As the policy states them: 0 asks for the default. */
struct limits {
    size_t memory, tmp;
    unsigned processes;
    unsigned cpu; /* in thousandths of a core */
};

/* What takes a cgroup to limit. */
enum resource { RESOURCE_MEMORY, RESOURCE_PROCESSES, RESOURCE_CPU, RESOURCE_COUNT };

/* One sandbox's share. */
struct allowance {
    size_t scratch_bytes;            /* of each folder in memory */
    size_t data_rlimit, task_rlimit; /* for the init to set, unless 0 */
    struct buffer summary;           /* what holds, in words */

    /* Private. */
    struct limits limits;
    struct cgroup *cgroup;
};

/* The launcher calls these before its first sandbox and after its last. */
void limits_open(void);
void limits_close(void);

/* Between those two: fails, with the reason and the fix, if a stated limit cannot be enforced. */
MUST_CHECK bool limits_check(struct limits stated, struct error *err);

/* What holds one limit, for a sandbox of the namespace engine that this process would start. */
struct limit_support {
    const char *name;      /* its key in the policy */
    const char *mechanism; /* "cgroup v2", "cgroup v1", "rlimit" or "none" */
    struct error fix;      /* empty with a cgroup; else why there is none, and what to do */
};

/* For any process but the launcher. It really makes groups, and removes them again. */
void limits_probe(struct limit_support out[RESOURCE_COUNT]);

/* Fails as limits_check does. `out` starts out zeroed, and is freed whether
 * or not this succeeds. */
MUST_CHECK bool allowance_make(struct allowance *out, const char *engine, struct limits stated,
                               struct error *err);

/* Like fork. The child calls allowance_enter before anything else. */
pid_t allowance_fork(struct allowance *allowance);
MUST_CHECK bool allowance_enter(const struct allowance *allowance, struct error *err);

/* Appends, to the words on why a sandbox ended, the limits that it ran into. */
void allowance_explain(const struct allowance *allowance, struct buffer *out);

void allowance_free(struct allowance *allowance);

#endif
