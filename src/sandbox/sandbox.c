#include "sandbox/sandbox.h"

#include "base/memory.h"
#include "base/text.h"
#include "sandbox/child.h"
#include "sandbox/init/plan.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { MAX_REPORT = 1000 };

static const struct engine *const engines[] = {&namespace_engine, &gvisor_engine, &host_engine,
                                               NULL};

static const struct engine *prepare(const char *name, const struct pins *pins, const char **version,
                                    struct error *err)
{
    for (size_t i = 0; engines[i]; i++)
        if (!strcmp(engines[i]->name, name))
            return (*version = engines[i]->prepare(pins, err)) ? engines[i] : NULL;
    error_set(err, "there is no engine named %s", name);
    return NULL;
}

bool sandbox_prepare(const char *engine, const struct pins *pins, struct error *err)
{
    const char *version;
    return prepare(engine, pins, &version, err);
}

/* The pipe is the sandbox user's, or the server could not open it again as /dev/stdout. */
static bool make_pipe(int *reader, int *writer, struct account account)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    *reader = ends[0];
    *writer = ends[1];
    return geteuid() != 0 || fchown(*reader, account.uid, account.gid) == 0;
}

static bool connect_ends(struct sandbox *sandbox, struct child_ends *ends, struct account account)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return false;
    sandbox->control = pair[0];
    ends->control = pair[1];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return false;
    sandbox->reports = pair[0];
    ends->reports = pair[1];
    return make_pipe(&ends->stdio[STDIN_FILENO], &sandbox->input, account) &&
           make_pipe(&sandbox->output, &ends->stdio[STDOUT_FILENO], account) &&
           make_pipe(&sandbox->errors, &ends->stdio[STDERR_FILENO], account) &&
           fcntl(sandbox->input, F_SETFL, O_NONBLOCK) == 0 &&
           fcntl(sandbox->output, F_SETFL, O_NONBLOCK) == 0 &&
           fcntl(sandbox->errors, F_SETFL, O_NONBLOCK) == 0;
}

static void close_ends(struct child_ends *ends)
{
    for (int i = 0; i < STDIO_COUNT; i++)
        close_slot(&ends->stdio[i]);
    close_slot(&ends->control);
    close_slot(&ends->reports);
}

bool sandbox_start(const struct sandbox_spec *spec, struct sandbox **out, struct error *err)
{
    CLEANUP(sandbox_free) struct sandbox *sandbox = NEW(struct sandbox);
    *sandbox =
        (struct sandbox){.input = -1, .output = -1, .errors = -1, .reports = -1, .control = -1};
    const struct engine *engine = prepare(spec->engine, &spec->pins, &sandbox->engine_version, err);
    if (!engine || !allowance_make(&sandbox->allowance, spec->engine, spec->limits, err))
        return false;

    sandbox->unconfined = engine->unconfined;

    CLEANUP(close_ends) struct child_ends ends = {{-1, -1, -1}, -1, -1};
    if (!connect_ends(sandbox, &ends, spec->account))
        return error_errno(err, "cannot make the server's pipes");
    pid_t launcher = getpid();
    sandbox->pid = allowance_fork(&sandbox->allowance);
    if (sandbox->pid < 0)
        return error_errno(err, "cannot start a process");
    if (sandbox->pid == 0)
        child_run(engine, spec, &sandbox->allowance, &ends, launcher);
    *out = TAKE(sandbox);
    return true;
}

/* The leader is reaped only after the control socket has closed, so until then its number cannot
 * have passed to a stranger. It is named on its own too, as it may not have made its group yet. */
static void kill_group(const struct sandbox *sandbox)
{
    if (sandbox->control < 0)
        return;
    kill(sandbox->pid, SIGKILL);
    kill(-sandbox->pid, SIGKILL);
}

void sandbox_listen(struct sandbox *sandbox)
{
    char bytes[MAX_REPORT];
    ssize_t got = recv(sandbox->control, bytes, sizeof bytes, MSG_DONTWAIT);
    for (ssize_t i = 0; i < got; i++) {
        struct buffer *words = sandbox->in_reason ? &sandbox->reason : &sandbox->detail;
        if (bytes[i] == CONTROL_STARTED)
            sandbox->started = true;
        else if (bytes[i] == CONTROL_REASON || bytes[i] == CONTROL_DETAIL)
            sandbox->in_reason = bytes[i] == CONTROL_REASON && sandbox->reason.len == 0;
        else if (words->len < MAX_REPORT)
            buffer_add_byte(words, bytes[i]);
    }
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
        kill_group(sandbox);
        close_slot(&sandbox->control);
    }
}

void sandbox_terminate(struct sandbox *sandbox)
{
    if (sandbox->control >= 0)
        send(sandbox->control, &(char){CONTROL_TERMINATE}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void sandbox_kill(struct sandbox *sandbox)
{
    sandbox->killed = true;
    if (!sandbox->unconfined) {
        kill_group(sandbox);
    } else if (sandbox->control >= 0) {
        /* With no PID namespace, the init has to live until it has ended the rest. */
        shutdown(sandbox->control, SHUT_WR);
        kill(sandbox->pid, SIGCONT);
    }
}

bool sandbox_reap(struct sandbox *sandbox)
{
    if (sandbox->control >= 0)
        return false;
    if (!sandbox->leader_reaped && waitpid(sandbox->pid, &sandbox->leader_status, WNOHANG) == 0)
        return false;
    sandbox->leader_reaped = true;

    /* An orphaned init comes to this process, and can be reaped once its namespace is empty. */
    pid_t reaped;
    do
        reaped = waitpid(-sandbox->pid, NULL, WNOHANG);
    while (reaped > 0);
    return reaped < 0;
}

static bool lacks_user_namespaces(struct str report)
{
    return str_starts_with(report, STR("bwrap: ")) &&
           (str_contains(report, STR("new namespace")) || str_contains(report, STR("uid map")) ||
            str_contains(report, STR("RTM_NEWADDR")));
}

struct str sandbox_detail(const struct sandbox *sandbox)
{
    return str_trim(buffer_str(&sandbox->detail));
}

void sandbox_explain(const struct sandbox *sandbox, struct buffer *out)
{
    if (sandbox->reason.len > 0)
        text_add_visible(out, buffer_str(&sandbox->reason));
    else if (lacks_user_namespaces(sandbox_detail(sandbox)))
        buffer_add(out, STR("user namespaces are unavailable"));
    else if (sandbox->killed)
        buffer_add(out, STR("killed by the gateway"));
    else if (WIFSIGNALED(sandbox->leader_status))
        buffer_printf(out, "its sandbox was killed by signal %d", WTERMSIG(sandbox->leader_status));
    else
        buffer_printf(out, "its sandbox ended with status %d", WEXITSTATUS(sandbox->leader_status));
    allowance_explain(&sandbox->allowance, out);
}

void sandbox_free(struct sandbox **slot)
{
    AUTO_FREE struct sandbox *sandbox = TAKE(*slot);
    if (!sandbox)
        return;
    close_slot(&sandbox->input);
    close_slot(&sandbox->output);
    close_slot(&sandbox->errors);
    close_slot(&sandbox->reports);
    close_slot(&sandbox->control);
    buffer_free(&sandbox->reason);
    buffer_free(&sandbox->detail);
    allowance_free(&sandbox->allowance);
}
