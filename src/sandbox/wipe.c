/* Nothing here descends. Each subfolder is moved up beside the tree, and emptied in its turn. */
#include "sandbox/wipe.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "base/file.h"
#include "base/memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

/* How often a writer that has not died yet may undo the work. */
enum { MAX_SETBACKS = 1000, SETBACK_PAUSE = 10 * MILLISECOND };

struct wipe {
    int folder;
    const char *prefix;
    struct buffer stack; /* names in `folder`, each after a NUL */
};

static void close_listing(DIR **slot)
{
    int saved = errno;
    if (*slot)
        closedir(*slot);
    errno = saved;
}

static char *fresh_name(const char *prefix)
{
    uint64_t tag;
    random_bytes(&tag, sizeof tag);
    return format_text("%s%016" PRIx64, prefix, tag);
}

static void push(struct wipe *wipe, const char *name)
{
    buffer_add_byte(&wipe->stack, '\0');
    buffer_add(&wipe->stack, str_from(name));
}

static char *pop(struct wipe *wipe)
{
    const char *start = memrchr(buffer_text(&wipe->stack), '\0', wipe->stack.len);
    wipe->stack.len = (size_t)(start - wipe->stack.data);
    return copy_text(str_from(start + 1));
}

static bool push_pending(struct wipe *wipe)
{
    CLEANUP(close_listing) DIR *listing = opendir(fd_path(wipe->folder, ".").text);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (str_starts_with(str_from(entry->d_name), str_from(wipe->prefix)))
            push(wipe, entry->d_name);
    return listing;
}

/* Fails with ENOTEMPTY for a folder with something in it. */
static bool remove_entry(int folder, const char *name)
{
    return unlinkat(folder, name, 0) == 0 ||
           (errno == EISDIR && unlinkat(folder, name, AT_REMOVEDIR) == 0) || errno == ENOENT;
}

/* Its owner needs rights on a folder to list it or move it. They are given through a descriptor,
 * since the name may be a symlink by now. */
static int unlock(int folder, const char *name)
{
    AUTO_CLOSE int fd = openat(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    char path[sizeof(struct fd_path)];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return fd >= 0 && chmod(path, S_IRWXU) == 0 ? TAKE_FD(fd) : -1;
}

static bool move_up(struct wipe *wipe, int folder, const char *name)
{
    AUTO_CLOSE int unlocked = unlock(folder, name);
    AUTO_FREE char *moved = fresh_name(wipe->prefix);
    if (unlocked < 0 || renameat(folder, name, wipe->folder, moved) < 0)
        return false;
    push(wipe, moved);
    return true;
}

static bool empty_folder(struct wipe *wipe, const char *name)
{
    AUTO_CLOSE int folder = unlock(wipe->folder, name);
    CLEANUP(close_listing) DIR *listing = folder < 0 ? NULL : opendir(fd_path(folder, ".").text);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *inner = entry->d_name;
        if (strcmp(inner, ".") != 0 && strcmp(inner, "..") != 0 && !remove_entry(folder, inner) &&
            (errno != ENOTEMPTY || !move_up(wipe, folder, inner)))
            return false;
    }
    return listing;
}

static bool remove_tree_top(struct wipe *wipe, const char *name)
{
    return remove_entry(wipe->folder, name) ||
           (errno == ENOTEMPTY && empty_folder(wipe, name) && remove_entry(wipe->folder, name));
}

bool wipe_set_aside(int folder_fd, const char *name, const char *prefix)
{
    AUTO_FREE char *moved = fresh_name(prefix);
    return renameat(folder_fd, name, folder_fd, moved) == 0;
}

bool wipe_is_pending(int folder_fd, const char *prefix)
{
    struct wipe wipe = {.folder = folder_fd, .prefix = prefix};
    bool pending = push_pending(&wipe) && wipe.stack.len > 0;
    buffer_free(&wipe.stack);
    return pending;
}

bool wipe_pending(int folder_fd, const char *prefix, struct error *err)
{
    struct wipe wipe = {.folder = folder_fd, .prefix = prefix};
    bool going = push_pending(&wipe) || error_errno(err, "cannot list its folder");
    for (int setbacks = 0; going && wipe.stack.len > 0;) {
        AUTO_FREE char *name = pop(&wipe);
        if (remove_tree_top(&wipe, name))
            continue;
        bool raced = errno == ENOTEMPTY || errno == ENOENT || errno == ENOTDIR || errno == EACCES;
        if (raced && ++setbacks <= MAX_SETBACKS) {
            push(&wipe, name);
            usleep(SETBACK_PAUSE);
        } else {
            going = error_errno(err, "cannot delete %s", name);
        }
    }
    buffer_free(&wipe.stack);
    return going;
}
