/* The gVisor engine: runsc, inside a bubblewrap that holds the view and nothing else.
 *
 *   bwrap > the init as warden > runsc > gVisor's kernel > the init as guest > the server
 *
 * runsc mounts by path, and here no path can lead outside the view. Its state and its processes
 * live in the warden's namespaces, so they go when the warden does. */
#include "sandbox/engine.h"

#include "base/memory.h"
#include "sandbox/bubblewrap.h"
#include "sandbox/descriptor.h"
#include "sandbox/gvisor_bundle.h"
#include "sandbox/init/image.h"
#include "sandbox/init/plan.h"
#include "sandbox/init/trace.h"

#define BUNDLE "/bundle"
#define STATE "/tmp"

/* Each build's default platform is the fastest that it has without KVM. Host sockets and named
 * pipes are closed by default. An overlay, the default of newer builds, would open / to writing.
 * Files are not cached, since the host may change those of a grant. */
#define FLAGS                                                                                      \
    "--root", STATE, "--rootless", "--ignore-cgroups", "--network=none", "--overlay2=none",        \
        "--file-access=shared"
#define COMMAND "--pod-init-config", TRACE_CONFIG, "run", "--bundle", BUNDLE, "sandbox"

static const struct engine_program *runsc;

static const char *prepare(const struct pins *pins, struct error *err)
{
    runsc = engine_program_find("gvisor", pins->runsc, err);
    return runsc && bubblewrap_prepare(pins->bwrap, err) ? runsc->version : NULL;
}

static bool add_file(struct buffer *options, const char *mode, struct str bytes, const char *path,
                     struct error *err)
{
    ADD_WORDS(options, "--perms", mode);
    if (!bubblewrap_add_data(options, "--file", bytes, err))
        return false;
    ADD_WORDS(options, path);
    return true;
}

static bool add_options(struct buffer *options, const struct view *view, struct error *err)
{
    AUTO_BUFFER struct buffer config = {0};
    struct str init = {init_image, init_image_size};
    ADD_WORDS(options, "--tmpfs", STATE, "--tmpfs", WARDEN_VIEW, "--dir", WARDEN_VIEW "/proc",
              "--dir", WARDEN_VIEW "/sys");
    if (!gvisor_describe(view, &config, err) ||
        !bubblewrap_add_view(options, view, WARDEN_VIEW, err) ||
        !add_file(options, "0555", init, WARDEN_VIEW GUEST_INIT, err) ||
        !add_file(options, "0444", bubblewrap_filter(), WARDEN_VIEW GUEST_FILTER, err) ||
        !add_file(options, "0444", buffer_str(&config), BUNDLE "/config.json", err))
        return false;
    ADD_WORDS(options, "--remount-ro", WARDEN_VIEW);
    return true;
}

/* With directfs, gVisor's kernel changes files itself, from a mount namespace in which no mount
 * point is busy: it could delete a hidden file. A build with no date is taken for a new one. */
static bool has_directfs(void)
{
    return !strpbrk(runsc->version, "0123456789") || !engine_program_older(runsc, "20230401");
}

static bool become(struct view *view, int plan_fd, struct error *err)
{
    view_set_user(view, (struct account){0, 0});
    AUTO_BUFFER struct buffer options = {0};
    if (!add_options(&options, view, err))
        return false;
    AUTO_FREE char *program = format_text("/proc/self/fd/%d", pass_on(runsc->fd));
    const char *const plain[] = {ROLE_WARDEN, program, FLAGS, COMMAND, NULL};
    const char *const newer[] = {ROLE_WARDEN, program, FLAGS, "--directfs=false", COMMAND, NULL};
    return bubblewrap_run(&options, plan_fd, has_directfs() ? newer : plain, err);
}

const struct engine gvisor_engine = {.name = "gvisor", .prepare = prepare, .become = become};
