#include "sandbox/account.h"

#include <grp.h>
#include <linux/capability.h>
#include <linux/keyctl.h>
#include <pwd.h>
#include <sys/syscall.h>

enum { NOBODY = 65534 };

static bool find(const char *name, unsigned spare, struct account *out, struct error *err)
{
    const struct passwd *entry = getpwnam(name);
    *out = (struct account){spare, spare};
    if (!entry)
        return true;
    if (entry->pw_uid == 0 || entry->pw_gid == 0 || entry->pw_uid == NOBODY)
        return error_set(err, "the user %s must not share an id with root or nobody", name);
    *out = (struct account){entry->pw_uid, entry->pw_gid};
    return true;
}

bool accounts_find(struct accounts *out, struct error *err)
{
    if (geteuid() != 0) {
        out->gateway = out->sandbox = (struct account){geteuid(), getegid()};
        return true;
    }
    if (!find("postern", SPARE_GATEWAY_ID, &out->gateway, err) ||
        !find("postern-sandbox", SPARE_SANDBOX_ID, &out->sandbox, err))
        return false;
    if (out->gateway.uid == out->sandbox.uid)
        return error_set(err, "the users postern and postern-sandbox must have different ids");
    return true;
}

bool account_for_host(struct account *out, struct error *err)
{
    struct accounts others;
    if (!accounts_find(&others, err))
        return false;
    *out = others.sandbox;
    if (geteuid() != 0)
        return true;
    return find("postern-host", SPARE_HOST_ID, out, err) &&
           ((out->uid != others.gateway.uid && out->uid != others.sandbox.uid) ||
            error_set(err, "the user postern-host must have an id of its own"));
}

static bool leave_root(struct account account, struct error *err)
{
    /* Whoever keeps a session's keyring can read its keys. Where this fails, so does reading. */
    syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL);
    if (setgroups(0, NULL) < 0 || setresgid(account.gid, account.gid, account.gid) < 0 ||
        setresuid(account.uid, account.uid, account.uid) < 0)
        return error_errno(err, "cannot switch from root to uid %u", account.uid);
    return true;
}

bool account_become(struct account account, struct error *err)
{
    if (geteuid() == 0 && !leave_root(account, err))
        return false;
    /* A service manager can give capabilities to any user, such as one for a low port. */
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) == 0 ||
           error_errno(err, "cannot give up capabilities");
}
