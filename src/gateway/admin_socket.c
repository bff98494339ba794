/* The gateway's end of the admin socket. A connection alternates between one request and its
 * reply. A request is answered as soon as its last byte is read, so a command that finds its bytes
 * unread when the gateway stops knows that nothing was done. */
#include "auth/user.h"
#include "base/file.h"
#include "base/memory.h"
#include "gateway/admin_handlers.h"

#include <sys/queue.h>

enum { MAX_CONNECTIONS = 128, READ_SIZE = 4096 };
static const struct timeval patience = {.tv_sec = 30};
static const struct timeval accept_pause = {.tv_usec = 50000};

struct connection {
    LIST_ENTRY(connection) link;
    struct admin_socket *socket;
    struct admin_session session;
    int fd;
    struct event *readable, *writable;
    struct buffer request, reply;
    size_t sent;
};

struct admin_socket {
    struct event_base *loop;
    struct admin *admin;
    int state_fd, fd;
    struct event *acceptable, *resume;
    uid_t owner;
    char *owner_name, *root_name;
    LIST_HEAD(, connection) connections;
    size_t count;
};

struct sockaddr_un admin_address(int state_fd)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct fd_path path = fd_path(state_fd, ADMIN_SOCKET);
    memcpy(address.sun_path, path.text, strlen(path.text));
    return address;
}

static void connection_free(struct connection *connection)
{
    LIST_REMOVE(connection, link);
    connection->socket->count--;
    event_free(connection->readable);
    event_free(connection->writable);
    close(connection->fd);
    buffer_free(&connection->request);
    buffer_free(&connection->reply);
    free(connection);
}

static void hang_up(struct connection *connection)
{
    admin_token_take_back(&connection->session);
    connection_free(connection);
}

/* A command that has borrowed a token stays for as long as its call takes. */
static void await_request(struct connection *connection)
{
    event_add(connection->readable, connection->session.lent_token[0] ? NULL : &patience);
}

static bool must_wait(void)
{
    return errno == EAGAIN || errno == EINTR;
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    struct connection *connection = context;
    struct str rest = str_skip(buffer_str(&connection->reply), connection->sent);
    ssize_t sent = send(fd, rest.data, rest.len, MSG_NOSIGNAL);
    if (what == EV_TIMEOUT || (sent < 0 && !must_wait())) {
        hang_up(connection);
    } else if (sent == (ssize_t)rest.len) {
        buffer_free(&connection->reply);
        connection->sent = 0;
        await_request(connection);
    } else {
        connection->sent += sent > 0 ? (size_t)sent : 0;
        event_add(connection->writable, &patience);
    }
}

static void answer(struct connection *connection)
{
    json_auto_t *request =
        json_loadb(connection->request.data, connection->request.len, JSON_REJECT_DUPLICATES, NULL);
    connection->request.len = 0;
    json_auto_t *reply = admin_answer(&connection->session, request);
    AUTO_FREE char *text = json_dumps(reply, JSON_COMPACT);
    buffer_add(&connection->reply, str_from(text));
    buffer_add_byte(&connection->reply, '\n');
    on_writable(connection->fd, EV_WRITE, connection);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct connection *connection = context;
    struct buffer *request = &connection->request;
    ssize_t got = what == EV_TIMEOUT ? 0 : read(fd, buffer_reserve(request, READ_SIZE), READ_SIZE);
    request->len += got > 0 ? (size_t)got : 0;
    if (got == 0 || (got < 0 && !must_wait()) || request->len > MAX_ADMIN_REQUEST)
        hang_up(connection);
    else if (str_ends_with(buffer_str(request), STR("\n")))
        answer(connection);
    else
        await_request(connection);
}

/* NULL if the peer is no admin. */
static const char *admin_name(const struct admin_socket *socket, int fd)
{
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return NULL;
    if (peer.uid == 0)
        return socket->root_name;
    return peer.uid == socket->owner ? socket->owner_name : NULL;
}

static void on_acceptable(evutil_socket_t listener, short what, void *context)
{
    (void)what;
    struct admin_socket *socket = context;
    AUTO_CLOSE int fd = -1;
    if (socket->count < MAX_CONNECTIONS)
        fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        /* Commands wait in the backlog meanwhile. */
        event_add(socket->resume, &accept_pause);
        return;
    }
    event_add(socket->acceptable, NULL);

    const char *actor = admin_name(socket, fd);
    if (!actor) {
        struct str refusal = STR("{\"error\":\"only root and the gateway's user are admins\"}\n");
        send(fd, refusal.data, refusal.len, MSG_NOSIGNAL);
        return;
    }
    struct connection *connection = NEW(struct connection);
    connection->socket = socket;
    connection->session = (struct admin_session){.admin = socket->admin, .actor = actor};
    connection->readable = event_new(socket->loop, fd, EV_READ, on_readable, connection);
    connection->writable = event_new(socket->loop, fd, EV_WRITE, on_writable, connection);
    connection->fd = TAKE_FD(fd);
    LIST_INSERT_HEAD(&socket->connections, connection, link);
    socket->count++;
    await_request(connection);
}

static void on_resume(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    event_add(((struct admin_socket *)context)->acceptable, NULL);
}

bool admin_socket_open(struct event_base *loop, int state_fd, struct admin *admin,
                       struct admin_socket **out, struct error *err)
{
    /* The caller holds the lock, so a socket that is there belongs to a gateway that has died. */
    unlinkat(state_fd, ADMIN_SOCKET, 0);
    struct sockaddr_un address = admin_address(state_fd);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, &address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_errno(err, "cannot listen on " ADMIN_SOCKET);

    struct admin_socket *opened = NEW(struct admin_socket);
    *opened = (struct admin_socket){
        .loop = loop,
        .admin = admin,
        .state_fd = state_fd,
        .acceptable = event_new(loop, fd, EV_READ, on_acceptable, opened),
        .resume = evtimer_new(loop, on_resume, opened),
        .owner = geteuid(),
        .owner_name = user_name_of(geteuid()),
        .root_name = user_name_of(0),
    };
    opened->fd = TAKE_FD(fd);
    event_add(opened->acceptable, NULL);
    *out = opened;
    return true;
}

void admin_socket_close(struct admin_socket **slot)
{
    struct admin_socket *socket = TAKE(*slot);
    if (!socket)
        return;
    unlinkat(socket->state_fd, ADMIN_SOCKET, 0);
    /* Lent tokens end with the gateway's memory. */
    for (struct connection *next = LIST_FIRST(&socket->connections); next;) {
        struct connection *connection = next;
        next = LIST_NEXT(connection, link);
        connection_free(connection);
    }
    event_free(socket->acceptable);
    event_free(socket->resume);
    close(socket->fd);
    free(socket->owner_name);
    free(socket->root_name);
    free(socket);
}
