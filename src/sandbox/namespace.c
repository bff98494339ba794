/* The namespace engine: bubblewrap makes the namespaces and the mounts, and loads the filter. */
#include "sandbox/engine.h"

#include "sandbox/bubblewrap.h"

static const char *prepare(const struct pins *pins, struct error *err)
{
    return bubblewrap_prepare(pins->bwrap, err);
}

static bool become(struct view *view, int plan_fd, struct error *err)
{
    AUTO_BUFFER struct buffer options = {0};
    ADD_WORDS(&options, "--disable-userns", "--chdir", SANDBOX_HOME, "--remount-ro", "/proc");
    return bubblewrap_add_view(&options, view, "", err) &&
           bubblewrap_add_data(&options, "--seccomp", bubblewrap_filter(), err) &&
           bubblewrap_run(&options, plan_fd, (const char *const[]){NULL}, err);
}

const struct engine namespace_engine = {.name = "namespace", .prepare = prepare, .become = become};
