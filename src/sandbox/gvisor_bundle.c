#include "sandbox/gvisor_bundle.h"

#include "base/memory.h"
#include "sandbox/init/plan.h"

#include <jansson.h>

/* The host's kernel enforces every mount, and each one that gVisor is told of costs milliseconds.
 * So the system's files and HOME are served as part of the root. gVisor has to know of the others:
 * it would cover /tmp and /dev with its own, and not report a chmod that the host has refused. */
static bool is_part_of_root(const struct mount *mount)
{
    if (mount->fd < 0)
        return mount->kind != MOUNT_SCRATCH || strcmp(mount->path, SANDBOX_HOME) == 0;
    return mount->of_system || strcmp(mount->path, SANDBOX_HOME) == 0;
}

static bool add_mount(json_t *mounts, const struct mount *mount, struct error *err)
{
    if (is_part_of_root(mount))
        return true;
    bool writable = mount->kind == MOUNT_WRITE || mount->kind == MOUNT_SCRATCH;
    json_t *entry =
        json_pack("{ss ss+ ss s[ss]}", "destination", mount->path, "source", WARDEN_VIEW,
                  mount->path, "type", "bind", "options", "rbind", writable ? "rw" : "ro");
    return json_array_append_new(mounts, entry) == 0 ||
           error_set(err, "cannot mount %s: gVisor needs names in UTF-8", mount->path);
}

/* Rootless runsc shows its own user as uid 0. With no capability, that is only a number. */
static json_t *describe_process(void)
{
    return json_pack("{s[ss] ss s{sisi} s{} sb}", "args", GUEST_INIT, ROLE_GUEST, "cwd",
                     SANDBOX_HOME, "user", "uid", 0, "gid", 0, "capabilities", "noNewPrivileges",
                     true);
}

static json_t *describe_namespaces(void)
{
    static const char *const types[] = {"pid", "network", "ipc", "uts", "mount"};
    json_t *list = json_array();
    for (size_t i = 0; i < ARRAY_LEN(types); i++)
        json_array_append_new(list, json_pack("{ss}", "type", types[i]));
    return list;
}

bool gvisor_describe(const struct view *view, struct buffer *out, struct error *err)
{
    json_auto_t *mounts =
        json_pack("[{ss ss s[s]}]", "destination", "/proc", "type", "proc", "options", "ro");
    AUTO_FREE struct mount **list = view_list(view);
    for (struct mount **next = list; *next; next++)
        if (!add_mount(mounts, *next, err))
            return false;
    json_auto_t *config =
        json_pack("{ss ss s{ss} so sO s{so}}", "ociVersion", "1.0.0", "hostname", "sandbox", "root",
                  "path", WARDEN_VIEW, "process", describe_process(), "mounts", mounts, "linux",
                  "namespaces", describe_namespaces());
    AUTO_FREE char *text = json_dumps(config, JSON_COMPACT);
    if (!text)
        return error_set(err, "cannot describe the sandbox to gVisor");
    buffer_add(out, str_from(text));
    return true;
}
