/* The cgroup file system, for the files that implement cgroup.h. */
#ifndef SANDBOX_CGROUP_FILES_H
#define SANDBOX_CGROUP_FILES_H

#include "sandbox/cgroup.h"

/* Others may read a counter that they can name, but can neither list a group nor lock it. */
enum { CGROUP_MODE = 0711 };

extern const char *const controller_names[RESOURCE_COUNT];

/* The folder of the group that `pid` is in, for the caller to free; or NULL. */
char *cgroup_locate(pid_t pid, enum resource resource, int *version);

/* These three leave errno set when they fail. */
int cgroup_open(int parent, const char *name);
bool cgroup_write(int group, const char *file, const char *format, ...) PRINTF_LIKE(3);
bool cgroup_read(int group, const char *file, struct buffer *out);

/* Whether a list, such as "cpu,cpuacct", has `word` in it. */
bool list_has(struct str list, struct str separator, const char *word);

/* Takes the next number from the text of cgroup.procs. Gives 0 for a process that is out of sight.
 */
bool next_member(struct str *members, pid_t *pid);

/* Removes a group and the groups in it, killing their processes. */
void cgroup_remove(int parent, const char *name);

/* Kills nobody, and waits only a moment. */
void cgroup_remove_when_empty(int parent, const char *name);

/* cgroup_remove for each group in `parent` that `chosen`, unless it is NULL, accepts. */
void cgroup_remove_each(int parent, bool (*chosen)(int parent, const char *name));

/* The group that holds all sandboxes, or -1. Resources in one hierarchy share a descriptor. */
int cgroups_folder(enum resource resource);

#endif
