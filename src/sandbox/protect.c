/* Finds the files in a write grant that the host would later execute, and makes them read-only. */
#include "sandbox/view.h"

#include "base/memory.h"

#include <dirent.h>
#include <fcntl.h>

enum { MAX_DEPTH = 8, MAX_PROTECTED = 1000 };

struct rules {
    const char *const *protected, *const *skipped; /* names; both end in NULL */
};

static const struct rules workspace_rules = {
    (const char *const[]){/* Git. */
                          ".git", ".gitconfig", ".githooks", ".husky",
                          /* Agents and editors. */
                          ".mcp.json", ".claude", ".claude.json", "claude_desktop_config.json",
                          ".codex", ".cursor", ".gemini", ".vscode", ".windsurf", "mcp_config.json",
                          ".zed",
                          /* Shells. */
                          ".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile",
                          ".envrc", ".ssh", NULL},
    (const char *const[]){".", "..", "node_modules", "site-packages", NULL},
};

/* Inside a git folder that is granted by name, these are protected as well. */
static const struct rules git_rules = {
    (const char *const[]){"hooks", "config", "config.worktree", "commondir", NULL},
    (const char *const[]){".", "..", "objects", "refs", "logs", "lfs", NULL},
};

struct scan {
    struct view *view;
    struct account owner;
    struct buffer path;
};

static bool listed(const char *const *names, const char *name)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

/* A repository is protected whole. One new file in it, such as commondir, would lead git to other
 * hooks and settings; so would a broken HEAD, or a submodule added to the index. */
static bool is_bare_repository(int parent, const char *name)
{
    if (!str_ends_with(str_from(name), STR(".git")))
        return false;
    AUTO_FREE char *head = format_text("%s/HEAD", name);
    return faccessat(parent, head, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool protect(struct scan *scan, struct error *err)
{
    const char *path = buffer_text(&scan->path);
    PLACE(place);
    if (scan->view->guarded.count >= MAX_PROTECTED)
        return error_set(err, "more than %d files need protection; grant less", MAX_PROTECTED);
    if (!view_walk(scan->view, path, LINKS_UNSHOWN, &place, err))
        return error_wrap(err, "cannot keep %s read-only", path);
    if (place.fd < 0)
        return true;
    struct mount *mount = view_add_place(scan->view, MOUNT_READ, &place);
    mount->granted = true;
    mount->owner = scan->owner;
    map_put(&scan->view->guarded, str_from(path), scan->view);
    return true;
}

static void close_folder(DIR **slot)
{
    if (*slot)
        closedir(*slot);
}

static bool is_folder(DIR *parent, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(parent), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

/* A server can lock a folder of its own to keep this search out, and unlock it afterwards. */
static bool may_pass_over(int parent, const char *name)
{
    int cause = errno;
    struct stat status;
    bool foreign = cause == EACCES && fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                   status.st_uid != geteuid();
    errno = cause;
    return foreign || cause == ENOENT;
}

static bool search(struct scan *scan, int parent, const char *name, const struct rules *rules,
                   int depth, struct error *err)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    CLEANUP(close_folder) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return may_pass_over(parent, name) ||
               error_errno(err, "cannot search %s for files to protect", buffer_text(&scan->path));

    size_t len = scan->path.len;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        bool enter = is_folder(folder, entry);
        bool guard = listed(rules->protected, entry->d_name) ||
                     listed(workspace_rules.protected, entry->d_name) ||
                     (enter && is_bare_repository(fd, entry->d_name));
        if ((!enter && !guard) || listed(rules->skipped, entry->d_name))
            continue;
        scan->path.len = len;
        buffer_printf(&scan->path, "/%s", entry->d_name);
        if (map_get(&scan->view->mounts, buffer_str(&scan->path))) /* hidden, or granted by name */
            continue;
        if (guard) {
            if (!protect(scan, err))
                return false;
        } else if (depth < MAX_DEPTH && !search(scan, fd, entry->d_name, rules, depth + 1, err)) {
            return false;
        }
    }
    return true;
}

bool view_protect(struct view *view, struct error *err)
{
    AUTO_FREE struct mount **list = view_list(view);
    for (struct mount **next = list; *next; next++) {
        const struct mount *grant = *next;
        if (grant->kind != MOUNT_WRITE || !grant->folder)
            continue;
        struct scan scan = {.view = view, .owner = grant->owner};
        buffer_add(&scan.path, str_from(grant->path));
        bool is_git = str_ends_with(str_from(grant->path), STR(".git"));
        view->has_foreign_names = true;
        bool done = search(&scan, grant->fd, ".", is_git ? &git_rules : &workspace_rules, 0, err);
        buffer_free(&scan.path);
        if (!done)
            return false;
    }
    return true;
}
