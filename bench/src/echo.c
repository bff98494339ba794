/* An MCP server that costs almost nothing, so that a benchmark shows the gateway in front of it.
 * Its one tool, `echo`, answers with `text` followed by `fill` bytes of prose or `code` bytes of
 * source code. An `upload` must be `size` bytes of that code. With a FILE, which holds a JSON
 * array, it lists those tools instead.
 *
 * usage: bench-echo handshake [FILE] | stateless [FILE] | http PORT */
#include "common.h"
#include "filler.h"

#include "base/file.h"
#include "base/json_span.h"
#include "base/memory.h"

#include <fcntl.h>
#include <sys/epoll.h>

#define CAPABILITIES "\"capabilities\":{\"tools\":{}}"
#define CACHE_HINTS ",\"ttlMs\":0,\"cacheScope\":\"private\""
#define TOOLS                                                                                      \
    "[{\"name\":\"echo\",\"description\":\"Echoes\",\"inputSchema\":{\"type\":"                    \
    "\"object\",\"properties\":{\"text\":{\"type\":\"string\"},\"fill\":{\"type\":\"number\"}}}}]"

static bool stateless;
static struct buffer tools;

static void add_echo(struct buffer *out, struct str arguments)
{
    struct str text = NO_STR, fill = NO_STR, sent = NO_STR, key, value;
    for (struct span_cursor at = span_members(arguments); span_next_member(&at, &key, &value);) {
        if (span_is(key, "text"))
            text = value;
        else if (span_is(key, "fill"))
            fill = prose_filler(parse_number(value));
        else if (span_is(key, "code"))
            fill = code_filler(parse_number(value));
        else if (span_is(key, "size"))
            sent = code_filler(parse_number(value));
        else if (span_is(key, "upload") &&
                 str_equal(str_skip(str_head(value, value.len - 1), 1), sent))
            sent = NO_STR;
    }
    if (sent.data)
        errx(1, "an upload did not arrive intact");
    buffer_add(out, STR("\"content\":[{\"type\":\"text\",\"text\":"));
    buffer_add(out, str_head(text, text.len - 1));
    buffer_add(out, fill);
    buffer_add(out, STR("\"}]"));
}

/* Appends the members of the result. False for an unknown method. */
static bool add_result(struct buffer *out, struct str method, struct str params)
{
    if (stateless)
        buffer_add(out, STR("\"resultType\":\"complete\","));

    if (span_is(method, "tools/call"))
        add_echo(out, span_get(params, "arguments"));
    else if (span_is(method, "tools/list"))
        buffer_printf(out, "\"tools\":%s%s", tools.len ? buffer_text(&tools) : TOOLS,
                      stateless ? CACHE_HINTS : "");
    else if (stateless && span_is(method, "server/discover"))
        buffer_add(out, STR("\"supportedVersions\":[\"" STATELESS_REVISION
                            "\"]," CAPABILITIES CACHE_HINTS));
    else if (!stateless && span_is(method, "initialize"))
        buffer_printf(out,
                      "\"protocolVersion\":%.*s," CAPABILITIES
                      ",\"serverInfo\":{\"name\":\"echo\",\"version\":\"1\"}",
                      STR_ARG(span_get(params, "protocolVersion")));
    else
        return !stateless && span_is(method, "ping");
    return true;
}

/* Appends one line, or nothing for a notification. */
static void add_answer(struct buffer *out, struct str request)
{
    struct str id = span_get(request, "id");
    if (!id.data)
        return;
    buffer_add(out, STR("{\"jsonrpc\":\"2.0\",\"id\":"));
    buffer_add(out, id);

    size_t before_result = out->len;
    buffer_add(out, STR(",\"result\":{"));
    if (!add_result(out, span_get(request, "method"), span_get(request, "params"))) {
        out->len = before_result;
        buffer_add(out, STR(",\"error\":{\"code\":-32601,\"message\":\"no such method\""));
    }
    buffer_add(out, STR("}}\n"));
}

static void serve_stdio(void)
{
    AUTO_BUFFER struct buffer input = {0};
    AUTO_BUFFER struct buffer output = {0};
    for (size_t searched = 0; read_some(STDIN_FILENO, &input); searched = input.len) {
        if (!memchr(input.data + searched, '\n', input.len - searched))
            continue;
        struct str rest = buffer_str(&input);
        output.len = 0;
        for (struct str line; take_line(&rest, &line);)
            add_answer(&output, str_trim(line));
        buffer_drop(&input, input.len - rest.len);
        write_all(STDOUT_FILENO, buffer_str(&output));
    }
}

struct connection {
    int fd;
    struct buffer input;
};

static void answer_http(struct connection *connection)
{
    /* The body is built after room for the head, so that it need not be copied. */
    enum { HEAD_ROOM = 128 };
    static struct buffer head, output;

    struct str body = buffer_str(&connection->input), request_head;
    if (!take_http_head(&body, &request_head) ||
        body.len < parse_number(http_header(request_head, "content-length")))
        return;
    output.len = 0;
    buffer_reserve(&output, HEAD_ROOM);
    output.len = HEAD_ROOM;
    add_answer(&output, body);
    connection->input.len = 0;

    size_t len = output.len - HEAD_ROOM;
    head.len = 0;
    buffer_printf(&head,
                  "HTTP/1.1 %s\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n\r\n",
                  len ? "200 OK" : "202 Accepted", len);
    memcpy(output.data + HEAD_ROOM - head.len, head.data, head.len);
    write_all(connection->fd, str_skip(buffer_str(&output), HEAD_ROOM - head.len));
}

static void serve_connection(struct connection *connection)
{
    if (read_some(connection->fd, &connection->input)) {
        answer_http(connection);
        return;
    }
    close(connection->fd);
    buffer_free(&connection->input);
    free(connection);
}

static void accept_connection(int epoll_fd, int listener)
{
    struct connection *connection = NEW(struct connection);
    connection->fd = accept(listener, NULL, NULL);
    send_without_delay(connection->fd);
    watch(epoll_fd, connection->fd, connection);
}

static void serve_http(uint16_t port)
{
    struct sockaddr_in address = loopback(port);
    int epoll_fd = epoll_create1(0), listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, SOMAXCONN) != 0)
        err(1, "listening on port %u", port);
    watch(epoll_fd, listener, NULL);

    for (;;) {
        struct epoll_event events[64];
        int count = epoll_wait(epoll_fd, events, ARRAY_LEN(events), -1);
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr)
                serve_connection(events[i].data.ptr);
            else
                accept_connection(epoll_fd, listener);
        }
    }
}

int main(int argc, char **argv)
{
    struct str mode = str_from(argv[1]);
    stateless = str_is(mode, "stateless");
    if (argc == 3 && str_is(mode, "http"))
        serve_http((uint16_t)parse_number(str_from(argv[2])));
    if (argc > 3 || !(stateless || str_is(mode, "handshake")))
        errx(2, "usage: bench-echo handshake [FILE] | stateless [FILE] | http PORT");

    struct error why;
    if (argc == 3 && !file_read(AT_FDCWD, argv[2], 256 * MIB, &tools, &why))
        errx(1, "%s", why.message);
    serve_stdio();
    return 0;
}
