/* HTTP on libmicrohttpd, driven by the event loop. It knows nothing of MCP but its header names. */
#ifndef GATEWAY_HTTP_H
#define GATEWAY_HTTP_H

#include "gateway/parcel.h"

#include <event2/event.h>

struct http_server;

/* One request and its response. */
struct exchange;

/* Called when a request's headers are in. It either replies or calls exchange_accept. */
typedef void exchange_begin_fn(void *context, struct exchange *exchange);

struct http_server *http_server_new(struct event_base *loop, exchange_begin_fn *begin,
                                    void *context);

/* Sends what it can of finished responses, and closes every connection. */
void http_server_free(struct http_server **slot);

/* Takes a listening socket. A secure one needs a certificate first. */
MUST_CHECK bool http_server_listen(struct http_server *server, int fd, bool secure,
                                   struct error *err);

/* Applies to new connections. On failure the certificate before stays. */
MUST_CHECK bool http_server_set_certificate(struct http_server *server, struct str certificate,
                                            struct str key, struct error *err);

size_t http_server_capacity(const struct http_server *server);

enum header {
    HEADER_ACCEPT,
    HEADER_AUTHORIZATION,
    HEADER_CONTENT_ENCODING,
    HEADER_CONTENT_LENGTH,
    HEADER_CONTENT_TYPE,
    HEADER_EXPECT,
    HEADER_HOST,
    HEADER_MCP_METHOD,
    HEADER_MCP_NAME,
    HEADER_MCP_SESSION,
    HEADER_MCP_VERSION,
    HEADER_ORIGIN,
    HEADER_TRANSFER_ENCODING,
    HEADER_COUNT,
};

/* Untrusted, and valid for as long as the exchange is. */
struct http_request {
    const char *method, *path;
    struct str headers[HEADER_COUNT]; /* trimmed, or absent */
    uint64_t length;                  /* of the body, if that is declared */
    bool accepts_stream;
    const char *problem; /* why its framing or headers are ambiguous; it must then be refused */
};

const struct http_request *exchange_request(const struct exchange *exchange);

/* Any other header, or absent. Returns false if it is repeated. */
MUST_CHECK bool exchange_header(const struct exchange *exchange, const char *name,
                                struct str *value);

struct exchange_listener {
    void (*body)(void *owner, struct str chunk);
    void (*complete)(void *owner);
    void (*closed)(void *owner); /* the client has gone, and the exchange with it */
};

/* Reads the body of a request from a known caller. Until the response has left, it is one of `open`
 * and its bytes are in `account`. If the owner takes long, a stream is opened and kept alive. */
void exchange_accept(struct exchange *exchange, const struct exchange_listener *listener,
                     void *owner, size_t *account, size_t *open);

/* Says that headers are still to come, so that no stream opens however long the reply takes. */
void exchange_keep_headers_open(struct exchange *exchange);

/* Before the first byte of the response. */
void exchange_add_header(struct exchange *exchange, const char *name, struct str value);

/* Sends the last JSON message, or none, and ends the caller's use of the exchange. On a stream that
 * is open already, `status` comes too late and is dropped. */
void exchange_reply(struct exchange *exchange, unsigned status, const struct outgoing *message);

/* Closes the connection. `closed` follows, but not during this call. */
void exchange_hang_up(struct exchange *exchange);

/* Sends a message as a server-sent event, opening the stream if need be; with NULL it only opens.
 * Returns false, and sends nothing, if the client takes no streams or is too far behind. */
bool exchange_send(struct exchange *exchange, const struct outgoing *message);

#endif
