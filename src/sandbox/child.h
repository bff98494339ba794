/* A sandbox's first process, from fork until it becomes the engine. */
#ifndef SANDBOX_CHILD_H
#define SANDBOX_CHILD_H

#include "sandbox/engine.h"

enum { STDIO_COUNT = 3 };

/* The child's ends of the pipes and sockets. */
struct child_ends {
    int stdio[STDIO_COUNT], control, reports;
};

/* A failure is written to the control socket. */
_Noreturn void child_run(const struct engine *engine, const struct sandbox_spec *spec,
                         const struct allowance *allowance, const struct child_ends *ends,
                         pid_t launcher);

#endif
