/* `postern connect`: each line of stdin becomes an errand, which is one HTTP request to the
 * gateway, and the messages of its reply become lines of stdout.
 *
 * bridge.c          the queue of errands, and the end
 * bridge_input.c    what the client says
 * bridge_reply.c    what the gateway says, and what becomes of an errand that fails
 * bridge_session.c  a handshake client's session */
#ifndef CLI_BRIDGE_H
#define CLI_BRIDGE_H

#include "cli/courier.h"
#include "cli/headers.h"
#include "cli/pipes.h"
#include "gateway/context.h"
#include "mcp/request.h"

/* Runs until the input ends or a signal comes. `starter_fd` is -1 if no gateway may be started. */
MUST_CHECK bool bridge_run(const struct gateway_address *destination, const char *token,
                           int starter_fd, struct error *err);

/* The rest is for the files above. */

enum errand_kind {
    ERRAND_REQUEST,
    ERRAND_BATCH,
    ERRAND_NOTE, /* a notification or a response */
    ERRAND_INITIALIZE,
    ERRAND_LISTEN,
    ERRAND_STREAM, /* the session's GET */
    ERRAND_DELETE,
};

struct errand {
    TAILQ_ENTRY(errand) entry;
    struct bridge *bridge;
    enum errand_kind kind;
    uint64_t number; /* in order of arrival; 0 for the bridge's own, which go first */
    int64_t arrived, not_before;
    struct buffer text;
    struct request request; /* its spans, but not its members, stay valid */

    struct trip *trip; /* NULL while it waits */
    uint64_t session_number;
    struct buffer mirrored; /* the Mcp-Param headers that were sent */
    struct buffer refusal;  /* an error object that is held back, since another try may follow */
    int refusal_code;
    bool is_running, answered, opened_session;
    bool cancelled;
    unsigned cancellations; /* that have been repeated */
    bool streamed;          /* it has been open before */
    bool renewed;           /* it has met an ended session */
    bool mismatched;        /* its Mcp-Param headers have been refused */
};

TAILQ_HEAD(errands, errand);

struct load {
    size_t count, bytes;
};

struct bridge {
    struct event_base *loop;
    struct event *advance, *tick, *deadline;
    struct pipes pipes;
    struct courier *courier;
    struct json_scanner scanner;
    const char *authorization;
    struct map mirrors; /* see headers.h */
    struct map asked;   /* the ids of the gateway's requests that the client has yet to answer */

    struct errands waiting, running;
    struct load waiting_load, running_load;
    struct errand *barrier; /* while it runs, no other starts */
    uint64_t last_number;
    bool shakes_hands, stopping, closing;

    int starter_fd;
    int64_t down_since, last_start;

    struct {
        char *id; /* NULL without a session */
        enum revision revision;
        unsigned offers;
        uint64_t number;     /* goes up when the session is found to have ended */
        char *initialize;    /* the client's request */
        struct map settings; /* its requests that a new session needs again */
        struct errand *stream;
    } session;
};

/* bridge.c. An errand is in the queue from the start. */
struct errand *errand_new(struct bridge *bridge, enum errand_kind kind, struct str text, bool own);
void errand_wait(struct errand *errand, int64_t delay);
void errand_free(struct errand *errand);
bool errand_is_stream(const struct errand *errand);
void bridge_tick_later(struct bridge *bridge);

/* Its Mcp-Param headers, which are also written to `spelled`. */
struct curl_slist *errand_mirror(const struct errand *errand, struct buffer *spelled);

/* bridge_input.c */
void bridge_take_line(void *context, struct str line, const char *problem);
struct errand *bridge_ask(struct bridge *bridge, struct str request);
void bridge_repeat_cancellations(struct bridge *bridge);
void bridge_decline_requests(struct bridge *bridge);

/* bridge_reply.c */
extern const struct trip_listener bridge_listener;
void bridge_write_fault(struct bridge *bridge, const struct fault *fault, struct str id);
bool bridge_has_room(const struct bridge *bridge);

/* Answers with the errand's `refusal`, and frees it. */
void errand_refuse(struct errand *errand);

/* bridge_session.c */
void bridge_session_opened(struct errand *errand, const struct message *result);
void bridge_session_follow(struct bridge *bridge);
void bridge_session_remember(const struct errand *errand);
void bridge_session_renew(const struct errand *errand);
void bridge_session_free(struct bridge *bridge);

#endif
