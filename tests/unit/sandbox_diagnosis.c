#include "sandbox/diagnosis.h"

#include "test.h"

#define UID_MAP "user namespaces are unavailable: bwrap: setting up uid map: Permission denied"
#define LOOPBACK "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"
#define NO_PERMISSION "bwrap: No permissions to create new namespace"
#define NO_PROC "bwrap: Can't mount proc on /newroot/proc: Operation not permitted"

static void each_failure_gets_its_fix(void **state)
{
    (void)state;
    static const struct {
        const char *name, *reason, *want;
        struct host_facts host;
    } cases[] = {
        {"Ubuntu 24.04",
         UID_MAP,
         "\"/opt/bwrap\" flags=(unconfined)",
         {.apparmor_restricts = true}},
        {"Ubuntu 24.04, at the network", LOOPBACK, "userns,", {.apparmor_restricts = true}},
        {"none allowed", "bwrap: ENOSPC", "user.max_user_namespaces=", {.none_allowed = true}},
        {"a sysctl comes before AppArmor",
         NO_PERMISSION,
         "kernel.unprivileged_userns_clone=1",
         {.only_for_root = true, .apparmor_restricts = true}},
        {"a container's host has the sysctl",
         NO_PERMISSION,
         "On the container's host",
         {.none_allowed = true, .in_container = true}},
        {"a container's filter", NO_PERMISSION, "seccomp=unconfined", {.in_container = true}},
        {"a container's masked /proc", NO_PROC, "systempaths=unconfined", {.in_container = true}},
        {"a container on Ubuntu",
         UID_MAP,
         "The host's AppArmor",
         {.in_container = true, .apparmor_restricts = true}},
        {"no kernel support", NO_PERMISSION, "CONFIG_USER_NS", {.kernel_lacks_them = true}},
        {"nothing to blame", NO_PERMISSION, "RestrictNamespaces", {0}},
        {"a missing program comes first",
         "there is no bwrap on PATH",
         "apt install bubblewrap",
         {.none_allowed = true}},
        {"old bubblewrap", "bwrap: Unknown option --ro-bind-fd", "too old", {0}},
        {"a pin is no refusal", "is not engines.namespace.digest", "new digest", {0}},
        {"AppArmor does not hang",
         "did not finish",
         NULL,
         {.apparmor_restricts = true, .in_container = true}},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *fix = diagnose_failure(&cases[i].host, cases[i].reason, "/opt/bwrap");
        if (cases[i].want ? !fix || !strstr(fix, cases[i].want) : fix != NULL)
            fail_msg("%s: %s", cases[i].name, fix ? fix : "no fix");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_failure_gets_its_fix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
