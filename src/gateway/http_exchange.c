/* The life of one request: its body comes in, it is suspended while its owner works, and it is
 * answered with one message or a stream of them. */
#include "gateway/http_private.h"

#include "base/memory.h"

#include <assert.h>

/* Some clients give up after a minute without a byte, and some proxies sooner. */
#define OPEN_STREAM_AFTER (3 * SECOND)
#define KEEP_ALIVE_EVERY (15 * SECOND)

#define MAX_STREAM_BACKLOG (8 * MIB)
#define STREAM_BLOCK (4 * KIB)

/* A refusal sent before the body has been read may be lost to a reset, so a body that is not wanted
 * is still read and dropped, up to these sizes. */
#define MAX_DRAIN_FROM_STRANGER MIB
#define MAX_DRAIN (2048 * MIB)

static void charge(struct exchange *exchange, size_t bytes)
{
    if (exchange->account)
        *exchange->account += bytes - take_as(exchange->charged, bytes);
}

static void tell_closed(struct exchange *exchange)
{
    const struct exchange_listener *listener = TAKE(exchange->listener);
    if (listener)
        listener->closed(exchange->owner);
}

void exchange_drop(struct exchange *exchange)
{
    exchange->dropped = true;
    tell_closed(exchange);
    connection_wake(exchange->connection);
}

/* Returns false if there is nobody left to wait for. */
static bool suspend(struct exchange *exchange)
{
    if (exchange->connection->hung_up)
        return false;
    MHD_suspend_connection(exchange->connection->handle);
    connection_set_phase(exchange->connection, PHASE_SUSPENDED);
    if (exchange->request.accepts_stream)
        timer_start(&exchange->keep_alive,
                    exchange->streaming ? KEEP_ALIVE_EVERY : OPEN_STREAM_AFTER);
    return true;
}

static void add_text(struct exchange *exchange, struct str text)
{
    evbuffer_add(exchange->output, text.data, text.len);
}

static void add_event(struct exchange *exchange, const struct outgoing *message)
{
    exchange->streaming = true;
    add_text(exchange, message ? STR("event: message\ndata: ") : STR(":"));
    if (message)
        outgoing_enqueue(message, exchange->output);
    add_text(exchange, STR("\n\n"));
    charge(exchange, evbuffer_get_length(exchange->output));
    connection_wake(exchange->connection);
}

static void keep_alive(ON_EVENT(context))
{
    struct exchange *exchange = context;
    if (exchange->phase == PHASE_SUSPENDED)
        add_event(exchange, NULL);
}

bool exchange_send(struct exchange *exchange, const struct outgoing *message)
{
    if (!exchange->request.accepts_stream ||
        evbuffer_get_length(exchange->output) > MAX_STREAM_BACKLOG)
        return false;
    add_event(exchange, message);
    return true;
}

void exchange_reply(struct exchange *exchange, unsigned status, const struct outgoing *message)
{
    exchange->listener = NULL;
    exchange->ended = true;
    exchange->status = status;
    /* A body that is only being drained has no claim to its connection. */
    if (exchange->account && !exchange->body_done)
        connection_unclaim(exchange->connection);
    if (message && exchange->streaming)
        add_event(exchange, message);
    else if (message)
        outgoing_enqueue(message, exchange->output);
    charge(exchange, evbuffer_get_length(exchange->output));
    connection_wake(exchange->connection);
}

void exchange_accept(struct exchange *exchange, const struct exchange_listener *listener,
                     void *owner, size_t *account, size_t *open)
{
    exchange->listener = listener;
    exchange->owner = owner;
    exchange->account = account;
    exchange->open = open;
    ++*open;
    connection_claim(exchange->connection);
}

void exchange_hang_up(struct exchange *exchange)
{
    shutdown(exchange->connection->fd, SHUT_RDWR);
}

void exchange_keep_headers_open(struct exchange *exchange)
{
    exchange->request.accepts_stream = false;
    event_del(&exchange->keep_alive);
}

void exchange_add_header(struct exchange *exchange, const char *name, struct str value)
{
    assert(exchange->header_count < MAX_RESPONSE_HEADERS);
    exchange->headers[exchange->header_count].name = name;
    exchange->headers[exchange->header_count++].value = copy_text(value);
}

static ssize_t read_stream(void *context, uint64_t position, char *room, size_t len)
{
    (void)position;
    struct exchange *exchange = context;
    if (exchange->dropped)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    int got = evbuffer_remove(exchange->output, room, len);
    charge(exchange, evbuffer_get_length(exchange->output));
    if (got > 0)
        return got;
    if (exchange->ended)
        return MHD_CONTENT_READER_END_OF_STREAM;
    return suspend(exchange) ? 0 : MHD_CONTENT_READER_END_WITH_ERROR;
}

/* The response points into the output queue, which lasts until the exchange is completed. */
static struct MHD_Response *whole_response(struct evbuffer *output)
{
    size_t len = evbuffer_get_length(output);
    if (len == evbuffer_get_contiguous_space(output))
        return MHD_create_response_from_buffer(len, evbuffer_pullup(output, -1),
                                               MHD_RESPMEM_PERSISTENT);
    int count = evbuffer_peek(output, -1, NULL, NULL, 0);
    AUTO_FREE struct evbuffer_iovec *pieces = allocate((size_t)count, sizeof *pieces);
    AUTO_FREE struct MHD_IoVec *vector = allocate((size_t)count, sizeof *vector);
    evbuffer_peek(output, -1, NULL, pieces, count);
    for (int i = 0; i < count; i++)
        vector[i] = (struct MHD_IoVec){pieces[i].iov_base, pieces[i].iov_len};
    return MHD_create_response_from_iovec(vector, (unsigned)count, NULL, NULL);
}

static enum MHD_Result queue_response(struct exchange *exchange)
{
    struct MHD_Response *response =
        exchange->streaming ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK,
                                                                read_stream, exchange, NULL)
                            : whole_response(exchange->output);
    if (!response)
        return MHD_NO;
    if (exchange->streaming) {
        MHD_add_response_header(response, "Content-Type", "text/event-stream");
        MHD_add_response_header(response, "Cache-Control", "no-store, no-transform");
        MHD_add_response_header(response, "X-Accel-Buffering", "no");
    } else if (evbuffer_get_length(exchange->output) > 0) {
        MHD_add_response_header(response, "Content-Type", "application/json");
    }
    for (size_t i = 0; i < exchange->header_count; i++)
        MHD_add_response_header(response, exchange->headers[i].name, exchange->headers[i].value);
    enum MHD_Result queued =
        MHD_queue_response(exchange->connection->handle,
                           exchange->streaming ? MHD_HTTP_OK : exchange->status, response);
    MHD_destroy_response(response);
    return queued;
}

static bool should_drain(const struct exchange *exchange)
{
    const struct http_request *request = &exchange->request;
    if (request->problem || request->headers[HEADER_EXPECT].data)
        return false;
    if (exchange->account)
        return request->length <= MAX_DRAIN;
    return request->length <= MAX_DRAIN_FROM_STRANGER &&
           !request->headers[HEADER_TRANSFER_ENCODING].data;
}

/* libmicrohttpd calls this with the headers, with each piece of the body, at the body's end, and
 * again on each pass until a response is queued. */
enum MHD_Result exchange_handle(void *unused, struct MHD_Connection *handle, const char *path,
                                const char *method, const char *version, const char *upload,
                                size_t *upload_len, void **slot)
{
    (void)unused;
    struct exchange *exchange = *slot;
    if (!exchange) {
        struct connection *connection =
            MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
        *slot = exchange = &connection->exchange;
        connection_set_phase(connection, PHASE_MOVING);
        http_request_read(&exchange->request, handle, method, path, version);
        connection_begin(connection);
        /* A response that is queued this early also closes the connection. */
        return exchange->ended && !should_drain(exchange) ? queue_response(exchange) : MHD_YES;
    }
    if (*upload_len > 0) {
        if (exchange->listener)
            exchange->listener->body(exchange->owner, (struct str){upload, *upload_len});
        *upload_len = 0;
        return MHD_YES;
    }
    if (!take_as(exchange->body_done, true) && exchange->listener)
        exchange->listener->complete(exchange->owner);
    if (exchange->dropped)
        return MHD_NO;
    if (exchange->ended || exchange->streaming)
        return queue_response(exchange);
    return connection_may_linger(exchange->connection) || suspend(exchange) ? MHD_YES : MHD_NO;
}

static void reset(struct exchange *exchange)
{
    tell_closed(exchange);
    connection_set_phase(exchange->connection, PHASE_NONE);
    event_del(&exchange->keep_alive);
    evbuffer_drain(exchange->output, evbuffer_get_length(exchange->output));
    charge(exchange, 0);
    while (exchange->header_count > 0)
        free(exchange->headers[--exchange->header_count].value);
    if (TAKE(exchange->account))
        --*exchange->open;
    exchange->body_done = exchange->streaming = false;
    exchange->ended = exchange->dropped = false;
}

void exchange_completed(void *unused, struct MHD_Connection *handle, void **slot,
                        enum MHD_RequestTerminationCode how)
{
    (void)unused;
    (void)handle;
    (void)how;
    struct exchange *exchange = TAKE(*slot);
    if (!exchange)
        return;
    reset(exchange);
    connection_unclaim(exchange->connection);
}

void exchange_setup(struct connection *connection, struct event_base *loop)
{
    struct exchange *exchange = &connection->exchange;
    exchange->connection = connection;
    exchange->output = evbuffer_new();
    evtimer_assign(&exchange->keep_alive, loop, keep_alive, exchange);
}

void exchange_teardown(struct exchange *exchange)
{
    reset(exchange);
    evbuffer_free(exchange->output);
}
