/* From what was seen on a host to what its admin should do. */
#ifndef SANDBOX_DIAGNOSIS_H
#define SANDBOX_DIAGNOSIS_H

#include "base/scope.h"

struct host_facts {
    bool apparmor_restricts; /* kernel.apparmor_restrict_unprivileged_userns is 1 */
    bool none_allowed;       /* user.max_user_namespaces is 0 */
    bool only_for_root;      /* kernel.unprivileged_userns_clone is 0 */
    bool kernel_lacks_them;
    bool in_container;
};

/* The only function here that looks at the host. */
struct host_facts host_facts_observe(void);

/* The fix for an engine that failed for `reason`, in lines; NULL if none is known. `bwrap` is that
 * program's path, if it was found. The caller frees the result. */
char *diagnose_failure(const struct host_facts *host, const char *reason, const char *bwrap);

#endif
