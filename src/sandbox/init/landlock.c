#include "landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Newer than Debian 12's kernel headers. */
#define ACCESS_TRUNCATE (1ULL << 14)
#define ACCESS_IOCTL_DEV (1ULL << 15)
#define ACCESS_RESOLVE_UNIX (1ULL << 16)
#define SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS 3ULL

struct ruleset {
    uint64_t files, network, scopes;
};

#define READING                                                                                    \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define ON_FILES (LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE | ACCESS_IOCTL_DEV)

/* Sockets made inside the sandbox stay reachable without the right to resolve them. */
#define NEVER (LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK | ACCESS_RESOLVE_UNIX)

static struct ruleset handled_by(long abi)
{
    struct ruleset handled = {.files = (LANDLOCK_ACCESS_FS_REFER << 1) - 1};
    if (abi >= 3)
        handled.files |= ACCESS_TRUNCATE;
    if (abi >= 5)
        handled.files |= ACCESS_IOCTL_DEV;
    if (abi >= 6)
        handled.scopes = SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS;
    if (abi >= 9)
        handled.files |= ACCESS_RESOLVE_UNIX;
    return handled;
}

static bool allow(int ruleset, const char *path, uint64_t access)
{
    struct stat status;
    int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return false;
    struct landlock_path_beneath_attr rule = {
        .allowed_access = S_ISDIR(status.st_mode) ? access : access & ON_FILES,
        .parent_fd = fd,
    };
    return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0 &&
           close(fd) == 0;
}

bool landlock_confine(char *const *writable)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (abi < 0)
        return errno == ENOSYS || errno == EOPNOTSUPP;
    if (abi < 2) /* it would forbid moving any file to another folder */
        return true;

    struct ruleset handled = handled_by(abi);
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset < 0 || !allow(ruleset, "/", READING) ||
        !allow(ruleset, "/dev", handled.files & ON_FILES))
        return false;
    for (; *writable; writable++)
        if (!allow(ruleset, *writable, handled.files & ~NEVER))
            return false;
    return syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 && close(ruleset) == 0;
}
