/* HTTP requests to the gateway, many at once, whose replies come back as messages. No request is
 * ever sent twice. */
#ifndef CLI_COURIER_H
#define CLI_COURIER_H

#include "base/error.h"
#include "base/str.h"

#include <curl/curl.h>
#include <event2/event.h>

/* Above any `max_message`. */
#define MAX_LINE (1024 * MIB + MIB)

/* Borrowed for as long as the courier lasts. */
struct gateway_address {
    const char *url;
    const char *socket_path; /* NULL to use the network */
    struct str authorities;  /* PEM; absent for the system's */
};

enum trip_end {
    TRIP_COMPLETE,
    TRIP_UNREACHED, /* nothing listened, so nothing was sent */
    TRIP_UNSENT,    /* for a reason that waiting will not cure */
    TRIP_BROKEN,    /* the request may have arrived */
};

/* Only `ended` may start or cancel trips. */
struct trip_listener {
    bool (*has_room)(void *owner); /* if not, the reply waits for courier_resume */
    void (*stream_opened)(void *owner);
    void (*message)(void *owner, struct str text); /* a whole body, or one event's data */
    void (*ended)(void *owner, enum trip_end end, unsigned status, const char *problem);
};

struct courier;
struct trip;

MUST_CHECK bool courier_new(struct event_base *loop, const struct gateway_address *destination,
                            const struct trip_listener *listener, struct courier **out,
                            struct error *err);
void courier_resume(struct courier *courier);

/* Every trip has ended or been cancelled. */
void courier_free(struct courier **slot);

/* Takes over `headers`, and borrows `body`, which is absent unless the method is POST. The trip is
 * gone when `ended` is called, which is never during this call. */
struct trip *trip_start(struct courier *courier, const char *method, struct curl_slist *headers,
                        struct str body, void *owner);

/* Closes its connection, and calls nothing. Accepts an empty slot. */
void trip_cancel(struct trip **slot);

/* Of the reply. */
unsigned trip_status(const struct trip *trip);
const char *trip_header(const struct trip *trip, const char *name);

#endif
