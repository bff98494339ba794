/* A profile in, a confined process out. Nothing here waits for a sandbox: all work on the host's
 * files happens in the child. The caller has one thread, and is a child subreaper. */
#ifndef SANDBOX_SANDBOX_H
#define SANDBOX_SANDBOX_H

#include "base/buffer.h"
#include "sandbox/account.h"
#include "sandbox/limits.h"
#include "sandbox/pin.h"

struct strings {
    const char *const *items;
    size_t count;
};

/* Whose lasting HOME a sandbox gets. With no user, its HOME is thrown away. */
struct home_owner {
    const char *user, *client, *server;
};

/* Paths are absolute. */
struct sandbox_spec {
    const char *engine;
    struct pins pins;
    const char *command; /* a path, or a bare name to find on PATH */
    struct strings args;
    struct strings env; /* NAME=VALUE */
    struct strings read, write, hide;
    struct strings withheld[2]; /* grants to read and to write, whose folders are there but empty */
    struct strings writable;    /* what any sandbox may write: no symlink in there is followed */
    struct home_owner home;
    struct limits limits;
    struct account account; /* the caller's own, unless that is root */
    int state_fd;
};

struct sandbox {
    pid_t pid;                 /* leads the process group of the engine and the init */
    int input, output, errors; /* the server's stdio, non-blocking; the caller may take them */
    int reports;               /* of what the server does, as in init/deed.h; likewise */
    int control;               /* to the init, which ends the sandbox at EOF; -1 once it is over */
    bool started;              /* the server's program is running, or was */
    const char *engine_version;
    struct allowance allowance;

    /* Private. */
    struct buffer reason, detail;
    bool in_reason, unconfined, killed, leader_reaped;
    int leader_status;
};

/* Does an engine's one-time work ahead of its first sandbox. */
MUST_CHECK bool sandbox_prepare(const char *engine, const struct pins *pins, struct error *err);

MUST_CHECK bool sandbox_start(const struct sandbox_spec *spec, struct sandbox **out,
                              struct error *err);

/* Call it when `control` is readable. It updates `started` and `control`. */
void sandbox_listen(struct sandbox *sandbox);

/* SIGTERM and SIGKILL, for every process inside. */
void sandbox_terminate(struct sandbox *sandbox);
void sandbox_kill(struct sandbox *sandbox);

/* Whether its last process is gone. Ask again after sandbox_listen, and after SIGCHLD. */
bool sandbox_reap(struct sandbox *sandbox);

/* Appends why a sandbox that is gone ended, such as "exited with status 3". A server has
 * no say in those words, so they can go to an agent. */
void sandbox_explain(const struct sandbox *sandbox, struct buffer *out);

/* What else was said of its end, often nothing. It is for admins only, and any bytes. */
struct str sandbox_detail(const struct sandbox *sandbox);

void sandbox_free(struct sandbox **slot);

#endif
