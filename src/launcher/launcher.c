/* The gateway's end of the channel. */
#include "launcher/launcher.h"

#include "base/file.h"
#include "base/memory.h"
#include "launcher/service.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <sys/wait.h>

struct launcher {
    pid_t pid;
    struct channel channel;
    int waker; /* an epoll set: readable also when the socket has room for the queue */
    bool awaiting_room, gone;
};

bool launcher_start(const struct config_origin *origin, int state_fd, struct launcher **out,
                    struct error *err)
{
    struct accounts accounts;
    int pair[2];
    if (!accounts_find(&accounts, err))
        return false;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_errno(err, "cannot make the launcher's socket");
    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int theirs = pair[1];
    AUTO_CLOSE int waker = epoll_create1(EPOLL_CLOEXEC);
    if (waker < 0 ||
        epoll_ctl(waker, EPOLL_CTL_ADD, ours, &(struct epoll_event){.events = EPOLLIN}) < 0)
        return error_errno(err, "cannot watch the launcher's socket");

    pid_t pid = fork();
    if (pid < 0)
        return error_errno(err, "cannot start the launcher");
    if (pid == 0)
        service_run(origin, accounts.sandbox, state_fd, theirs);

    *out = NEW(struct launcher);
    **out = (struct launcher){.pid = pid, .waker = TAKE_FD(waker)};
    channel_open(&(*out)->channel, TAKE_FD(ours));
    return true;
}

void launcher_stop(struct launcher **slot)
{
    AUTO_FREE struct launcher *launcher = TAKE(*slot);
    if (!launcher)
        return;
    shutdown(launcher->channel.fd, SHUT_RDWR);
    channel_close(&launcher->channel);
    close_slot(&launcher->waker);
    TEMP_FAILURE_RETRY(waitpid(launcher->pid, NULL, 0));
}

int launcher_fd(const struct launcher *launcher)
{
    return launcher->waker;
}

static void watch_for_room(struct launcher *launcher)
{
    if (launcher->awaiting_room == (launcher->channel.queued > 0))
        return;
    launcher->awaiting_room = !launcher->awaiting_room;
    struct epoll_event interest = {.events = EPOLLIN | (launcher->awaiting_room ? EPOLLOUT : 0)};
    epoll_ctl(launcher->waker, EPOLL_CTL_MOD, launcher->channel.fd, &interest);
}

static void send_order(struct launcher *launcher, const struct order *order)
{
    if (launcher->gone)
        return;
    channel_send(&launcher->channel, order, sizeof *order, NO_ENCLOSURE);
    watch_for_room(launcher);
}

/* A name that is too long is left empty, which the launcher refuses. */
static void copy_name(char field[NAME_SIZE], const char *name)
{
    if (name && strlen(name) < NAME_SIZE)
        memcpy(field, name, strlen(name) + 1);
}

void launcher_spawn(struct launcher *launcher, const struct spawn_request *request)
{
    struct order order = {.type = ORDER_SPAWN,
                          .id = request->id,
                          .generation = request->generation,
                          .bare = request->bare};
    copy_name(order.server, request->server);
    copy_name(order.user, request->user);
    copy_name(order.client, request->client);
    send_order(launcher, &order);
}

void launcher_reload(struct launcher *launcher)
{
    send_order(launcher, &(struct order){.type = ORDER_RELOAD});
}

void launcher_end(struct launcher *launcher, uint64_t id, bool at_once)
{
    send_order(launcher, &(struct order){.type = at_once ? ORDER_KILL : ORDER_END, .id = id});
}

static void read_policy(const struct enclosure *files, struct launcher_event *event)
{
    struct error err = {0};
    struct buffer *parts[POLICY_FILES] = {&event->text, &event->certificate, &event->key};
    bool whole = files->fds[0] >= 0 || error_set(&err, "out of file descriptors");
    for (size_t i = 0; whole && i < POLICY_FILES; i++)
        whole = fd_read_all(files->fds[i], SIZE_MAX - 1, parts[i], &err);
    struct str own, authorities;
    if (str_split(buffer_str(&event->certificate), STR("\0"), &own, &authorities)) {
        buffer_add(&event->authorities, authorities);
        event->certificate.len = own.len;
    }
    if (whole)
        return;
    launcher_event_free(event);
    event->type = LAUNCHER_BAD_POLICY;
    buffer_printf(&event->text, "cannot receive the policy: %s\n", err.message);
}

/* Returns false if the notice makes no event. */
static bool unpack(struct launcher *launcher, const struct notice *notice,
                   struct enclosure *enclosure, struct launcher_event *event)
{
    event->type = notice->type;
    event->generation = notice->generation;
    event->id = notice->id;
    event->stale = notice->stale;
    event->pid = notice->pid;
    if (notice->type == LAUNCHER_ENDED) {
        buffer_add(&event->text, str_from(notice->text));
    } else if (notice->type != LAUNCHER_STARTED) {
        read_policy(enclosure, event);
    } else if (enclosure->fds[0] < 0) {
        launcher_end(launcher, notice->id, true); /* there was no room for its stdio */
        return false;
    } else {
        event->input = TAKE_FD(enclosure->fds[STDIN_FILENO]);
        event->output = TAKE_FD(enclosure->fds[STDOUT_FILENO]);
        event->errors = TAKE_FD(enclosure->fds[STDERR_FILENO]);
        event->reports = TAKE_FD(enclosure->fds[ENCLOSED_REPORTS]);
        snprintf(event->engine_version, sizeof event->engine_version, "%.*s",
                 (int)sizeof event->engine_version - 1, notice->text);
        memcpy(event->limits, notice->limits, sizeof event->limits);
    }
    return true;
}

bool launcher_receive(struct launcher *launcher, struct launcher_event *event)
{
    *event = (struct launcher_event){.input = -1, .output = -1, .errors = -1, .reports = -1};
    if (launcher->gone)
        return false;
    channel_flush(&launcher->channel);
    watch_for_room(launcher);

    struct notice notice;
    CLEANUP(enclosure_close) struct enclosure enclosure = NO_ENCLOSURE;
    enum receipt receipt = channel_receive(&launcher->channel, &notice, sizeof notice, &enclosure);
    if (receipt != CHANNEL_BROKEN)
        return receipt == RECEIVED && unpack(launcher, &notice, &enclosure, event);

    launcher->gone = true;
    epoll_ctl(launcher->waker, EPOLL_CTL_DEL, launcher->channel.fd, NULL);
    event->type = LAUNCHER_GONE;
    return true;
}

void launcher_event_free(struct launcher_event *event)
{
    if (event->key.data)
        explicit_bzero(event->key.data, event->key.len);
    buffer_free(&event->text);
    buffer_free(&event->certificate);
    buffer_free(&event->key);
    buffer_free(&event->authorities);
    close_slot(&event->input);
    close_slot(&event->output);
    close_slot(&event->errors);
    close_slot(&event->reports);
}
