/* One running server, for one principal. The gateway is its only client: it makes the one
 * handshake, and numbers every request itself. */
#ifndef GATEWAY_INSTANCE_H
#define GATEWAY_INSTANCE_H

#include "gateway/breach.h"
#include "gateway/context.h"
#include "gateway/parcel.h"
#include "launcher/launcher.h"
#include "mcp/to_server.h"

struct query;

struct query_handler {
    /* Writes the request, once the server's revision is known. */
    void (*write)(struct query *query, struct str id, struct outgoing *out);

    /* One of these two ends the query, which by then has left the instance. */
    void (*replied)(struct query *query, const struct incoming *reply);
    void (*failed)(struct query *query, const char *reason);
};

/* A request to a server. Its owner embeds it as a first member. */
struct query {
    const struct query_handler *handler;
    struct instance *instance; /* NULL unless it is waiting or running */
    uint64_t id;               /* 0 until it is sent */
    bool is_call;              /* a client may be asked for input during it */
    bool rests;                /* a call that only waits for a client which may never return */
    bool in_background;        /* does not keep the instance from being idle */
    bool never_left;           /* its transport gave it up before sending any of it */
    TAILQ_ENTRY(query) entry;
};

/* How messages reach a server. Its owner embeds it as a first member. */
struct transport {
    const struct transport_kind *kind;
    struct instance *instance; /* NULL once closed */
};

struct transport_kind {
    /* `query` is NULL for a notification or a response. */
    void (*send)(struct transport *transport, const struct outgoing *message,
                 const struct query *query);
    size_t (*backlog)(const struct transport *transport);

    /* Ends the server, and frees the transport in its own time. */
    void (*close)(struct transport *transport, const char *reason, bool at_once);
};

TAILQ_HEAD(query_list, query);

struct instance {
    struct link *link; /* NULL once it has ended */
    struct gateway *gateway;
    TAILQ_ENTRY(instance) entry;
    struct transport *transport;
    bool bare;             /* a throwaway, to read definitions from before consent */
    bool is_unclaimed;     /* started as a spare, and needed by nobody since */
    struct digest profile; /* of the access that it was started for, even if it is bare */
    int pid;
    char limits[LIMITS_TEXT_SIZE]; /* what holds its sandbox, in words */
    struct breaches breaches;
    int64_t started, record_id;

    struct handshake *handshake; /* NULL once it is ready */
    struct pulse *pulse;         /* not NULL while it is asked whether it is alive */
    struct voice voice;
    unsigned offers;
    enum log_level log_level; /* that a handshake server has been asked for */
    struct query *listen;     /* for a stateless server's notifications */
    struct event *listen_timer;

    bool lacks_roots; /* it has had the grants for want of a client to ask */

    struct query_list waiting, running;
    struct query
        *answering;       /* whose own stream the message at hand came on, if the transport knows */
    size_t running_calls; /* that do not rest */
    bool takes_turns;     /* runs one call at a time */
    struct event *turn_timer;
    size_t busy; /* queries that are not in the background */
    uint64_t last_id, calls;
    int64_t last_used;
    struct event *timer;
};

struct instance *instance_start(struct link *link, bool bare);

/* Fails its queries. `reason` completes "the server ... because". Freed after this turn. */
void instance_end(struct instance *instance, const char *reason, bool at_once);

/* Sends the query as soon as the instance is ready. */
void instance_submit(struct instance *instance, struct query *query);

/* For the handshake and the pulse, during which other queries wait. */
void instance_send_query(struct instance *instance, struct query *query);
void instance_ready(struct instance *instance);
void instance_release_waiting(struct instance *instance);

/* Replaces the process. Running queries fail; waiting ones go to the new process. */
void instance_restart(struct instance *instance, const char *reason);

/* Takes a query back, telling the server if it has it. Accepts one that has ended. */
void query_cancel(struct query *query, const char *reason);

/* The same, and tells nobody. */
void query_forget(struct query *query);

/* A resting call holds up no other. Accepts one that has ended. */
void query_set_resting(struct query *query, bool rests);

/* Sends a notification or a response. */
void instance_send(struct instance *instance, const struct outgoing *message);

/* Whether the server has left more than the largest message unread. */
bool instance_is_behind(const struct instance *instance);

/* Sends a request whose answer does not matter. */
void instance_run_errand(struct instance *instance, const char *method, struct str fields);

/* NULL unless `id`, a JSON value, names a running query. */
struct query *instance_find_query(const struct instance *instance, struct str id);

/* For transports. `scanner` has accepted `text`, which lies in `parcel` if that is not NULL.
 * Returns false, with a reason, if it is no message. */
MUST_CHECK bool instance_receive(struct instance *instance, struct str text,
                                 const struct json_scanner *scanner, struct parcel *parcel,
                                 struct error *err);
void query_fail(struct query *query, const char *reason);
void instance_lost(struct instance *instance, const char *reason);

#endif
