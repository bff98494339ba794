#include "client.h"

#include "base/clock.h"
#include "base/json_span.h"
#include "base/memory.h"

#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#define HANDSHAKE_REVISION "2025-06-18" /* the newest that every peer speaks */

enum { STALL_MS = 30000 };

struct client client;
static struct session sessions[MAX_CALLERS];
static int epoll_fd;

static void take_answer(struct session *session, struct str message, int64_t arrived)
{
    struct str id = NO_STR, result = NO_STR, key, value;
    for (struct span_cursor at = span_members(message); span_next_member(&at, &key, &value);) {
        if (span_is(key, "method"))
            return;
        if (span_is(key, "id"))
            id = value;
        else if (span_is(key, "result"))
            result = value;
    }

    uint64_t number = client.callers[0].id; /* a file cannot repeat the request's id */
    bool numbered = client.transport == STATIC || str_to_unsigned(id, &number);
    struct caller *caller = &client.callers[number % MAX_CALLERS];
    bool was_asked = numbered && result.data && caller->session && number <= caller->id;
    if (was_asked && caller->session != session) {
        client.strays++;
        return;
    }
    if (!was_asked || !caller->awaiting_answer || caller->id != number)
        errx(1, "unexpected message: %.*s", STR_ARG(str_head(message, 500)));
    caller->awaiting_answer = false;
    if (number >= MAX_CALLERS) /* a caller's first id is the handshake's */
        client.on_result(caller, result, arrived);
}

static void on_message(void *owner, struct str message)
{
    struct session *session = owner;
    if (client.transport == SSE && str_starts_with(message, STR("/")))
        session->path = copy_text(message);
    else
        take_answer(session, message, clock_steady());
}

void client_receive(void)
{
    struct epoll_event events[64];
    int count = epoll_wait(epoll_fd, events, ARRAY_LEN(events), STALL_MS);
    if (count == 0)
        errx(1, "no answer for %d ms", STALL_MS);
    for (int i = 0; i < count; i++)
        link_receive(events[i].data.ptr, on_message);
}

static void send_http(struct link *link, const char *method, struct str body)
{
    static struct buffer request;
    const struct session *session = link->owner;
    request.len = 0;
    buffer_printf(&request, "%s %s HTTP/1.1\r\n%.*sContent-Length: %zu\r\n\r\n", method,
                  session->path, STR_ARG(buffer_str(&session->headers)), body.len);
    buffer_add(&request, body);
    link->awaiting_response = true;
    write_all(link->fd, buffer_str(&request));
}

static void send_message(struct caller *caller, struct str line)
{
    if (client.transport == STDIO)
        write_all(caller->session->stream.to_server, line);
    else if (client.transport == STATIC)
        send_http(&caller->link, "GET", STR(""));
    else
        send_http(&caller->link, "POST", str_trim(line));
}

void caller_ask(struct caller *caller, struct str line)
{
    caller->awaiting_answer = true;
    caller->sent_at = clock_steady();
    send_message(caller, line);
}

bool caller_is_busy(const struct caller *caller)
{
    return caller->awaiting_answer || caller->link.awaiting_response;
}

void caller_await(const struct caller *caller)
{
    while (caller_is_busy(caller))
        client_receive();
}

static void open_link(struct link *link, struct session *session)
{
    if (client.transport == STDIO)
        link_spawn(link, client.target, client.pipes);
    else
        link_connect(link, (uint16_t)parse_number(str_from(client.target[0])));
    link->owner = session;
    watch(epoll_fd, link->fd, link);
}

static void prepare_http(struct session *session)
{
    session->path = client.target[1];
    buffer_printf(&session->headers,
                  "Host: 127.0.0.1:%s\r\nContent-Type: application/json\r\n"
                  "Accept: application/json, text/event-stream\r\n",
                  client.target[0]);
    const char *token = getenv("BENCH_TOKEN");
    if (token)
        buffer_printf(&session->headers, "Authorization: Bearer %s\r\n", token);

    if (client.transport == STATELESS) {
        buffer_printf(&session->headers,
                      "MCP-Protocol-Version: " STATELESS_REVISION "\r\nMcp-Method: %s\r\n",
                      client.method);
        if (client.tool)
            buffer_printf(&session->headers, "Mcp-Name: %s\r\n", client.tool);
    } else if (client.transport == SSE) {
        open_link(&session->stream, session);
        send_http(&session->stream, "GET", STR(""));
        /* The stream's first event names the path to post to. */
        while (session->path == client.target[1])
            client_receive();
    }
}

static void shake_hands(struct caller *caller)
{
    AUTO_BUFFER struct buffer hello = {0};
    buffer_printf(&hello,
                  "{\"jsonrpc\":\"2.0\",\"id\":%" PRIu64 ",\"method\":\"initialize\",\"params\":"
                  "{\"protocolVersion\":\"" HANDSHAKE_REVISION "\",\"capabilities\":{},"
                  "\"clientInfo\":{\"name\":\"bench-load\",\"version\":\"1\"}}}\n",
                  caller->id);
    caller_ask(caller, buffer_str(&hello));
    caller_await(caller);

    struct buffer *headers = &caller->session->headers;
    buffer_add(headers, STR("MCP-Protocol-Version: " HANDSHAKE_REVISION "\r\n"));
    if (caller->link.session_id)
        buffer_printf(headers, "Mcp-Session-Id: %s\r\n", caller->link.session_id);
    send_message(caller, STR("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n"));
    caller_await(caller);
}

/* The first callers each open a session, and any others join the first. */
static size_t session_count(void)
{
    return client.own_sessions ? client.caller_count : 1;
}

void client_connect(void)
{
    epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    for (size_t i = 0; i < client.caller_count; i++) {
        struct caller *caller = &client.callers[i];
        caller->id = i;
        caller->session = &sessions[i % session_count()];
        if (client.transport != STDIO)
            open_link(&caller->link, caller->session);
        if (i >= session_count())
            continue;

        if (client.transport == STDIO)
            open_link(&caller->session->stream, caller->session);
        else
            prepare_http(caller->session);
        if (client.transport != STATELESS && client.transport != STATIC)
            shake_hands(caller);
    }
}

/* Some peers keep a server running for every session that is left open. */
void client_disconnect(void)
{
    for (size_t i = 0; i < session_count(); i++) {
        struct caller *caller = &client.callers[i];
        if (caller->link.session_id) {
            send_http(&caller->link, "DELETE", STR(""));
            caller_await(caller);
        } else if (client.transport == STDIO) {
            close(caller->session->stream.to_server);
            wait(NULL);
        }
    }
}
