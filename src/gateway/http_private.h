/* Shared by the files behind http.h. */
#ifndef GATEWAY_HTTP_PRIVATE_H
#define GATEWAY_HTTP_PRIVATE_H

#include "gateway/context.h"
#include "gateway/http.h"

#include <microhttpd.h>

enum { MAX_RESPONSE_HEADERS = 6 };

enum phase {
    PHASE_NONE,
    PHASE_MOVING,    /* libmicrohttpd reads or writes it */
    PHASE_LINGERING, /* its owner has not replied, and it is asked again on each pass */
    PHASE_SUSPENDED,
    PHASE_COUNT,
};

struct exchange {
    struct connection *connection;
    struct http_request request;
    const struct exchange_listener *listener; /* NULL once the owner is done */
    void *owner;
    size_t *account, *open, charged;

    enum phase phase;
    int64_t lingering_since;
    bool body_done;
    bool streaming, ended, dropped;
    unsigned status;
    struct {
        const char *name;
        char *value;
    } headers[MAX_RESPONSE_HEADERS];
    size_t header_count;
    struct evbuffer *output;
    struct event keep_alive;
};

struct connection {
    struct http_server *server;
    struct shard *shard;
    struct MHD_Connection *handle;
    int fd;
    bool hung_up;
    int64_t unclaimed_since; /* 0 while it carries a known caller's request */
    TAILQ_ENTRY(connection) unclaimed_link, shard_link;
    struct exchange exchange;
};

/* http_server.c */
void connection_claim(struct connection *connection);
void connection_unclaim(struct connection *connection);
void connection_set_phase(struct connection *connection, enum phase phase);
bool connection_may_linger(struct connection *connection);
void connection_wake(struct connection *connection);
void connection_begin(struct connection *connection);

/* http_request.c */
void http_request_read(struct http_request *request, struct MHD_Connection *handle,
                       const char *method, const char *path, const char *version);

/* http_exchange.c */
void exchange_setup(struct connection *connection, struct event_base *loop);
void exchange_teardown(struct exchange *exchange);
void exchange_drop(struct exchange *exchange);
enum MHD_Result exchange_handle(void *unused, struct MHD_Connection *handle, const char *path,
                                const char *method, const char *version, const char *upload,
                                size_t *upload_len, void **slot);
void exchange_completed(void *unused, struct MHD_Connection *handle, void **slot,
                        enum MHD_RequestTerminationCode how);

#endif
