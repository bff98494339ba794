/* Accepts connections and spreads them over libmicrohttpd daemons. A daemon walks all of its
 * suspended connections at each resume, so one daemon would make every call pay for every idle
 * stream. Small ones, called shards, bound that cost, and let a certificate change without
 * dropping anyone. */
#include "gateway/http_private.h"

#include "base/log.h"
#include "base/memory.h"

#include <event2/listener.h>
#include <sys/epoll.h>
#include <sys/resource.h>

enum {
    SHARD_CONNECTIONS = 128,
    MAX_CONNECTIONS = 65536,
    CONNECTION_MEMORY = 32 * 1024, /* also the limit on a request's headers */
    STALL_SECONDS = 60,
    PASSES_PER_TURN = 4,
    MAX_LISTENERS = 2,
};

/* A connection that goes this long without a known caller's request is closed, however it drips. */
#define UNCLAIMED_LIMIT (STALL_SECONDS * SECOND)
#define LINGER_LIMIT (10 * MILLISECOND)
#define ACCEPT_PAUSE (100 * MILLISECOND)

struct shard {
    struct http_server *server;
    struct MHD_Daemon *daemon;
    struct event *readable, *timer;
    bool secure, retired;
    size_t count, in_phase[PHASE_COUNT];
    bool just_completed, crowded;
    int64_t now;
    TAILQ_HEAD(, connection) connections;
    TAILQ_ENTRY(shard) link;
};

struct listener {
    struct http_server *server;
    struct evconnlistener *socket;
    bool secure;
};

struct http_server {
    struct event_base *loop;
    exchange_begin_fn *begin;
    void *context;
    struct listener listeners[MAX_LISTENERS];
    size_t listener_count;
    char *certificate, *key;
    size_t count, capacity;
    TAILQ_HEAD(, shard) shards;
    TAILQ_HEAD(, connection) unclaimed; /* oldest first */
    struct event *sweep_timer, *accept_timer;

    /* libmicrohttpd does not watch a suspended connection, so this epoll set notices hang-ups. */
    int hang_ups;
    struct event *hang_up_event;
};

void connection_claim(struct connection *connection)
{
    if (take_as(connection->unclaimed_since, 0))
        TAILQ_REMOVE(&connection->server->unclaimed, connection, unclaimed_link);
}

void connection_unclaim(struct connection *connection)
{
    struct http_server *server = connection->server;
    connection_claim(connection);
    connection->unclaimed_since = clock_steady();
    TAILQ_INSERT_TAIL(&server->unclaimed, connection, unclaimed_link);
    if (!evtimer_pending(server->sweep_timer, NULL))
        timer_start(server->sweep_timer, UNCLAIMED_LIMIT);
}

void connection_set_phase(struct connection *connection, enum phase phase)
{
    struct shard *shard = connection->shard;
    shard->in_phase[take_as(connection->exchange.phase, phase)]--;
    shard->in_phase[phase]++;
    shard->just_completed |= phase == PHASE_NONE;
}

/* Suspending and resuming cost four system calls, which is a third of a quick call. So a request
 * first just goes unanswered for a moment, and libmicrohttpd asks about it again on each pass. */
bool connection_may_linger(struct connection *connection)
{
    const struct shard *shard = connection->shard;
    struct exchange *exchange = &connection->exchange;
    if (shard->secure || shard->crowded)
        return false;
    if (exchange->phase != PHASE_LINGERING) {
        connection_set_phase(connection, PHASE_LINGERING);
        exchange->lingering_since = shard->now;
    }
    return shard->now - exchange->lingering_since < LINGER_LIMIT;
}

void connection_wake(struct connection *connection)
{
    enum phase phase = connection->exchange.phase;
    if (phase < PHASE_LINGERING)
        return;
    if (phase == PHASE_SUSPENDED)
        MHD_resume_connection(connection->handle);
    connection_set_phase(connection, PHASE_MOVING);
    run_soon(connection->shard->timer);
}

void connection_begin(struct connection *connection)
{
    connection->server->begin(connection->server->context, &connection->exchange);
}

/* libmicrohttpd then finds the socket closed, and cleans up. */
static void evict(struct connection *connection)
{
    connection_claim(connection);
    shutdown(connection->fd, SHUT_RDWR);
}

static void sweep(ON_EVENT(context))
{
    struct http_server *server = context;
    for (struct connection *oldest; (oldest = TAILQ_FIRST(&server->unclaimed));) {
        int64_t left = oldest->unclaimed_since + UNCLAIMED_LIMIT - clock_steady();
        if (left > 0) {
            timer_start(server->sweep_timer, left);
            return;
        }
        evict(oldest);
    }
}

static void notice_hang_ups(ON_EVENT(context))
{
    struct http_server *server = context;
    struct epoll_event events[SHARD_CONNECTIONS];
    int count = epoll_wait(server->hang_ups, events, (int)ARRAY_LEN(events), 0);
    for (int i = 0; i < count; i++) {
        struct connection *connection = events[i].data.ptr;
        connection->hung_up = true;
        if (connection->exchange.phase >= PHASE_LINGERING)
            exchange_drop(&connection->exchange);
    }
}

static struct connection *connection_new(struct shard *shard, struct MHD_Connection *handle)
{
    struct http_server *server = shard->server;
    struct connection *connection = NEW(struct connection);
    connection->server = server;
    connection->shard = shard;
    connection->handle = handle;
    connection->fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    exchange_setup(connection, server->loop);
    TAILQ_INSERT_TAIL(&shard->connections, connection, shard_link);
    shard->count++;
    shard->in_phase[PHASE_NONE]++;
    server->count++;
    connection_unclaim(connection);
    struct epoll_event watch = {EPOLLRDHUP | EPOLLONESHOT, {.ptr = connection}};
    if (epoll_ctl(server->hang_ups, EPOLL_CTL_ADD, connection->fd, &watch) != 0)
        evict(connection);
    return connection;
}

static void connection_free(struct connection *connection)
{
    epoll_ctl(connection->server->hang_ups, EPOLL_CTL_DEL, connection->fd, NULL);
    exchange_teardown(&connection->exchange);
    connection_claim(connection);
    TAILQ_REMOVE(&connection->shard->connections, connection, shard_link);
    connection->shard->count--;
    connection->shard->in_phase[PHASE_NONE]--;
    connection->server->count--;
    free(connection);
}

static void connection_changed(void *shard, struct MHD_Connection *handle, void **slot,
                               enum MHD_ConnectionNotificationCode change)
{
    if (change == MHD_CONNECTION_NOTIFY_STARTED)
        *slot = connection_new(shard, handle);
    else if (*slot)
        connection_free(TAKE(*slot));
}

static void shard_free(struct shard *shard)
{
    TAILQ_REMOVE(&shard->server->shards, shard, link);
    event_free(shard->readable);
    event_free(shard->timer);
    MHD_stop_daemon(shard->daemon);
    free(shard);
}

/* Returns how long until the daemon needs to run again, or -1 for never. While a request lingers,
 * the daemon always says "at once", which is true only if some other one is moving. */
static int64_t run_daemon(struct shard *shard)
{
    shard->now = clock_steady();
    for (int pass = 0; pass < PASSES_PER_TURN; pass++) {
        MHD_UNSIGNED_LONG_LONG wait = 0;
        shard->just_completed = false;
        MHD_run(shard->daemon);
        bool timed = MHD_get_timeout(shard->daemon, &wait) == MHD_YES;
        bool moving = shard->in_phase[PHASE_MOVING] > 0 || shard->just_completed;
        if (!timed || wait > 0 || (!moving && shard->in_phase[PHASE_LINGERING] > 0)) {
            shard->crowded = false;
            return !timed ? -1 : wait > 0 ? (int64_t)wait * MILLISECOND : LINGER_LIMIT;
        }
    }
    /* A stalled transfer must not make the loop spin, so only the daemon can tell from here on. */
    shard->crowded = shard->in_phase[PHASE_MOVING] > 0;
    return 0;
}

static void run_shard(ON_EVENT(context))
{
    struct shard *shard = context;
    int64_t wait = run_daemon(shard);
    if (shard->count == 0 && (shard->retired || shard != TAILQ_FIRST(&shard->server->shards)))
        shard_free(shard);
    else if (wait >= 0)
        timer_start(shard->timer, wait);
}

/* Paths stay as they were sent, so that "%00" or "%2F" cannot make one read as another. */
static size_t keep_escapes(void *unused, struct MHD_Connection *handle, char *text)
{
    (void)unused;
    (void)handle;
    return strlen(text);
}

static struct shard *shard_new(struct http_server *server, const char *certificate, const char *key)
{
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END, 0, NULL},
    };
    AUTO_FREE struct shard *shard = NEW(struct shard);
    shard->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_TURBO |
            MHD_USE_SUPPRESS_DATE_NO_CLOCK | (certificate ? MHD_USE_TLS : 0),
        0, NULL, NULL, exchange_handle, NULL,                           //
        MHD_OPTION_NOTIFY_CONNECTION, connection_changed, shard,        //
        MHD_OPTION_NOTIFY_COMPLETED, exchange_completed, NULL,          //
        MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,               //
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,  //
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)STALL_SECONDS,         //
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,                           //
        MHD_OPTION_ARRAY, certificate ? tls : &tls[ARRAY_LEN(tls) - 1], //
        MHD_OPTION_END);
    if (!shard->daemon)
        return NULL;
    shard->server = server;
    shard->secure = certificate != NULL;
    TAILQ_INIT(&shard->connections);
    int fd = MHD_get_daemon_info(shard->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    shard->readable = event_new(server->loop, fd, EV_READ | EV_PERSIST, run_shard, shard);
    shard->timer = evtimer_new(server->loop, run_shard, shard);
    event_add(shard->readable, NULL);
    TAILQ_INSERT_TAIL(&server->shards, shard, link);
    return TAKE(shard);
}

static struct shard *shard_with_room(struct http_server *server, bool secure)
{
    TAILQ_FOREACH_SAFE (shard, &server->shards, link)
        if (shard->secure == secure && !shard->retired && shard->count < SHARD_CONNECTIONS)
            return shard;
    return shard_new(server, secure ? server->certificate : NULL, server->key);
}

static void accept_connection(struct evconnlistener *socket, evutil_socket_t fd,
                              struct sockaddr *address, int address_len, void *context)
{
    (void)socket;
    const struct listener *listener = context;
    struct http_server *server = listener->server;
    bool full = server->count >= server->capacity;
    struct connection *oldest = TAILQ_FIRST(&server->unclaimed);
    struct shard *shard = full && !oldest ? NULL : shard_with_room(server, listener->secure);
    if (!shard) {
        close(fd);
        return;
    }
    if (full)
        evict(oldest);
    MHD_add_connection(shard->daemon, fd, address, (socklen_t)address_len);
    run_soon(shard->timer);
}

static void pause_accepting(struct evconnlistener *socket, void *context)
{
    const struct listener *listener = context;
    log_line("cannot accept a connection: %s", strerror(errno));
    evconnlistener_disable(socket);
    timer_start(listener->server->accept_timer, ACCEPT_PAUSE);
}

static void resume_accepting(ON_EVENT(context))
{
    struct http_server *server = context;
    for (size_t i = 0; i < server->listener_count; i++)
        evconnlistener_enable(server->listeners[i].socket);
}

bool http_server_listen(struct http_server *server, int fd, bool secure, struct error *err)
{
    struct listener *listener = &server->listeners[server->listener_count];
    *listener = (struct listener){.server = server, .secure = secure};
    if (server->hang_ups >= 0)
        listener->socket =
            evconnlistener_new(server->loop, accept_connection, listener,
                               LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, SOMAXCONN, fd);
    if (!listener->socket) {
        close_slot(&fd);
        return error_errno(err, "cannot listen");
    }
    evconnlistener_set_error_cb(listener->socket, pause_accepting);
    server->listener_count++;
    return true;
}

bool http_server_set_certificate(struct http_server *server, struct str certificate, struct str key,
                                 struct error *err)
{
    if (str_is(certificate, server->certificate) && str_is(key, server->key))
        return true;
    AUTO_FREE char *certificate_text = copy_text(certificate);
    AUTO_FREE char *key_text = copy_text(key);
    struct shard *fresh = shard_new(server, certificate_text, key_text);
    if (!fresh)
        return error_set(err, "the TLS certificate and key are not a matching pair in PEM form");
    TAILQ_FOREACH_SAFE (shard, &server->shards, link) {
        shard->retired = shard->secure && shard != fresh;
        if (shard->retired)
            run_soon(shard->timer);
    }
    free(server->certificate);
    free(server->key);
    server->certificate = TAKE(certificate_text);
    server->key = TAKE(key_text);
    return true;
}

size_t http_server_capacity(const struct http_server *server)
{
    return server->capacity;
}

/* A quarter of the descriptors is kept for sandboxes and files. */
static size_t connection_capacity(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    rlim_t share = files.rlim_cur / 4 * 3;
    return share < MAX_CONNECTIONS ? share : MAX_CONNECTIONS;
}

struct http_server *http_server_new(struct event_base *loop, exchange_begin_fn *begin,
                                    void *context)
{
    struct http_server *server = NEW(struct http_server);
    *server = (struct http_server){
        .loop = loop,
        .begin = begin,
        .context = context,
        .capacity = connection_capacity(),
        .sweep_timer = evtimer_new(loop, sweep, server),
        .accept_timer = evtimer_new(loop, resume_accepting, server),
        .hang_ups = epoll_create1(EPOLL_CLOEXEC),
    };
    TAILQ_INIT(&server->shards);
    TAILQ_INIT(&server->unclaimed);
    server->hang_up_event =
        event_new(loop, server->hang_ups, EV_READ | EV_PERSIST, notice_hang_ups, server);
    event_add(server->hang_up_event, NULL);
    return server;
}

/* A daemon may be stopped only with nothing suspended. */
static void shard_finish(struct shard *shard)
{
    run_daemon(shard);
    TAILQ_FOREACH_SAFE (connection, &shard->connections, shard_link) {
        connection->hung_up = true;
        exchange_drop(&connection->exchange);
    }
    MHD_run(shard->daemon);
    shard_free(shard);
}

void http_server_free(struct http_server **slot)
{
    struct http_server *server = TAKE(*slot);
    if (!server)
        return;
    for (size_t i = 0; i < server->listener_count; i++)
        evconnlistener_free(server->listeners[i].socket);
    TAILQ_FOREACH_SAFE (shard, &server->shards, link)
        shard_finish(shard);
    event_free(server->sweep_timer);
    event_free(server->accept_timer);
    event_free(server->hang_up_event);
    close_slot(&server->hang_ups);
    free(server->certificate);
    free(server->key);
    free(server);
}
