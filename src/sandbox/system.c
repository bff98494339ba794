/* What every sandbox sees: the system's programs and libraries, and a minimal /etc. */
#include "sandbox/view.h"

#include "base/memory.h"

#include <glob.h>

/* Whichever of these exist. None holds a secret or says who uses the host. */
static const char system_paths[] =
    "{/usr,/bin,/sbin,/lib,/lib32,/lib64,/etc/{alternatives,ld.so.cache,localtime,os-release,"
    "ssl/certs,ssl/cert.pem,pki/tls/certs,pki/ca-trust/extracted,ca-certificates/extracted,"
    "java-*-openjdk}}";

static bool add_host_path(struct view *view, const char *path, struct error *err)
{
    PLACE(place);
    if (!view_walk(view, path, LINKS_SHOWN, &place, err))
        return error_wrap(err, "cannot mount %s", path);
    if (place.fd >= 0 && !view_shows(view, str_from(place.path)))
        view_add_place(view, MOUNT_READ, &place)->of_system = true;
    return true;
}

/* A file that the policy has granted or hidden stays so. */
static void set_text(struct view *view, const char *path, const char *text)
{
    const struct mount *mount = map_get(&view->mounts, str_from(path));
    if (mount && mount->kind == MOUNT_TEXT)
        view_add(view, MOUNT_TEXT, path, text);
}

void view_set_user(struct view *view, struct account account)
{
    AUTO_FREE char *users =
        format_text("sandbox:x:%u:%u::" SANDBOX_HOME ":/bin/sh\n", account.uid, account.gid);
    AUTO_FREE char *groups = format_text("sandbox:x:%u:\n", account.gid);
    set_text(view, "/etc/passwd", users);
    set_text(view, "/etc/group", groups);
}

bool view_add_system(struct view *view, struct account account, struct error *err)
{
    CLEANUP(globfree) glob_t found = {0};
    if (glob(system_paths, GLOB_BRACE | GLOB_NOSORT, NULL, &found) != 0)
        return error_set(err, "cannot find the system's folders");
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!add_host_path(view, found.gl_pathv[i], err))
            return false;

    view_add(view, MOUNT_TEXT, "/etc/passwd", "");
    view_add(view, MOUNT_TEXT, "/etc/group", "");
    view_set_user(view, account);
    view_add(view, MOUNT_TEXT, "/etc/hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n");
    view_add(view, MOUNT_SCRATCH, "/tmp", NULL);
    view_add(view, MOUNT_SCRATCH, "/dev/shm", NULL);
    return true;
}
