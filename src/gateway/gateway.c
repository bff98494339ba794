/* Brings the gateway up in the order that privilege demands, runs its loop, and takes it down. */
#include "base/log.h"
#include "base/memory.h"
#include "egress/dialler.h"
#include "gateway/endpoint.h"
#include "gateway/listen.h"
#include "gateway/loop.h"
#include "gateway/principal.h"
#include "gateway/reload.h"
#include "gateway/sandboxed.h"
#include "gateway/server_log.h"
#include "gateway/status.h"
#include "launcher/privilege.h"
#include "policy/url.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

enum { EXIT_BAD_POLICY = 2 };

/* For remote servers to hear that their sessions have ended. */
#define FAREWELL_PATIENCE SECOND

/* What only this file needs to know of. */
struct run {
    struct gateway gateway;
    int state_fd, lock_fd, network_fd;
    struct launcher_event first_policy;
    struct admin_live hooks;
    struct admin_socket *admin_socket;
    struct event *events[4];
};

static void stop(ON_EVENT(context))
{
    event_base_loopbreak(((struct gateway *)context)->loop);
}

static void ask_for_reload(ON_EVENT(context))
{
    launcher_reload(((struct gateway *)context)->launcher);
}

static void review_tokens(ON_EVENT(gateway))
{
    principals_review(gateway, false);
}

static void hear_launcher(ON_EVENT(context))
{
    struct gateway *gateway = context;
    for (struct launcher_event event; launcher_receive(gateway->launcher, &event);) {
        bool gone = event.type == LAUNCHER_GONE;
        if (event.type == LAUNCHER_STARTED || event.type == LAUNCHER_ENDED)
            sandboxed_event(gateway, &event);
        else if (!gone)
            reload_policy(gateway, &event);
        launcher_event_free(&event);
        if (gone) {
            log_line("stopping, because the launcher has died and every sandbox with it");
            gateway->exit_status = EXIT_FAILURE;
            event_base_loopbreak(gateway->loop);
            return;
        }
    }
}

static bool receive_first_policy(struct run *run, struct error *err)
{
    struct gateway *gateway = &run->gateway;
    struct launcher_event *event = &run->first_policy;
    while (!launcher_receive(gateway->launcher, event))
        poll(&(struct pollfd){.fd = launcher_fd(gateway->launcher), .events = POLLIN}, 1, -1);
    if (event->type == LAUNCHER_GONE)
        return error_set(err, "the launcher died as it started");
    gateway->admin.policy = reload_compile(gateway, event);
    if (gateway->admin.policy)
        return true;
    fputs(buffer_text(&gateway->policy_problems), stderr);
    gateway->exit_status = EXIT_BAD_POLICY;
    return error_set(err, "the policy has errors");
}

/* The launcher must exist before anything that it should not inherit, and a low port needs root. */
static bool start_privileged(struct run *run, struct error *err)
{
    struct gateway *gateway = &run->gateway;
    const struct config_origin *origin = &gateway->options->origin;
    if (!state_folder_open(origin->state_path, true, &run->state_fd, err) ||
        !launcher_start(origin, run->state_fd, &gateway->launcher, err) ||
        !receive_first_policy(run, err))
        return false;
    gateway->bound = policy_of(gateway)->listen;
    bool bound =
        gateway->options->transient || listen_on_network(&gateway->bound, &run->network_fd,
                                                         gateway->url, sizeof gateway->url, err);

    struct rlimit files = {0};
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* A gateway that is running already is the likelier cause of a taken port, so the lock is heard
     * first. */
    return privilege_drop(err) && admin_lock(run->state_fd, &run->lock_fd, err) && bound;
}

static void *allocate_for_libevent(size_t size)
{
    return reallocate(NULL, size, 1);
}

static void *reallocate_for_libevent(void *memory, size_t size)
{
    return reallocate(memory, size, 1);
}

/* A transient gateway listens on none, and keeps away from the one that `serve` would take. */
static int own_port(const struct gateway *gateway)
{
    struct url url;
    struct error err;
    if (url_parse(str_from(gateway->url), &url, &err))
        return url.port;
    return ntohs(((const struct sockaddr_in *)&gateway->bound.address)->sin_port);
}

static bool start_loop(struct run *run, struct error *err)
{
    struct gateway *gateway = &run->gateway;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    event_set_mem_functions(allocate_for_libevent, reallocate_for_libevent, free);
    struct event_base *loop = gateway->loop = event_base_new();
    if (!loop)
        return error_errno(err, "cannot make an event loop");
    gateway->dialler = dialler_new(loop, own_port(gateway));
    gateway->expiry_timer = evtimer_new(loop, review_tokens, gateway);
    run->events[0] = evsignal_new(loop, SIGTERM, stop, gateway);
    run->events[1] = evsignal_new(loop, SIGINT, stop, gateway);
    run->events[2] = evsignal_new(loop, SIGHUP, ask_for_reload, gateway);
    run->events[3] = event_new(loop, launcher_fd(gateway->launcher), EV_READ | EV_PERSIST,
                               hear_launcher, gateway);
    for (size_t i = 0; i < ARRAY_LEN(run->events); i++)
        event_add(run->events[i], NULL);
    return true;
}

static bool start_serving(struct run *run, struct error *err)
{
    struct gateway *gateway = &run->gateway;
    if (!store_open(run->state_fd, &gateway->admin.store, err) ||
        !audit_open(run->state_fd, &gateway->admin.audit, err))
        return false;
    gateway->recorder = recorder_new(gateway);
    gateway->http = http_server_new(gateway->loop, endpoint_begin, gateway);
    run->hooks = status_hooks(gateway);
    gateway->admin.live = &run->hooks;

    int local_fd = -1;
    return reload_take_effect(gateway, &run->first_policy, err) &&
           (run->network_fd < 0 ||
            http_server_listen(gateway->http, TAKE_FD(run->network_fd),
                               gateway->bound.tls == TLS_CERTIFICATE, err)) &&
           listen_in_folder(run->state_fd, &local_fd, err) &&
           http_server_listen(gateway->http, local_fd, false, err) &&
           admin_socket_open(gateway->loop, run->state_fd, &gateway->admin, &run->admin_socket,
                             err) &&
           privilege_confine(err);
}

static void announce(const struct gateway *gateway)
{
    AUTO_CLOSE int ready_fd = gateway->options->ready_fd;
    if (!gateway->options->transient)
        log_line("serving %s", gateway->url);
    if (ready_fd >= 0 && write(ready_fd, "", 1) != 1)
        log_line("cannot say that the gateway is ready: %s", strerror(errno));
}

static void take_down(struct run *run)
{
    struct gateway *gateway = &run->gateway;
    admin_socket_close(&run->admin_socket);
    if (gateway->http)
        unlinkat(run->state_fd, MCP_SOCKET, 0);
    principals_stop(gateway);
    if (gateway->expiry_timer)
        event_del(gateway->expiry_timer);
    http_server_free(&gateway->http);
    for (size_t i = 0; i < ARRAY_LEN(run->events); i++)
        if (run->events[i] && event_get_callback(run->events[i]) != stop)
            event_del(run->events[i]);
    launcher_stop(&gateway->launcher);
    sandboxed_free_all(gateway);
    dialler_free(&gateway->dialler, FAREWELL_PATIENCE);
    if (gateway->loop)
        event_base_loop(gateway->loop, EVLOOP_NONBLOCK); /* what was left to be freed later */
    recorder_free(&gateway->recorder);
    principals_free(gateway);
    server_logs_free(gateway);
    audit_close(&gateway->admin.audit);
    store_close(&gateway->admin.store);
    policy_release(&gateway->admin.policy);
    buffer_free(&gateway->policy_problems);
    launcher_event_free(&run->first_policy);
    if (gateway->loop) {
        for (size_t i = 0; i < ARRAY_LEN(run->events); i++)
            event_free(run->events[i]);
        event_free(gateway->expiry_timer);
        event_base_free(gateway->loop);
    }
    close_slot(&run->network_fd);
    close_slot(&run->lock_fd);
    close_slot(&run->state_fd);
}

int gateway_run(const struct gateway_options *options)
{
    struct run run = {
        .gateway = {.options = options, .started = clock_wall(), .exit_status = EXIT_FAILURE},
        .state_fd = -1,
        .lock_fd = -1,
        .network_fd = -1,
        .first_policy = {.input = -1, .output = -1, .errors = -1},
    };
    struct gateway *gateway = &run.gateway;
    TAILQ_INIT(&gateway->principals);
    TAILQ_INIT(&gateway->instances);
    /* A session outlasts a restart, and its late answer must not meet a new question. */
    gateway->last_ask_number = (uint64_t)gateway->started;
    struct error err;
    if (start_privileged(&run, &err) && start_loop(&run, &err) && start_serving(&run, &err)) {
        gateway->exit_status = EXIT_SUCCESS;
        announce(gateway);
        loop_run(gateway->loop);
    } else {
        log_line("cannot start: %s", err.message);
    }
    take_down(&run);
    return gateway->exit_status;
}
