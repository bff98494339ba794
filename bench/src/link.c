#include "link.h"

#include "base/memory.h"

#include <fcntl.h>

void link_connect(struct link *link, uint16_t port)
{
    struct sockaddr_in address = loopback(port);
    link->state = LINK_HEAD;
    link->fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(link->fd, (struct sockaddr *)&address, sizeof address) != 0)
        err(1, "connecting to port %u", port);
    send_without_delay(link->fd);
}

/* Sets the link's ends, and the server's standard input and output. */
static bool make_channel(struct link *link, bool pipes, int stdio[2])
{
    int down[2], up[2];
    if (pipes) {
        if (pipe2(down, O_CLOEXEC) != 0 || pipe2(up, O_CLOEXEC) != 0)
            return false;
    } else {
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, down) != 0)
            return false;
        up[0] = down[1];
        up[1] = down[0];
    }
    link->fd = up[0];
    link->to_server = down[1];
    stdio[STDIN_FILENO] = down[0];
    stdio[STDOUT_FILENO] = up[1];
    return true;
}

void link_spawn(struct link *link, char **argv, bool pipes)
{
    int stdio[2];
    pid_t child = make_channel(link, pipes, stdio) ? fork() : -1;
    if (child < 0)
        err(1, "starting %s", argv[0]);
    if (child == 0) {
        dup2(stdio[STDIN_FILENO], STDIN_FILENO);
        dup2(stdio[STDOUT_FILENO], STDOUT_FILENO);
        execvp(argv[0], argv);
        err(1, "running %s", argv[0]);
    }
    close(stdio[STDIN_FILENO]);
    if (pipes)
        close(stdio[STDOUT_FILENO]);
    link->state = LINK_LINES;
}

/* Hands over the body's whole lines that start with `prefix`. */
static void deliver_lines(struct link *link, struct str prefix, link_listener *on_message)
{
    struct str rest = buffer_str(&link->body), line;
    /* A long line is searched once, not once for every piece of it. */
    if (memchr(rest.data + link->searched, '\n', rest.len - link->searched)) {
        while (take_line(&rest, &line)) {
            struct str message = str_trim(str_skip(line, prefix.len));
            if (str_starts_with(line, prefix) && message.len > 0)
                on_message(link->owner, message);
        }
        buffer_drop(&link->body, link->body.len - rest.len);
    }
    link->searched = link->body.len;
}

static void start_response(struct link *link, struct str head)
{
    link->status = parse_number(str_head(str_skip(head, strlen("HTTP/1.1 ")), 3));
    link->events = str_starts_with(http_header(head, "content-type"), STR("text/event-stream"));

    struct str session = link->session_id ? NO_STR : http_header(head, "mcp-session-id");
    if (session.data)
        link->session_id = copy_text(session);

    struct str length = http_header(head, "content-length");
    link->remaining = length.data ? parse_number(length) : 0;
    link->state = length.data || link->status == 204 ? LINK_BODY : LINK_CHUNK_SIZE;
}

static void end_response(struct link *link, link_listener *on_message)
{
    struct str body = str_trim(buffer_str(&link->body));
    if (link->status >= 300)
        errx(1, "HTTP %u: %.*s", (unsigned)link->status, STR_ARG(str_head(body, 500)));
    if (link->status == 200 && !link->events && body.len > 0)
        on_message(link->owner, body);
    link->body.len = link->searched = 0;
    link->state = LINK_HEAD;
    link->awaiting_response = false;
}

/* True once the body or chunk is whole. */
static bool take_content(struct link *link, struct str *rest, link_listener *on_message)
{
    struct str piece = str_head(*rest, link->remaining);
    *rest = str_skip(*rest, piece.len);
    link->remaining -= piece.len;
    buffer_add(&link->body, piece);
    if (link->events)
        deliver_lines(link, STR("data:"), on_message);
    return link->remaining == 0;
}

/* Takes one part of a response off `rest`. False if more bytes are needed. */
static bool advance(struct link *link, struct str *rest, link_listener *on_message)
{
    struct str part;
    switch (link->state) {
    case LINK_HEAD:
        if (!take_http_head(rest, &part))
            return false;
        start_response(link, part);
        return true;
    case LINK_CHUNK_SIZE:
        if (!take_line(rest, &part))
            return false;
        if (part.len > 1) { /* not just the line end after the previous chunk */
            link->remaining = strtoul(part.data, NULL, 16);
            link->state = link->remaining ? LINK_CHUNK : LINK_TRAILER;
        }
        return true;
    case LINK_CHUNK:
        if (!take_content(link, rest, on_message))
            return false;
        link->state = LINK_CHUNK_SIZE;
        return true;
    default:
        if (link->state == LINK_BODY ? !take_content(link, rest, on_message)
                                     : !take_line(rest, &part))
            return false;
        end_response(link, on_message);
        return true;
    }
}

void link_receive(struct link *link, link_listener *on_message)
{
    bool lines = link->state == LINK_LINES;
    /* A long body is not copied, which would add the same time to every subject and flatter the
     * slower. Nothing can follow it before the next request. */
    bool in_body = link->state == LINK_BODY && !link->events;
    size_t before = link->body.len;
    if (!read_some(link->fd, lines || in_body ? &link->body : &link->input))
        errx(1, "the server closed a connection");
    if (lines) {
        deliver_lines(link, STR(""), on_message);
        return;
    }
    if (link->body.len - before > link->remaining)
        errx(1, "a body is longer than its Content-Length");
    link->remaining -= link->body.len - before;

    struct str rest = buffer_str(&link->input);
    while (advance(link, &rest, on_message))
        ;
    buffer_drop(&link->input, link->input.len - rest.len);
}
