/* The launcher's life: one loop over the gateway's socket and every sandbox's control socket. */
#include "launcher/service.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

/* Past this many unsent notices, the launcher takes no orders until the gateway has caught up. */
enum { MAX_BACKLOG = 64 };

enum { WATCH_GATEWAY, WATCH_CHILDREN, WATCH_FIRST_JOB };

#define TIME_TO_DIE (5 * SECOND)

/* Keeps standard error and the two descriptors. Any other might be a pipe that someone waits on. */
static bool shed_descriptors(int *state_fd, int *socket)
{
    /* Opened anew, so as to share no lock that the gateway takes on the folder. */
    int folder = openat(*state_fd, ".", O_PATH | O_CLOEXEC);
    *state_fd = fcntl(folder, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    *socket = fcntl(*socket, F_DUPFD_CLOEXEC, *state_fd + 1);
    if (*state_fd < 0 || *socket < 0)
        return false;
    for (int fd = 0; fd < *socket; fd++)
        if (fd != STDERR_FILENO && fd != *state_fd)
            close(fd);
    int null;
    do
        null = open("/dev/null", O_RDWR);
    while (null >= 0 && null <= STDERR_FILENO);
    return null >= 0 && close(null) == 0 && close_range((unsigned)*socket + 1, ~0U, 0) == 0;
}

/* Returns a descriptor that reports SIGCHLD. Signals meant for the whole group, from a terminal
 * or a service manager, are blocked: the gateway decides when things end. */
static int take_over_signals(void)
{
    static const int blocked[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGTSTP, SIGTTOU};
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    for (size_t i = 0; i < ARRAY_LEN(blocked); i++)
        sigaddset(&set, blocked[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return fd;
}

static bool settle_in(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0)
        return false;
    files.rlim_cur = files.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &files) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 &&
           prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NAME, "postern-launch") == 0;
}

static void listen_to(struct service *service, struct job *job)
{
    struct sandbox *sandbox = job->sandbox;
    sandbox_listen(sandbox);
    if (!sandbox->started || sandbox->input < 0)
        return;
    struct notice notice = {.type = LAUNCHER_STARTED, .id = job->id, .pid = sandbox->pid};
    snprintf(notice.text, sizeof notice.text, "%s", sandbox->engine_version);
    snprintf(notice.limits, sizeof notice.limits, "%s", buffer_text(&sandbox->allowance.summary));
    struct enclosure stdio = {{TAKE_FD(sandbox->input), TAKE_FD(sandbox->output),
                               TAKE_FD(sandbox->errors), TAKE_FD(sandbox->reports)}};
    channel_send(&service->channel, &notice, sizeof notice, stdio);
}

static void finish(struct service *service, struct job *job)
{
    AUTO_BUFFER struct buffer why = {0};
    sandbox_explain(job->sandbox, &why);
    struct str detail = sandbox_detail(job->sandbox);
    if (detail.len > 0) {
        log_line("server \"%s\": %s: %.*s", job->server, buffer_text(&why), STR_ARG(detail));
        buffer_add(&why, STR("; the gateway's log has more"));
    }
    notify_ended(service, job->id, buffer_text(&why), false);
    LIST_REMOVE(job, link);
    service->job_count--;
    sandbox_free(&job->sandbox);
    free(job);
}

/* Returns the earlier of `wake` and the job's next deadline. */
static int64_t keep_deadlines(struct job *job, int64_t now, int64_t wake)
{
    if (job->terminate_at && job->terminate_at <= now) {
        job->terminate_at = 0;
        sandbox_terminate(job->sandbox);
    }
    if (job->kill_at && job->kill_at <= now) {
        job->kill_at = 0;
        sandbox_kill(job->sandbox);
    }
    int64_t due = job->terminate_at ? job->terminate_at : job->kill_at;
    return due && due < wake ? due : wake;
}

/* Waits for anything to happen, but no later than `wake`, and tends the sandboxes. Returns what
 * poll says of the gateway's socket. */
static int tend(struct service *service, int children, struct pollfd gateway, int64_t wake)
{
    AUTO_FREE struct pollfd *watches =
        allocate(WATCH_FIRST_JOB + service->job_count, sizeof *watches);
    watches[WATCH_GATEWAY] = gateway;
    watches[WATCH_CHILDREN] = (struct pollfd){children, POLLIN, 0};
    int64_t now = clock_steady();
    size_t count = WATCH_FIRST_JOB;
    struct job *job;
    LIST_FOREACH (job, &service->jobs, link) {
        wake = keep_deadlines(job, now, wake);
        watches[count++] = (struct pollfd){job->sandbox->control, POLLIN, 0};
    }
    poll(watches, count, wake > now ? (int)((wake - now) / MILLISECOND) + 1 : 0);

    struct signalfd_siginfo signal;
    if (watches[WATCH_CHILDREN].revents && read(children, &signal, sizeof signal) < 0)
        log_line("launcher: cannot read a signal: %s", strerror(errno));
    job = LIST_FIRST(&service->jobs);
    for (size_t i = WATCH_FIRST_JOB; job; i++) {
        struct job *next = LIST_NEXT(job, link);
        if (watches[i].revents)
            listen_to(service, job);
        if (sandbox_reap(job->sandbox))
            finish(service, job);
        job = next;
    }
    return watches[WATCH_GATEWAY].revents;
}

/* Returns false once the gateway is gone, or has broken the protocol. */
static bool take_order(struct service *service)
{
    struct order order;
    enum receipt receipt = channel_receive(&service->channel, &order, sizeof order, NULL);
    if (receipt == NOTHING_YET || (receipt == RECEIVED && order_obey(service, &order)))
        return true;
    log_line("launcher: the gateway sent a message that is not allowed");
    return false;
}

static void serve(struct service *service, int children)
{
    struct channel *channel = &service->channel;
    for (;;) {
        int64_t wake = source_watch(&service->source, channel, clock_steady());
        int wanted = (channel->queued < MAX_BACKLOG ? POLLIN : 0) | (channel->queued ? POLLOUT : 0);
        int ready = tend(service, children, (struct pollfd){channel->fd, (short)wanted, 0}, wake);
        if ((ready & (POLLHUP | POLLERR)) || ((ready & POLLIN) && !take_order(service)))
            return;
        channel_flush(channel);
    }
}

static void end_all(struct service *service, int children)
{
    struct job *job;
    LIST_FOREACH (job, &service->jobs, link)
        sandbox_kill(job->sandbox);
    int64_t limit = clock_steady() + TIME_TO_DIE;
    while (service->job_count > 0 && clock_steady() < limit)
        tend(service, children, (struct pollfd){.fd = -1}, limit);
}

void service_run(const struct config_origin *origin, struct account account, int state_fd,
                 int socket)
{
    int children = shed_descriptors(&state_fd, &socket) ? take_over_signals() : -1;
    if (children < 0 || !settle_in()) {
        log_line("launcher: cannot start: %s", strerror(errno));
        _exit(EXIT_FAILURE);
    }
    struct service service = {.source.origin = origin, .account = account, .state_fd = state_fd};
    channel_open(&service.channel, socket);
    limits_open();
    source_load(&service.source, &service.channel);

    struct error err;
    const struct policy *policy = service.source.policy;
    struct pins pins = policy ? pins_of(policy) : (struct pins){0};
    if (policy && policy->server_count > 0 && !sandbox_prepare(policy->engine, &pins, &err))
        log_line("no server can start: %s", err.message);

    serve(&service, children);
    end_all(&service, children);
    limits_close();
#ifdef __SANITIZE_ADDRESS__
    __lsan_do_leak_check();
#endif
    _exit(EXIT_SUCCESS); /* not exit: the handlers and the buffered output are the gateway's */
}
