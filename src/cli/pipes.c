#include "cli/pipes.h"

#include "gateway/context.h"

#include <fcntl.h>
#include <sys/uio.h>

#define READ_SIZE (256 * KIB)

static bool must_wait(void)
{
    return errno == EAGAIN || errno == EINTR;
}

static void deliver_lines(struct pipes *pipes)
{
    struct str line;
    struct error err;
    for (enum line_kind kind; (kind = lines_next(&pipes->lines, &line, &err)) != LINE_NONE;) {
        if (kind == LINE_TOO_LONG)
            error_set(&err, "the line is longer than %zu bytes", pipes->lines.limit);
        if (str_trim(line).len > 0)
            pipes->on_line(pipes->owner, line, kind == LINE_JSON ? NULL : err.message);
    }
}

static void on_readable(ON_EVENT(context))
{
    struct pipes *pipes = context;
    struct buffer *bytes = &pipes->lines.bytes;
    ssize_t got = read(STDIN_FILENO, buffer_reserve(bytes, READ_SIZE), READ_SIZE);
    if (got > 0) {
        bytes->len += (size_t)got;
    } else if (got == 0 || !must_wait()) {
        buffer_add_byte(bytes, '\n'); /* the last line may lack its end */
        pipes->ended = true;
        event_del(pipes->readable);
        run_soon(pipes->changed);
    }
    deliver_lines(pipes);
    if (bytes->len == 0 && bytes->capacity > 4 * READ_SIZE)
        buffer_free(bytes);
}

static size_t write_some(struct pipes *pipes, const struct iovec *parts, int count)
{
    ssize_t sent = writev(STDOUT_FILENO, parts, count);
    if (sent < 0 && !must_wait()) {
        pipes->broken = true;
        run_soon(pipes->changed);
    }
    return sent > 0 ? (size_t)sent : 0;
}

static void on_writable(ON_EVENT(context))
{
    struct pipes *pipes = context;
    struct iovec rest = {pipes->backlog.data + pipes->written, pipes_backlog(pipes)};
    pipes->written += write_some(pipes, &rest, 1);
    if (pipes->broken || pipes_backlog(pipes) == 0) {
        buffer_free(&pipes->backlog);
        pipes->written = 0;
        event_del(pipes->writable);
        run_soon(pipes->changed);
    } else if (pipes->written > pipes_backlog(pipes)) {
        buffer_drop(&pipes->backlog, take_as(pipes->written, 0));
    }
}

void pipes_write(struct pipes *pipes, struct str line)
{
    struct iovec parts[] = {{(char *)line.data, line.len}, {"\n", 1}};
    size_t sent = pipes->backlog.len ? 0 : write_some(pipes, parts, ARRAY_LEN(parts));
    if (pipes->broken || sent > line.len)
        return;
    buffer_add(&pipes->backlog, str_skip(line, sent));
    buffer_add_byte(&pipes->backlog, '\n');
    event_add(pipes->writable, NULL);
}

size_t pipes_backlog(const struct pipes *pipes)
{
    return pipes->backlog.len - pipes->written;
}

void pipes_listen(struct pipes *pipes, bool wanted)
{
    if (wanted && !pipes->ended)
        event_add(pipes->readable, NULL);
    else
        event_del(pipes->readable);
}

void pipes_open(struct pipes *pipes, struct event_base *loop, size_t line_limit)
{
    pipes->lines.limit = line_limit;
    pipes->readable = event_new(loop, STDIN_FILENO, EV_READ | EV_PERSIST, on_readable, pipes);
    pipes->writable = event_new(loop, STDOUT_FILENO, EV_WRITE | EV_PERSIST, on_writable, pipes);
    pipes->output_flags = fcntl(STDOUT_FILENO, F_GETFL);
    fcntl(STDOUT_FILENO, F_SETFL, pipes->output_flags | O_NONBLOCK);
    pipes_listen(pipes, true);
}

void pipes_close(struct pipes *pipes)
{
    /* A terminal's flags are shared with the shell. */
    fcntl(STDOUT_FILENO, F_SETFL, pipes->output_flags);
    event_free(pipes->readable);
    event_free(pipes->writable);
    lines_free(&pipes->lines);
    buffer_free(&pipes->backlog);
}
