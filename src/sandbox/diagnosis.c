#include "sandbox/diagnosis.h"

#include "base/file.h"
#include "base/memory.h"

#include <fcntl.h>

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static bool setting_is(const char *path, const char *value)
{
    AUTO_BUFFER struct buffer text = {0};
    struct error absent;
    return file_read(AT_FDCWD, path, KIB, &text, &absent) &&
           str_is(str_trim(buffer_str(&text)), value);
}

struct host_facts host_facts_observe(void)
{
    return (struct host_facts){
        .apparmor_restricts =
            setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"),
        .none_allowed = setting_is("/proc/sys/user/max_user_namespaces", "0"),
        .only_for_root = setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0"),
        .kernel_lacks_them = exists("/proc/self/ns") && !exists("/proc/self/ns/user"),
        .in_container = exists("/.dockerenv") || exists("/run/.containerenv") ||
                        exists("/run/systemd/container") || getenv("KUBERNETES_SERVICE_HOST"),
    };
}

#define SYSCTL_FIX(setting)                                                                        \
    "  echo " setting " | sudo tee /etc/sysctl.d/99-postern.conf\n"                                \
    "  sudo sysctl --system"

#define APPARMOR_FIX                                                                               \
    "AppArmor restricts user namespaces. Let bubblewrap make them: save this as\n"                 \
    "/etc/apparmor.d/postern-bwrap\n"                                                              \
    "  abi <abi/4.0>,\n"                                                                           \
    "  profile postern-bwrap \"%s\" flags=(unconfined) {\n"                                        \
    "    userns,\n"                                                                                \
    "  }\n"                                                                                        \
    "and run:\n"                                                                                   \
    "  sudo apparmor_parser -r /etc/apparmor.d/postern-bwrap\n"                                    \
    "Every user of this machine can then make user namespaces through bubblewrap."

static const char container_fix[] =
    "The container forbids user namespaces or mounts. Start it with these options, which loosen\n"
    "its own walls, and not with --privileged:\n"
    "  --security-opt seccomp=unconfined --security-opt apparmor=unconfined\n"
    "  --security-opt systempaths=unconfined    (Podman: --security-opt unmask=ALL)";

/* A failure whose words are enough. */
static const struct {
    const char *words, *fix;
} plain_causes[] = {
    {"no bwrap on PATH", "Install bubblewrap. On Debian or Ubuntu:\n  sudo apt install bubblewrap"},
    {"no runsc on PATH", "Install gVisor. On Debian or Ubuntu:\n  sudo apt install runsc"},
    {"bwrap: Unknown option", "This bubblewrap is too old. Install 0.12.0 or later."},
    {".min_version", "Upgrade the program, or change `min_version` under `engines` in the policy."},
    {".digest", "If you changed the program, put its new digest under `engines` in the policy."},
};

static char *diagnose_refusal(const struct host_facts *host, const char *bwrap)
{
    const char *where = host->in_container ? "On the container's host, run" : "Run";
    if (host->kernel_lacks_them)
        return format_text("This kernel has no user namespaces. Use one with CONFIG_USER_NS=y.");
    if (host->none_allowed)
        return format_text(
            "User namespaces are turned off. %s:\n" SYSCTL_FIX("user.max_user_namespaces=16384"),
            where);
    if (host->only_for_root)
        return format_text("Only root may make user namespaces. %s:\n" SYSCTL_FIX(
                               "kernel.unprivileged_userns_clone=1"),
                           where);
    if (host->in_container)
        return format_text(
            "%s%s", container_fix,
            host->apparmor_restricts
                ? "\nThe host's AppArmor restricts user namespaces too, so in place "
                  "of apparmor=unconfined\nname a profile that has the rule `userns,`."
                : "");
    if (host->apparmor_restricts)
        return format_text(APPARMOR_FIX, bwrap ? bwrap : "/usr/bin/bwrap");
    return format_text("Something around Postern forbids namespaces. Run it outside any chroot or "
                       "sandbox,\nand in a systemd unit, without RestrictNamespaces=.");
}

char *diagnose_failure(const struct host_facts *host, const char *reason, const char *bwrap)
{
    for (size_t i = 0; i < ARRAY_LEN(plain_causes); i++)
        if (strstr(reason, plain_causes[i].words))
            return format_text("%s", plain_causes[i].fix);
    bool refused = strstr(reason, "namespace") || strstr(reason, "Operation not permitted") ||
                   (strstr(reason, "bwrap: ") && strstr(reason, "Permission denied"));
    return refused || host->none_allowed || host->kernel_lacks_them ? diagnose_refusal(host, bwrap)
                                                                    : NULL;
}
