#include "cli/courier.h"

#include "base/memory.h"
#include "cli/headers.h"
#include "egress/transfers.h"
#include "gateway/context.h"
#include "mcp/events.h"
#include "mcp/fault.h"

enum { CONNECT_SECONDS = 10 };

struct trip {
    TAILQ_ENTRY(trip) entry;
    struct courier *courier;
    CURL *curl;
    void *owner;
    struct curl_slist *headers;
    struct events events;
    struct buffer body; /* or the event so far */
    bool sent, is_stream, paused;
};

struct courier {
    struct transfers transfers;
    const struct gateway_address *destination;
    const struct trip_listener *listener;
    TAILQ_HEAD(, trip) spare; /* their handles are set up already */
    TAILQ_HEAD(, trip) paused;
};

/* When a reused connection breaks, libcurl sends the request again unless this stops it. */
static int before_request(void *context, char *peer, char *local, int peer_port, int local_port)
{
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    struct trip *trip = context;
    return take_as(trip->sent, true) ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

unsigned trip_status(const struct trip *trip)
{
    long status = 0;
    curl_easy_getinfo(trip->curl, CURLINFO_RESPONSE_CODE, &status);
    return (unsigned)status;
}

const char *trip_header(const struct trip *trip, const char *name)
{
    struct curl_header *header;
    bool found = curl_easy_header(trip->curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK;
    return found ? header->value : NULL;
}

static size_t on_header(char *data, size_t size, size_t count, void *context)
{
    struct trip *trip = context;
    const char *type = NULL;
    if (str_trim((struct str){data, size * count}).len > 0 || trip_status(trip) != HTTP_OK)
        return size * count;
    curl_easy_getinfo(trip->curl, CURLINFO_CONTENT_TYPE, &type);
    trip->is_stream = str_starts_with(str_from(type), STR("text/event-stream"));
    if (trip->is_stream)
        trip->courier->listener->stream_opened(trip->owner);
    return size * count;
}

static void read_events(struct trip *trip, struct str piece)
{
    for (enum event_type type; (type = events_read(&trip->events, &piece, &trip->body));) {
        if (type == EVENT_MESSAGE)
            trip->courier->listener->message(trip->owner, buffer_str(&trip->body));
        buffer_free(&trip->body);
    }
}

static size_t on_body(char *data, size_t size, size_t count, void *context)
{
    struct trip *trip = context;
    struct courier *courier = trip->courier;
    struct str piece = {data, size * count};
    if (!courier->listener->has_room(trip->owner)) {
        if (!take_as(trip->paused, true))
            TAILQ_INSERT_TAIL(&courier->paused, trip, entry);
        return CURL_WRITEFUNC_PAUSE;
    }
    if (trip->body.len + piece.len > MAX_LINE)
        return 0;
    if (trip->is_stream)
        read_events(trip, piece);
    else
        buffer_add(&trip->body, piece);
    return piece.len;
}

static struct trip *trip_new(struct courier *courier)
{
    const struct gateway_address *destination = courier->destination;
    struct trip *trip = NEW(struct trip);
    CURL *curl = trip->curl = curl_easy_init();
    trip->courier = courier;
    curl_easy_setopt(curl, CURLOPT_URL, destination->url);
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, destination->socket_path);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, destination->socket_path ? 0L : 1L);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, trip);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, before_request);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, trip);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, trip);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, trip);
    if (destination->authorities.data) {
        struct curl_blob blob = {(char *)destination->authorities.data,
                                 destination->authorities.len, CURL_BLOB_NOCOPY};
        curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &blob);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    return trip;
}

struct trip *trip_start(struct courier *courier, const char *method, struct curl_slist *headers,
                        struct str body, void *owner)
{
    struct trip *trip = TAILQ_FIRST(&courier->spare);
    if (trip)
        TAILQ_REMOVE(&courier->spare, trip, entry);
    else
        trip = trip_new(courier);
    trip->owner = owner;
    trip->headers = headers;
    trip->sent = trip->is_stream = false;
    curl_easy_setopt(trip->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(trip->curl, CURLOPT_CUSTOMREQUEST, body.data ? NULL : method);
    curl_easy_setopt(trip->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.len);
    curl_easy_setopt(trip->curl, CURLOPT_POSTFIELDS, body.data);
    if (!body.data)
        curl_easy_setopt(trip->curl, CURLOPT_HTTPGET, 1L);
    curl_multi_add_handle(courier->transfers.multi, trip->curl);
    return trip;
}

void trip_cancel(struct trip **slot)
{
    struct trip *trip = TAKE(*slot);
    if (!trip)
        return;
    struct courier *courier = trip->courier;
    curl_multi_remove_handle(courier->transfers.multi, trip->curl);
    if (take_as(trip->paused, false))
        TAILQ_REMOVE(&courier->paused, trip, entry);
    headers_free(&trip->headers);
    events_free(&trip->events);
    buffer_free(&trip->body);
    TAILQ_INSERT_HEAD(&courier->spare, trip, entry);
}

void courier_resume(struct courier *courier)
{
    for (struct trip *trip;
         (trip = TAILQ_FIRST(&courier->paused)) && courier->listener->has_room(trip->owner);) {
        TAILQ_REMOVE(&courier->paused, trip, entry);
        trip->paused = false;
        curl_easy_pause(trip->curl, CURLPAUSE_CONT);
    }
}

static enum trip_end end_of(const struct trip *trip, CURLcode code)
{
    if (code == CURLE_OK)
        return TRIP_COMPLETE;
    if (trip->sent)
        return TRIP_BROKEN;
    bool may_pass = code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST ||
                    code == CURLE_OPERATION_TIMEDOUT;
    return may_pass ? TRIP_UNREACHED : TRIP_UNSENT;
}

static void finish(void *context, CURLcode code)
{
    struct trip *trip = context;
    const struct trip_listener *listener = trip->courier->listener;
    if (code == CURLE_OK && !trip->is_stream && trip->body.len > 0)
        listener->message(trip->owner, buffer_str(&trip->body));
    enum trip_end end = end_of(trip, code);
    unsigned status = trip_status(trip);
    void *owner = trip->owner;
    trip_cancel(&trip);
    listener->ended(owner, end, status, curl_easy_strerror(code));
}

bool courier_new(struct event_base *loop, const struct gateway_address *destination,
                 const struct trip_listener *listener, struct courier **out, struct error *err)
{
    /* libcurl would write the keys that protect the token there. */
    unsetenv("SSLKEYLOGFILE");
    AUTO_FREE struct courier *courier = NEW(struct courier);
    *courier = (struct courier){.destination = destination, .listener = listener};
    TAILQ_INIT(&courier->spare);
    TAILQ_INIT(&courier->paused);
    if (!transfers_open(&courier->transfers, loop, finish))
        return error_set(err, "cannot start libcurl");
    *out = TAKE(courier);
    return true;
}

void courier_free(struct courier **slot)
{
    AUTO_FREE struct courier *courier = TAKE(*slot);
    if (!courier)
        return;
    TAILQ_FOREACH_SAFE (trip, &courier->spare, entry) {
        curl_easy_cleanup(trip->curl);
        free(trip);
    }
    transfers_close(&courier->transfers);
}
