/* One control group for each sandbox, in cgroup v2 or v1, always beneath the caller's own. */
#ifndef SANDBOX_CGROUP_H
#define SANDBOX_CGROUP_H

#include "sandbox/limits.h"

/* Takes the controllers that this process may use, and sweeps up after dead launchers. In v2, this
 * process and `companion`, unless that is 0, live in a group of their own until cgroups_close. */
void cgroups_open(pid_t companion);
void cgroups_close(void);

/* 2 or 1; or 0 if there is none to use, and cgroups_obstacle says why and what to do. */
int cgroups_version(enum resource resource);
const char *cgroups_obstacle(enum resource resource);

/* Sets each limit that has a controller. A `cpu` of 0 is an equal share, with no ceiling. */
MUST_CHECK bool cgroup_make(struct limits limits, struct cgroup **out, struct error *err);

/* Like fork. The child calls cgroup_enter before anything else. */
pid_t cgroup_fork(struct cgroup *cgroup);
MUST_CHECK bool cgroup_enter(const struct cgroup *cgroup, struct error *err);

/* How often a process was killed for memory, or a new one was refused. */
uint64_t cgroup_breaches(const struct cgroup *cgroup, enum resource resource);

/* The same from outside the launcher: opens the counter of the sandbox that `pid` is in, or gives
 * -1; and reads it. */
int cgroup_open_counter(pid_t pid, enum resource resource);
uint64_t cgroup_read_counter(int fd, enum resource resource);

/* Kills whatever is still inside. */
void cgroup_free(struct cgroup **slot);

#endif
