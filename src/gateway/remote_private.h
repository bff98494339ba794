/* What the parts of the remote transport share. remote.c decides what is sent and when,
 * remote_headers.c writes its headers, remote_reader.c turns a response into messages, and
 * remote_stream.c acts on how a response begins and ends. */
#ifndef GATEWAY_REMOTE_PRIVATE_H
#define GATEWAY_REMOTE_PRIVATE_H

#include "egress/dialler.h"
#include "gateway/budget.h"
#include "gateway/link.h"
#include "mcp/events.h"
#include "mcp/lines.h"

enum purpose {
    FOR_MESSAGE,     /* any POST but those below */
    FOR_INITIALIZE,  /* its response may open a session, or show that the server wants HTTP+SSE */
    FOR_INITIALIZED, /* the GET stream follows it */
    FOR_PING,        /* an errand that tells whether the session still exists */
    FOR_NOTICES,     /* the GET stream of a session */
    FOR_OLD_EVENTS,  /* the GET stream of HTTP+SSE, which carries every reply */
};

enum framing { FRAMING_UNKNOWN, FRAMING_NONE, FRAMING_JSON, FRAMING_EVENTS };

/* One request and its response, which may be resumed over further connections. */
struct stream {
    struct remote *remote; /* NULL once it is closed; it is freed after that turn of the loop */
    TAILQ_ENTRY(stream) entry;
    enum purpose purpose;
    uint64_t query_id; /* or 0 */
    bool queued;       /* it waits for its turn */
    bool stateless;
    struct buffer headers; /* those that are particular to this message */
    struct evbuffer *body; /* NULL for a GET */

    struct dial *dial;
    struct event *news;  /* also ends a pause in reading */
    struct event *timer; /* connects again; or, while connected, hangs up */
    unsigned failures;   /* connections in a row that gave no events */
    bool has_worked;

    enum framing framing;
    struct buffer input;
    size_t consumed, charged;
    struct events events;
    struct lines lines;
};

struct remote {
    struct transport transport;
    struct instance *instance; /* also while the transport is being closed */
    struct gateway *gateway;
    struct principal *principal;

    /* Copies, since the session is ended after the policy that named it may have gone. */
    char *url;
    struct buffer fixed_headers;
    struct destination destination;

    bool has_spoken;
    char *session;
    enum revision revision; /* that was agreed; unknown during the handshake */
    char *endpoint;         /* where HTTP+SSE takes its POSTs */
    struct buffer greeting; /* `initialize`, to send again there */
    unsigned refusal;       /* the status that it first got */

    TAILQ_HEAD(, stream) streams; /* oldest first */
    struct stream *leader;        /* that queued ones wait for */
    struct event *queue_timer;
    struct budget noise;
    size_t unpaid;         /* noise that the budget has yet to take */
    unsigned free_answers; /* each query lets the server ask one thing at no cost */
};

/* Appends the headers that repeat parts of a stateless message. */
void remote_add_mirrors(struct buffer *out, const struct link *link, struct str message);

/* Appends all the headers of a request: of a stream's, or with NULL of the session's last. */
void remote_add_headers(struct buffer *out, const struct remote *remote,
                        const struct stream *stream);

/* Whether `text` holds what may be the credential in one of the policy's headers. */
bool remote_is_echoed(const struct remote *remote, struct str text);

/* Lets queued streams go, if they were waiting for this one. */
void remote_let_pass(struct remote *remote, const struct stream *stream);

/* Takes the `endpoint` event of HTTP+SSE. */
void remote_take_endpoint(struct stream *stream, struct str reference);

struct stream *stream_new(struct remote *remote, enum purpose purpose, uint64_t query_id);
void stream_connect(struct stream *stream);
void stream_close(struct stream *stream);

/* NULL unless the stream's query is still running. */
struct query *stream_query(const struct stream *stream);

/* Closes the stream, and fails whatever depends on it. */
void stream_fail(struct stream *stream, const char *reason);

void stream_log(const struct stream *stream, struct str line);

/* Delivers the messages that have come. Returns whether the response is over, and the stream still
 * open. */
bool reader_run(struct stream *stream);

/* Drops what is left of a response. */
void reader_reset(struct stream *stream);

#endif
