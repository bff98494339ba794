/* A closed-loop MCP client: in one session, each connection calls `echo` again as soon as it has
 * its answer. Any wrong answer ends it with an error. It prints its figures as JSON.
 *
 * usage: bench-load CONNECTIONS MILLISECONDS FILL TOOL stdio COMMAND...
 *        bench-load CONNECTIONS MILLISECONDS FILL TOOL handshake|stateless|sse PORT PATH
 *
 * `sse` is the two-endpoint transport of 2024-11-05. $BENCH_TOKEN is sent as a bearer token. */
#include "link.h"

#include "base/clock.h"
#include "base/json_span.h"
#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define HANDSHAKE_REVISION "2025-06-18" /* the newest that every peer speaks */
#define STATELESS_META                                                                             \
    ",\"_meta\":{\"io.modelcontextprotocol/protocolVersion\":\"" STATELESS_REVISION                \
    "\",\"io.modelcontextprotocol/clientCapabilities\":{}}"

enum { MAX_CALLERS = 512, STALL_MS = 30000 };
enum transport { STDIO, HANDSHAKE, STATELESS, SSE };

/* A caller's ids all leave its index as their remainder, which finds it again. */
struct caller {
    struct link link; /* unused on stdio */
    uint64_t id;
    bool awaiting_answer;
    int64_t sent_at;
};

static struct {
    enum transport transport;
    uint16_t port;
    const char *path, *tool;
    size_t fill, caller_count;

    int epoll_fd;
    struct caller callers[MAX_CALLERS];
    struct link shared; /* the stdio server, or the stream that brings every `sse` answer */
    struct buffer headers;
    bool measuring;
    struct buffer latencies; /* of uint32_t, in microseconds */
} load;

static void check_echo(struct str message, struct str result, struct str id)
{
    struct span_cursor content = span_elements(span_get(result, "content"));
    struct str part = NO_STR;
    span_next_element(&content, &part);

    /* The text that was sent is the id's digits. */
    struct str text = str_skip(span_get(part, "text"), 1), fill = filler(load.fill);
    if (text.len != id.len + fill.len + 1 || !str_starts_with(text, id) ||
        !str_starts_with(str_skip(text, id.len), fill))
        errx(1, "wrong answer: %.*s", STR_ARG(str_head(message, 500)));
}

static void on_message(struct str message)
{
    int64_t now = clock_steady();
    if (load.transport == SSE && str_starts_with(message, STR("/"))) {
        load.path = copy_text(message);
        return;
    }
    struct str id = NO_STR, result = NO_STR, key, value;
    for (struct span_cursor at = span_members(message); span_next_member(&at, &key, &value);) {
        if (span_is(key, "method"))
            return;
        if (span_is(key, "id"))
            id = value;
        else if (span_is(key, "result"))
            result = value;
    }

    uint64_t number = 0;
    struct caller *caller =
        str_to_unsigned(id, &number) ? &load.callers[number % MAX_CALLERS] : NULL;
    if (!result.data || !caller || !caller->awaiting_answer || caller->id != number)
        errx(1, "unexpected message: %.*s", STR_ARG(str_head(message, 500)));
    caller->awaiting_answer = false;
    if (load.measuring) {
        check_echo(message, result, id);
        uint32_t latency = (uint32_t)(now - caller->sent_at);
        buffer_add(&load.latencies, (struct str){(const char *)&latency, sizeof latency});
    }
}

static void receive(void)
{
    struct epoll_event events[64];
    int count = epoll_wait(load.epoll_fd, events, ARRAY_LEN(events), STALL_MS);
    if (count == 0)
        errx(1, "no answer for %d ms", STALL_MS);
    for (int i = 0; i < count; i++)
        link_receive(events[i].data.ptr, on_message);
}

static void send_http(struct link *link, const char *method, struct str body)
{
    static struct buffer request;
    request.len = 0;
    buffer_printf(&request, "%s %s HTTP/1.1\r\n%.*sContent-Length: %zu\r\n\r\n%.*s", method,
                  load.path, STR_ARG(buffer_str(&load.headers)), body.len, STR_ARG(body));
    link->awaiting_response = true;
    write_all(link->fd, buffer_str(&request));
}

/* `line` ends in a line end. */
static void send_message(struct caller *caller, struct str line)
{
    if (load.transport == STDIO)
        write_all(load.shared.fd, line);
    else
        send_http(&caller->link, "POST", str_trim(line));
}

static bool is_busy(const struct caller *caller)
{
    return caller->awaiting_answer || caller->link.awaiting_response;
}

static void await_caller(const struct caller *caller)
{
    while (is_busy(caller))
        receive();
}

static void send_call(struct caller *caller)
{
    static struct buffer call;
    call.len = 0;
    caller->id += MAX_CALLERS;
    buffer_printf(&call,
                  "{\"jsonrpc\":\"2.0\",\"id\":%" PRIu64 ",\"method\":\"tools/call\",\"params\":"
                  "{\"name\":\"%s\",\"arguments\":{\"text\":\"%" PRIu64 "\",\"fill\":%zu}%s}}\n",
                  caller->id, load.tool, caller->id, load.fill,
                  load.transport == STATELESS ? STATELESS_META : "");
    caller->awaiting_answer = true;
    caller->sent_at = clock_steady();
    send_message(caller, buffer_str(&call));
}

static void open_link(struct link *link)
{
    link_connect(link, load.port);
    watch(load.epoll_fd, link->fd, link);
}

static void connect_http(void)
{
    buffer_printf(&load.headers,
                  "Host: 127.0.0.1:%u\r\nContent-Type: application/json\r\n"
                  "Accept: application/json, text/event-stream\r\n",
                  load.port);
    const char *token = getenv("BENCH_TOKEN");
    if (token)
        buffer_printf(&load.headers, "Authorization: Bearer %s\r\n", token);
    for (size_t i = 0; i < load.caller_count; i++)
        open_link(&load.callers[i].link);

    if (load.transport == SSE) {
        open_link(&load.shared);
        send_http(&load.shared, "GET", STR(""));
        /* The stream's first event names the path to post to. */
        for (const char *stream_path = load.path; load.path == stream_path;)
            receive();
    }
}

static void shake_hands(void)
{
    struct caller *first = &load.callers[0];
    first->awaiting_answer = true;
    send_message(first, STR("{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"initialize\",\"params\":"
                            "{\"protocolVersion\":\"" HANDSHAKE_REVISION "\",\"capabilities\":{},"
                            "\"clientInfo\":{\"name\":\"bench-load\",\"version\":\"1\"}}}\n"));
    await_caller(first);

    buffer_add(&load.headers, STR("MCP-Protocol-Version: " HANDSHAKE_REVISION "\r\n"));
    if (first->link.session)
        buffer_printf(&load.headers, "Mcp-Session-Id: %s\r\n", first->link.session);
    send_message(first, STR("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n"));
    await_caller(first);
}

/* Returns the time from the first call to the last answer. */
static int64_t keep_calling(int64_t duration)
{
    int64_t start = clock_steady();
    load.measuring = true;
    do {
        for (size_t i = 0; i < load.caller_count; i++) {
            if (!is_busy(&load.callers[i]))
                send_call(&load.callers[i]);
        }
        receive();
    } while (clock_steady() - start < duration);

    for (size_t i = 0; i < load.caller_count; i++)
        await_caller(&load.callers[i]);
    return clock_steady() - start;
}

/* Some peers keep a server running for every session that is left open. */
static void end_session(void)
{
    struct caller *first = &load.callers[0];
    if (first->link.session) {
        send_http(&first->link, "DELETE", STR(""));
        await_caller(first);
    } else if (load.transport == STDIO) {
        close(load.shared.fd);
        wait(NULL);
    }
}

static int compare_latencies(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

static void report(int64_t elapsed)
{
    uint32_t *latencies = (uint32_t *)load.latencies.data;
    size_t calls = load.latencies.len / sizeof *latencies;
    qsort(latencies, calls, sizeof *latencies, compare_latencies);

    struct rusage child;
    getrusage(RUSAGE_CHILDREN, &child);
    int64_t child_cpu = (child.ru_utime.tv_sec + child.ru_stime.tv_sec) * SECOND +
                        child.ru_utime.tv_usec + child.ru_stime.tv_usec;
    printf("{\"calls\":%zu,\"elapsedUs\":%" PRId64 ",\"p50Us\":%u,\"p99Us\":%u,"
           "\"childCpuUs\":%" PRId64 "}\n",
           calls, elapsed, latencies[calls / 2], latencies[calls * 99 / 100], child_cpu);
}

static enum transport parse_transport(const char *name)
{
    static const char *const names[] = {
        [STDIO] = "stdio", [HANDSHAKE] = "handshake", [STATELESS] = "stateless", [SSE] = "sse"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (strcmp(name, names[i]) == 0)
            return (enum transport)i;
    }
    errx(2, "unknown transport: %s", name);
}

int main(int argc, char **argv)
{
    if (argc < 8)
        errx(2, "usage: bench-load CONNECTIONS MILLISECONDS FILL TOOL TRANSPORT TARGET...");
    load.caller_count = parse_number(str_from(argv[1]));
    int64_t duration = (int64_t)parse_number(str_from(argv[2])) * MILLISECOND;
    load.fill = parse_number(str_from(argv[3]));
    load.tool = argv[4];
    load.transport = parse_transport(argv[5]);
    if (load.caller_count < 1 || load.caller_count > MAX_CALLERS)
        errx(2, "connections must be from 1 to %d", MAX_CALLERS);
    for (size_t i = 0; i < load.caller_count; i++)
        load.callers[i].id = i;

    load.epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (load.transport == STDIO) {
        link_spawn(&load.shared, &argv[6]);
        watch(load.epoll_fd, load.shared.fd, &load.shared);
    } else {
        load.port = (uint16_t)parse_number(str_from(argv[6]));
        load.path = argv[7];
        connect_http();
    }

    if (load.transport == STATELESS)
        buffer_printf(&load.headers,
                      "MCP-Protocol-Version: " STATELESS_REVISION
                      "\r\nMcp-Method: tools/call\r\nMcp-Name: %s\r\n",
                      load.tool);
    else
        shake_hands();
    int64_t elapsed = keep_calling(duration);
    end_session();
    report(elapsed);
    return 0;
}
