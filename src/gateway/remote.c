/* Each message is a POST of its own, and POSTs can overtake each other. So later requests wait for
 * a notification or an errand, whose effect they may count on. */
#include "gateway/remote.h"

#include "base/memory.h"
#include "gateway/remote_private.h"
#include "policy/url.h"

#define LEADER_PATIENCE (5 * SECOND)
#define FAREWELL_LIMIT (5 * SECOND)

/* An answer may take a TLS handshake, which is far more work than reading the question was. */
#define COST_OF_AN_ANSWER (256 * KIB)

enum { MAX_UNTRACKED = 256, MAX_FREE_ANSWERS = 1024, MAX_SPENT_STREAMS = 64 };

static void start(struct remote *self, struct stream *stream)
{
    stream->queued = false;
    if (!stream->query_id) {
        self->leader = stream;
        timer_start(self->queue_timer, LEADER_PATIENCE);
    }
    stream_connect(stream);
}

static void start_queued(ON_EVENT(context))
{
    struct remote *self = context;
    self->leader = NULL;
    TAILQ_FOREACH_SAFE (stream, &self->streams, entry)
        if (stream->queued && !self->leader)
            start(self, stream);
}

/* The place of the leader stays taken until the queue has been served. */
void remote_let_pass(struct remote *remote, const struct stream *stream)
{
    if (remote->leader == stream)
        run_soon(remote->queue_timer);
}

static void post(struct remote *self, struct stream *stream)
{
    stream->queued = true;
    if (!self->leader)
        start(self, stream);
}

/* Hangs up on a cancelled request. Returns whether the server has to be told as well. */
static bool cancel(struct remote *self, struct str message)
{
    uint64_t id;
    bool tell = self->revision != STATELESS;
    if (!str_to_unsigned(span_get(span_get(message, "params"), "requestId"), &id))
        return tell;
    TAILQ_FOREACH_SAFE (stream, &self->streams, entry)
        if (stream->query_id == id && stream->purpose != FOR_OLD_EVENTS) {
            tell = tell && !stream->queued;
            stream_close(stream);
        }
    return tell;
}

/* A server can answer a query elsewhere, and leave the query's own response open for ever. */
static void close_spent_streams(struct remote *self)
{
    size_t count = 0;
    TAILQ_FOREACH_SAFE (stream, &self->streams, entry)
        count += stream->query_id != 0;
    if (count < self->instance->busy + MAX_SPENT_STREAMS)
        return;
    TAILQ_FOREACH_SAFE (stream, &self->streams, entry)
        if (stream->query_id && stream->purpose != FOR_OLD_EVENTS && !stream_query(stream))
            stream_close(stream);
}

static void pay_for_answer(struct remote *self)
{
    if (self->free_answers > 0)
        self->free_answers--;
    else
        self->unpaid += COST_OF_AN_ANSWER;
}

static enum purpose purpose_of(struct str method, const struct query *query)
{
    if (span_is(method, "initialize"))
        return FOR_INITIALIZE;
    if (span_is(method, "notifications/initialized"))
        return FOR_INITIALIZED;
    return span_is(method, "ping") && !query ? FOR_PING : FOR_MESSAGE;
}

static void send_message(struct transport *transport, const struct outgoing *message,
                         const struct query *query)
{
    struct remote *self = (struct remote *)transport;
    struct instance *instance = transport->instance;
    /* The first message is sent while the handshake is still being made. */
    bool greets = (!take_as(self->has_spoken, true) || instance->handshake) && query;
    if (!greets)
        self->revision = instance->voice.revision;
    /* A request within a session, which may be large, need not be looked at. */
    AUTO_BUFFER struct buffer copy = {0};
    if (!query || greets || self->revision == STATELESS)
        outgoing_copy(message, &copy);
    struct str text = copy.len ? buffer_str(&copy) : NO_STR, method = span_get(text, "method");
    bool cancels = span_is(method, "notifications/cancelled");
    if (cancels && !cancel(self, text))
        return;
    if (query) {
        close_spent_streams(self);
        self->free_answers += self->free_answers < MAX_FREE_ANSWERS;
    } else if (!method.data) {
        pay_for_answer(self);
    }

    struct stream *stream = stream_new(self, purpose_of(method, query), query ? query->id : 0);
    stream->body = evbuffer_new();
    outgoing_enqueue(message, stream->body);
    stream->stateless = self->revision == STATELESS || span_is(method, "server/discover");
    if (stream->stateless)
        remote_add_mirrors(&stream->headers, instance->link, text);
    if (stream->purpose == FOR_INITIALIZE)
        copy = take_as(self->greeting, copy);
    /* The server may be holding the leader up until it has this response or cancellation. */
    if (!query && (cancels || !method.data))
        stream_connect(stream);
    else
        post(self, stream);
}

/* Gives the one spelling of `another`, since "host." need not be looked up as "host" is; or NULL if
 * its origin is not that of `one`. */
static char *within_origin(const char *one, const char *another)
{
    struct url a, b;
    struct error err;
    bool same = url_parse(str_from(one), &a, &err) && url_parse(str_from(another), &b, &err) &&
                a.secure == b.secure && a.port == b.port && strcmp(a.host.text, b.host.text) == 0;
    return same ? url_format(&b) : NULL;
}

void remote_take_endpoint(struct stream *stream, struct str reference)
{
    struct remote *self = stream->remote;
    if (stream->purpose != FOR_OLD_EVENTS || self->endpoint)
        return;
    AUTO_FREE char *endpoint = url_resolve(self->url, str_trim(reference));
    self->endpoint = endpoint ? within_origin(self->url, endpoint) : NULL;
    if (!self->endpoint) {
        stream_fail(stream, "it wants its messages sent to another origin than that of its URL");
        return;
    }
    event_del(stream->timer);
    struct stream *greeting = stream_new(self, FOR_MESSAGE, take_as(stream->query_id, 0));
    greeting->body = evbuffer_new();
    evbuffer_add(greeting->body, self->greeting.data, self->greeting.len);
    post(self, greeting);
}

/* Nothing else bounds the connections of responses and notifications, so each counts as a share of
 * what a server may leave unread. */
static size_t backlog(const struct transport *transport)
{
    const struct remote *self = (const struct remote *)transport;
    size_t total = 0, share = policy_of(self->gateway)->max_message / MAX_UNTRACKED;
    TAILQ_FOREACH_SAFE (stream, &self->streams, entry)
        if (stream->body)
            total += evbuffer_get_length(stream->body) +
                     (stream->query_id || stream->queued ? 0 : share);
    return total;
}

static void end_session(const struct remote *self)
{
    AUTO_BUFFER struct buffer headers = {0};
    remote_add_headers(&headers, self, NULL);
    dial_start(self->gateway->dialler, &(struct dial_request){.method = "DELETE",
                                                              .url = self->url,
                                                              .destination = &self->destination,
                                                              .headers = buffer_str(&headers),
                                                              .repeatable = true,
                                                              .time_limit = FAREWELL_LIMIT});
}

static void close_remote(struct transport *transport, const char *reason, bool at_once)
{
    (void)reason;
    (void)at_once;
    AUTO_FREE struct remote *self = (struct remote *)transport;
    TAILQ_FOREACH_SAFE (stream, &self->streams, entry)
        stream_close(stream);
    if (self->session)
        end_session(self);
    event_free(self->queue_timer);
    buffer_free(&self->fixed_headers);
    buffer_free(&self->greeting);
    free((char *)self->destination.address);
    free((char *)self->destination.ca_path);
    free((char *)self->destination.authorities);
    free(self->url);
    free(self->session);
    free(self->endpoint);
}

static char *copy_if_any(const char *text)
{
    return text ? copy_text(str_from(text)) : NULL;
}

struct transport *remote_open(struct instance *instance)
{
    static const struct transport_kind kind = {send_message, backlog, close_remote};
    const struct policy_remote *given = &instance->link->server->remote;
    struct remote *self = NEW(struct remote);
    *self = (struct remote){
        .transport = {&kind, instance},
        .instance = instance,
        .gateway = instance->gateway,
        .principal = instance->link->principal,
        .url = copy_if_any(given->url),
        .destination = {given->destination.may_be_private, copy_if_any(given->destination.address),
                        copy_if_any(given->destination.ca_path),
                        copy_if_any(given->destination.authorities)},
        .queue_timer = evtimer_new(instance->gateway->loop, start_queued, self),
    };
    TAILQ_INIT(&self->streams);
    bool has_agent = false;
    for (size_t i = 0; i < given->headers.count; i++) {
        buffer_printf(&self->fixed_headers, "%s\n", given->headers.items[i]);
        has_agent |=
            strncasecmp(given->headers.items[i], "User-Agent:", strlen("User-Agent:")) == 0;
    }
    if (!has_agent)
        buffer_add(&self->fixed_headers, STR("User-Agent: postern/" POSTERN_VERSION "\n"));
    return &self->transport;
}
