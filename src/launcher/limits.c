#include "launcher/limits.h"

#include "base/log.h"
#include "sandbox/cgroup.h"

struct limits limits_of(struct policy_limits stated)
{
    return (struct limits){stated.memory, stated.tmp, stated.processes, stated.cpu};
}

static void warn(const struct policy *policy, const char *verdict)
{
    struct error err;
    for (size_t i = 0; i < policy->server_count; i++)
        if (!limits_check(limits_of(policy->servers[i].limits), &err))
            log_line("server \"%s\" %s: %s", policy->servers[i].name, verdict, err.message);
}

void launcher_warn_of_limits(const struct policy *policy)
{
    warn(policy, "cannot start");
}

static bool needs_cgroups(const struct policy *policy)
{
    for (size_t i = 0; i < policy->server_count; i++) {
        struct policy_limits stated = policy->servers[i].limits;
        if (stated.memory || stated.processes || stated.cpu)
            return true;
    }
    return false;
}

void launcher_foresee_limits(const struct policy *policy)
{
    if (!needs_cgroups(policy))
        return;
    cgroups_open(0);
    warn(policy, "could not start in a gateway run from here");
    cgroups_close();
}
