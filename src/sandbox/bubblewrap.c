#include "sandbox/bubblewrap.h"

#include "base/memory.h"
#include "sandbox/descriptor.h"
#include "sandbox/filter.h"
#include "sandbox/init/image.h"

#include <sys/mman.h>

/* Made once. Every sandbox shares the init's pages. */
static struct {
    const struct engine_program *bwrap;
    int init;
    struct buffer filter;
} kept = {.init = -1};

static bool keep_init(struct error *err)
{
    if (!sealed_file("postern-init", (struct str){init_image, init_image_size}, &kept.init, err))
        return false;
    /* The copy is what runs, so the original need not stay mapped in every process forked from
     * here. */
    size_t page = (size_t)getpagesize(), lead = page - (uintptr_t)init_image % page;
    madvise((char *)init_image + lead, (init_image_size - lead) / page * page, MADV_DONTNEED);
    return true;
}

const char *bubblewrap_prepare(struct pin pin, struct error *err)
{
    kept.bwrap = engine_program_find("namespace", pin, err);
    bool ready = kept.bwrap && (kept.init >= 0 || keep_init(err)) &&
                 (kept.filter.len > 0 || filter_for_servers(&kept.filter, err));
    return ready ? kept.bwrap->version : NULL;
}

struct str bubblewrap_filter(void)
{
    return buffer_str(&kept.filter);
}

void bubblewrap_add_words(struct buffer *options, const char *const *words)
{
    for (; *words; words++)
        buffer_add(options, (struct str){*words, strlen(*words) + 1});
}

static void add_descriptor(struct buffer *options, const char *option, int fd)
{
    AUTO_FREE char *number = format_text("%d", pass_on(fd));
    ADD_WORDS(options, option, number);
}

bool bubblewrap_add_data(struct buffer *options, const char *option, struct str bytes,
                         struct error *err)
{
    int fd;
    if (!sealed_file("data", bytes, &fd, err))
        return false;
    add_descriptor(options, option, fd);
    return true;
}

static bool add_mount(struct buffer *options, const struct mount *mount, const char *root,
                      const char *scratch_bytes, struct error *err)
{
    AUTO_FREE char *path = format_text("%s%s", root, mount->path);
    bool added = true;
    switch (mount->kind) {
    case MOUNT_READ:
        add_descriptor(options, "--ro-bind-fd", mount->fd);
        break;
    case MOUNT_WRITE:
        add_descriptor(options, "--bind-fd", mount->fd);
        break;
    case MOUNT_SCRATCH:
        ADD_WORDS(options, "--size", scratch_bytes, "--tmpfs");
        break;
    case MOUNT_MASK:
        ADD_WORDS(options, "--perms", "0000");
        if (mount->folder)
            ADD_WORDS(options, "--tmpfs", path, "--remount-ro");
        else
            added = bubblewrap_add_data(options, "--ro-bind-data", STR(""), err);
        break;
    case MOUNT_LINK:
        ADD_WORDS(options, "--symlink", mount->text);
        break;
    case MOUNT_TEXT:
        added = bubblewrap_add_data(options, "--file", str_from(mount->text), err);
        break;
    }
    ADD_WORDS(options, path);
    return added;
}

bool bubblewrap_add_view(struct buffer *options, const struct view *view, const char *root,
                         struct error *err)
{
    AUTO_FREE char *scratch_bytes = format_text("%zu", view->allowance->scratch_bytes);
    AUTO_FREE struct mount **list = view_list(view);
    for (struct mount **next = list; *next; next++)
        if (!add_mount(options, *next, root, scratch_bytes, err))
            return false;
    return true;
}

/* There is no --die-with-parent: killed at the wrong moment, bubblewrap leaves its child waiting
 * for ever. Left alone it always reaches the init, which exits once the launcher is gone. */
static void surround(struct buffer *all, const struct buffer *options)
{
    ADD_WORDS(all, "--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc",
              "--unshare-uts", "--unshare-cgroup", "--cap-drop", "ALL", "--as-pid-1", "--hostname",
              "sandbox", "--proc", "/proc", "--dev", "/dev");
    buffer_add(all, buffer_str(options));
    ADD_WORDS(all, "--remount-ro", "/dev", "--remount-ro", "/");
}

bool bubblewrap_run(const struct buffer *options, int plan_fd, const char *const *role,
                    struct error *err)
{
    AUTO_BUFFER struct buffer all = {0};
    AUTO_CLOSE int all_fd = -1;
    surround(&all, options);
    if (!sealed_file("options", buffer_str(&all), &all_fd, err))
        return false;
    AUTO_FREE char *all_number = format_text("%d", pass_on(all_fd));
    AUTO_FREE char *init = format_text("/proc/self/fd/%d", pass_on(kept.init));
    AUTO_FREE char *plan = format_text("%d", pass_on(plan_fd));

    const char *const start[] = {"bwrap", "--args", all_number, init, plan};
    AUTO_BUFFER struct buffer arguments = {0};
    buffer_add(&arguments, (struct str){(const char *)start, sizeof start});
    do
        buffer_add(&arguments, (struct str){(const char *)role, sizeof *role});
    while (*role++);
    fexecve(kept.bwrap->fd, (char **)arguments.data, (char *[]){NULL});
    return error_errno(err, "cannot run bwrap");
}
