#include "launcher/privilege.h"

#include "base/memory.h"
#include "sandbox/account.h"
#include "sandbox/filter.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

/* Checks every step of the way, and the way to where each symlink ends. */
static bool check_steps(const char *path, struct account gateway, struct error *err)
{
    AUTO_FREE char *step = format_text("%s/", path);
    for (char *slash = step; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        struct stat status;
        if (lstat(step, &status) < 0)
            return error_errno(err, "cannot examine %s", step);
        if (status.st_uid == gateway.uid ||
            (status.st_gid == gateway.gid && (status.st_mode & S_IWGRP)))
            return error_set(err, "the gateway's user, uid %u, can change %s", gateway.uid, step);
        if (!S_ISLNK(status.st_mode))
            continue;
        AUTO_FREE char *real = realpath(step, NULL);
        if (!real)
            return error_errno(err, "cannot follow %s", step);
        if (!check_steps(real, gateway, err))
            return false;
    }
    return true;
}

bool privilege_trust_path(const char *path, struct error *err)
{
    struct accounts accounts;
    return geteuid() != 0 ||
           (accounts_find(&accounts, err) && check_steps(path, accounts.gateway, err));
}

bool privilege_drop(struct error *err)
{
    struct accounts accounts;
    if (!accounts_find(&accounts, err) || !account_become(accounts.gateway, err))
        return false;
    umask(S_IRWXG | S_IRWXO);
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return error_errno(err, "cannot make the process private");
    return true;
}

bool privilege_confine(struct error *err)
{
    static const unsigned long ioctls[] = {FIONREAD, FIONBIO, FIOCLEX, TCGETS, TIOCOUTQ};
    CLEANUP(filter_free) struct filter filter = filter_new();

    /* Threads but no processes; signals and limits only for itself. */
    filter_allow_if(&filter, "clone", 0, CLONE_THREAD, CLONE_THREAD);
    filter_allow_if(&filter, "kill", 0, UINT32_MAX, (uint32_t)getpid());
    filter_allow_if(&filter, "tgkill", 0, UINT32_MAX, (uint32_t)getpid());
    filter_allow_if(&filter, "prlimit64", 0, UINT32_MAX, 0);
    filter_allow_if(&filter, "prctl", 0, UINT32_MAX, PR_SET_NAME);
    for (size_t i = 0; i < ARRAY_LEN(ioctls); i++)
        filter_allow_if(&filter, "ioctl", 1, UINT32_MAX, ioctls[i]);

#ifdef __SANITIZE_ADDRESS__
    /* At exit, LeakSanitizer starts a process that traces this one. */
    filter_allow_if(&filter, "clone", 0, CLONE_UNTRACED, CLONE_UNTRACED);
    filter_allow(&filter, "ptrace getdents");
    static const int controls[] = {PR_GET_DUMPABLE, PR_SET_DUMPABLE, PR_SET_PTRACER,
                                   PR_SET_PDEATHSIG};
    for (size_t i = 0; i < ARRAY_LEN(controls); i++)
        filter_allow_if(&filter, "prctl", 0, UINT32_MAX, (uint32_t)controls[i]);
#endif
    return filter_load(&filter, err);
}
