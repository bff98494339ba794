/* What an engine provides: walls around a view, with the init inside. One file for each. */
#ifndef SANDBOX_ENGINE_H
#define SANDBOX_ENGINE_H

#include "sandbox/view.h"

struct engine {
    const char *name;
    bool unconfined; /* it has no walls, and its view holds only the program and HOME */

    /* Runs in the launcher before every start, and keeps what it can for the next. Returns the
     * engine's version, or NULL. */
    const char *(*prepare)(const struct pins *pins, struct error *err);

    /* Runs in the sandbox's first process, which is already unprivileged. It becomes the engine,
     * and returns only on failure. Standard error is the control socket, and has to reach the
     * init, as do `plan_fd` and the descriptors that the plan names. */
    bool (*become)(struct view *view, int plan_fd, struct error *err);
};

extern const struct engine namespace_engine, gvisor_engine, host_engine;

#endif
