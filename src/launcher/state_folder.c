/* Opens the state folder, and makes it private to the gateway's user. */
#include "launcher/privilege.h"

#include "base/folder.h"
#include "base/memory.h"
#include "sandbox/account.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

static bool visit_entries(int fd, bool (*visit)(int fd, const char *name, const void *context),
                          const void *context)
{
    struct dirent **entries;
    int count = scandirat(fd, ".", &entries, NULL, NULL);
    bool passed = count >= 0;
    for (int i = 0; i < count; i++) {
        passed = passed && visit(fd, entries[i]->d_name, context);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return passed;
}

static bool comes_with_empty_folder(int fd, const char *name, const void *context)
{
    (void)fd, (void)context;
    return !strcmp(name, ".") || !strcmp(name, "..") || !strcmp(name, "lost+found");
}

static bool is_empty_or_state(int fd)
{
    return faccessat(fd, "state.db", F_OK, AT_SYMLINK_NOFOLLOW) == 0 ||
           faccessat(fd, "audit.db", F_OK, AT_SYMLINK_NOFOLLOW) == 0 ||
           visit_entries(fd, comes_with_empty_folder, NULL);
}

/* Only plain files with one name change hands: a link could lead anywhere. */
static bool give_file(int fd, const char *name, const void *context)
{
    const struct account *owner = context;
    struct stat status;
    AUTO_CLOSE int file = openat(fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0)
        return errno == ENOENT;
    return !S_ISREG(status.st_mode) || status.st_nlink != 1 ||
           fchownat(file, "", owner->uid, owner->gid, AT_EMPTY_PATH) == 0;
}

static bool is_private(int fd, struct account owner)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_uid == owner.uid &&
           !(status.st_mode & (S_IRWXG | S_IRWXO));
}

static bool make_private(int fd, const char *path, struct account owner, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_errno(err, "cannot examine it");
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        return error_set(err, "other users can write to it; check what is in it, then chmod 700");
    bool owned = status.st_uid == owner.uid;

    /* Root may have made it, restored it, or used it before the system had a `postern` user. */
    if (!owned && (geteuid() != 0 || (status.st_uid != 0 && status.st_uid != SPARE_GATEWAY_ID)))
        return error_set(err, "it belongs to uid %u; run Postern as that user", status.st_uid);
    /* Through a symlink, the gateway could be handed any empty folder, such as /etc/cron.d. */
    if (!owned && status.st_uid == 0 && !privilege_trust_path(path, err))
        return false;
    if (!is_empty_or_state(fd))
        return error_set(err, "it holds other files; name an empty or a new folder");
    if (fchmod(fd, S_IRWXU) < 0 ||
        (!owned && (!visit_entries(fd, give_file, &owner) || fchown(fd, owner.uid, owner.gid) < 0)))
        return error_errno(err, "cannot make it private to uid %u", owner.uid);
    return true;
}

bool state_folder_open(const char *path, bool create, int *fd, struct error *err)
{
    struct accounts accounts;
    if (!accounts_find(&accounts, err) || (create && !folder_create(path, err)))
        return false;
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return error_errno(err, "cannot open the state folder %s", path);
    /* Another command may take it over meanwhile, and start to fill it. */
    if (!is_private(folder, accounts.gateway) &&
        !make_private(folder, path, accounts.gateway, err) && !is_private(folder, accounts.gateway))
        return error_wrap(err, "cannot use %s as the state folder", path);
    *fd = TAKE_FD(folder);
    return true;
}
