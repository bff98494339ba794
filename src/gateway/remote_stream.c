#include "base/memory.h"
#include "gateway/remote_private.h"
#include "gateway/server_log.h"

#include <ctype.h>

#define USUAL_RETRY SECOND
#define SHORTEST_RETRY (50 * MILLISECOND)
#define LONGEST_BACK_OFF (30 * SECOND)
#define LINGER SECOND /* for the end of a response, which lets its connection be reused */
#define ERRAND_LIMIT MINUTE
#define ENDPOINT_LIMIT (10 * SECOND)

enum { MAX_RESUME_FAILURES = 3, MAX_SESSION_ID = 4096, MAX_LOGGED = 4096 };
enum { HTTP_REDIRECTS = 300, HTTP_CONFLICT = 409, HTTP_SERVER_ERRORS = 500 };

static struct instance *instance_of(const struct stream *stream)
{
    return stream->remote->instance;
}

struct query *stream_query(const struct stream *stream)
{
    struct number_id id;
    return stream->query_id
               ? instance_find_query(instance_of(stream), number_id(&id, stream->query_id))
               : NULL;
}

void stream_log(const struct stream *stream, struct str line)
{
    const struct remote *remote = stream->remote;
    if (remote_is_echoed(remote, line))
        line = STR("a reply is left out, as it repeats the value of one of the policy's headers");
    server_log_add(remote->gateway, instance_of(stream)->link->name, remote->principal,
                   str_head(line, MAX_LOGGED));
}

static void hang_up(struct stream *stream)
{
    dial_free(&stream->dial);
    if (stream->body)
        evbuffer_free(TAKE(stream->body));
    event_del(stream->news);
    event_del(stream->timer);
    stream->remote->principal->buffered -= take_as(stream->charged, 0);
}

static void free_stream(ON_EVENT(context))
{
    AUTO_FREE struct stream *stream = context;
    reader_reset(stream);
    events_free(&stream->events);
    buffer_free(&stream->headers);
    event_free(stream->news);
    event_free(stream->timer);
}

void stream_close(struct stream *stream)
{
    bool unsent = stream->body && !(stream->dial && dial_has_left(stream->dial));
    struct query *query = unsent ? stream_query(stream) : NULL;
    if (query)
        query->never_left = true;
    hang_up(stream);
    struct remote *remote = TAKE(stream->remote);
    TAILQ_REMOVE(&remote->streams, stream, entry);
    remote_let_pass(remote, stream);
    event_base_once(remote->gateway->loop, -1, EV_TIMEOUT, free_stream, stream, NULL);
}

void stream_fail(struct stream *stream, const char *reason)
{
    struct instance *instance = instance_of(stream);
    struct query *query = stream_query(stream);
    bool vital = stream->purpose == FOR_INITIALIZED ||
                 (stream->purpose == FOR_OLD_EVENTS && stream->remote->endpoint);
    AUTO_FREE char *kept = copy_text(str_from(reason)); /* it may be the dial's */
    stream_log(stream, str_from(kept));
    stream_close(stream);
    if (query && query == instance->listen)
        timer_start(instance->listen_timer, 2 * USUAL_RETRY);
    if (vital)
        instance_lost(instance, kept);
    else if (query)
        query_fail(query, kept);
}

static void fail_for_status(struct stream *stream, unsigned status)
{
    struct error err;
    if (status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN)
        error_set(&err, "it refused the gateway's credentials for it (HTTP %u)", status);
    else if (status >= HTTP_REDIRECTS && status < HTTP_BAD_REQUEST)
        error_set(&err, "it redirects (HTTP %u), and redirects are not followed", status);
    else if (status < HTTP_REDIRECTS)
        error_set(&err, "its response (HTTP %u) ended with no reply", status);
    else
        error_set(&err, "it answered HTTP %u", status);
    stream_fail(stream, err.message);
}

static void lose_session(struct stream *stream)
{
    free(TAKE(stream->remote->session));
    instance_lost(instance_of(stream), "it has ended the session");
}

/* Many servers say 400, not 404, for a session that they have forgotten. */
static void check_session(struct remote *remote)
{
    TAILQ_FOREACH_SAFE (stream, &remote->streams, entry)
        if (stream->purpose == FOR_PING)
            return;
    instance_run_errand(remote->instance, "ping", NO_STR);
}

static bool take_session(struct stream *stream)
{
    struct str id = dial_header(stream->dial, "Mcp-Session-Id");
    bool valid = id.len <= MAX_SESSION_ID;
    for (size_t i = 0; i < id.len; i++)
        valid = valid && isgraph((unsigned char)id.data[i]);
    if (!valid)
        stream_fail(stream, "its session id is too long, or not visible ASCII");
    else if (id.len > 0 && !stream->remote->session)
        stream->remote->session = copy_text(id);
    return valid;
}

static enum framing framing_of(const struct stream *stream, unsigned status)
{
    struct str type = dial_header(stream->dial, "Content-Type"), parameters;
    str_split(type, STR(";"), &type, &parameters);
    if (status == HTTP_OK && str_is_anycase(str_trim(type), "text/event-stream"))
        return FRAMING_EVENTS;
    bool may_reply = stream->body && !stream->remote->endpoint;
    return may_reply && str_is_anycase(str_trim(type), "application/json") ? FRAMING_JSON
                                                                           : FRAMING_NONE;
}

/* Returns whether the stream is still open. */
static bool take_head(struct stream *stream, unsigned status)
{
    /* A server that has no GET route says 404 too. */
    bool in_session = stream->remote->session && !stream->stateless &&
                      (stream->body || (stream->purpose == FOR_NOTICES && stream->has_worked));
    if (in_session &&
        (status == HTTP_NOT_FOUND || (status == HTTP_BAD_REQUEST && stream->purpose == FOR_PING))) {
        lose_session(stream);
        return false;
    }
    if (in_session && status == HTTP_BAD_REQUEST && stream->query_id)
        check_session(stream->remote);
    /* Their bodies may repeat the challenge or the credential, so they are not read. */
    if (status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN ||
        (status >= HTTP_REDIRECTS && status < HTTP_BAD_REQUEST)) {
        fail_for_status(stream, status);
        return false;
    }
    stream->framing = framing_of(stream, status);
    if (stream->framing == FRAMING_EVENTS) {
        stream->has_worked = true;
        stream->failures = 0;
    } else if (stream->framing == FRAMING_NONE) {
        timer_start(stream->timer, LINGER);
    }
    return stream->purpose != FOR_INITIALIZE || status != HTTP_OK || take_session(stream);
}

static void connect_later(struct stream *stream)
{
    const uint64_t asked = stream->events.retry_ms, longest = DAY / MILLISECOND;
    int64_t wait = asked ? (int64_t)(asked < longest ? asked : longest) * MILLISECOND : USUAL_RETRY;
    wait = wait > SHORTEST_RETRY ? wait : SHORTEST_RETRY;
    for (unsigned i = 0; i < stream->failures && wait < LONGEST_BACK_OFF; i++)
        wait *= 2;
    stream->failures++;
    stream->remote->unpaid += stream->charged; /* an unfinished message was read for nothing */
    hang_up(stream);
    reader_reset(stream);
    timer_start(stream->timer, wait);
}

/* Only a GET is ever repeated. It asks for the rest of a response, and causes nothing. */
static bool may_resume(const struct stream *stream, unsigned status)
{
    bool passing = stream->framing == FRAMING_EVENTS || status == 0 || status == HTTP_CONFLICT ||
                   status == HTTP_TOO_MANY || status >= HTTP_SERVER_ERRORS;
    if (stream->purpose == FOR_NOTICES)
        return passing;
    return passing && stream->purpose != FOR_OLD_EVENTS && !stream->stateless &&
           stream->events.last_id.len > 0 && stream->failures < MAX_RESUME_FAILURES &&
           stream_query(stream);
}

static bool wants_old_transport(const struct stream *stream, unsigned status)
{
    return stream->purpose == FOR_INITIALIZE && stream->body && stream_query(stream) &&
           (status == HTTP_BAD_REQUEST || status == HTTP_NOT_FOUND || status == HTTP_NOT_ALLOWED);
}

static void try_old_transport(struct stream *stream, unsigned status)
{
    struct stream *events = stream_new(stream->remote, FOR_OLD_EVENTS, stream->query_id);
    stream->remote->refusal = status;
    stream_close(stream);
    stream_connect(events);
    timer_start(events->timer, ENDPOINT_LIMIT);
}

static bool has_done_its_work(const struct stream *stream, unsigned status)
{
    bool accepted = status >= HTTP_OK && status < HTTP_REDIRECTS;
    if (stream->purpose == FOR_NOTICES || stream->purpose == FOR_OLD_EVENTS)
        return stream->purpose == FOR_NOTICES;
    if (stream->remote->endpoint || !stream->query_id)
        return accepted;
    return !stream_query(stream);
}

static void take_end(struct stream *stream)
{
    struct remote *remote = stream->remote;
    unsigned status = dial_status(stream->dial);
    if (may_resume(stream, status)) {
        connect_later(stream);
    } else if (stream->purpose == FOR_NOTICES && status == HTTP_BAD_REQUEST &&
               stream->events.last_id.len > 0) {
        stream->events.last_id.len = 0; /* the server may only have forgotten that event */
        connect_later(stream);
    } else if (has_done_its_work(stream, status)) {
        stream_close(stream);
        if (stream->purpose == FOR_INITIALIZED && !remote->endpoint && !remote->instance->bare)
            stream_connect(stream_new(remote, FOR_NOTICES, 0));
    } else if (wants_old_transport(stream, status)) {
        try_old_transport(stream, status);
    } else if (stream->purpose == FOR_OLD_EVENTS && !remote->endpoint) {
        fail_for_status(stream, remote->refusal);
    } else if (dial_problem(stream->dial)) {
        stream_fail(stream, dial_problem(stream->dial));
    } else if (stream->purpose == FOR_OLD_EVENTS) {
        stream_fail(stream, "it closed its event stream");
    } else {
        fail_for_status(stream, status);
    }
}

static void take_news(ON_EVENT(context))
{
    struct stream *stream = context;
    unsigned status = dial_status(stream->dial);
    if (status && stream->framing == FRAMING_UNKNOWN && !take_head(stream, status))
        return;
    if (reader_run(stream))
        take_end(stream);
    else if (stream->remote && stream->query_id && !stream_query(stream) &&
             !evtimer_pending(stream->timer, NULL))
        timer_start(stream->timer, LINGER);
}

static void take_time(ON_EVENT(context))
{
    struct stream *stream = context;
    if (stream->dial)
        take_end(stream);
    else if (stream->query_id && !stream_query(stream))
        stream_close(stream);
    else
        stream_connect(stream);
}

struct stream *stream_new(struct remote *remote, enum purpose purpose, uint64_t query_id)
{
    struct stream *stream = NEW(struct stream);
    *stream = (struct stream){
        .remote = remote,
        .purpose = purpose,
        .query_id = query_id,
        .news = evtimer_new(remote->gateway->loop, take_news, stream),
        .timer = evtimer_new(remote->gateway->loop, take_time, stream),
    };
    TAILQ_INSERT_TAIL(&remote->streams, stream, entry);
    return stream;
}

void stream_connect(struct stream *stream)
{
    struct remote *remote = stream->remote;
    AUTO_BUFFER struct buffer headers = {0};
    remote_add_headers(&headers, remote, stream);
    struct dial_request request = {
        .method = stream->body ? "POST" : "GET",
        .url = remote->endpoint ? remote->endpoint : remote->url,
        .destination = &remote->destination,
        .headers = buffer_str(&headers),
        .body = stream->body,
        .repeatable = !stream->body,
        .time_limit = stream->body && !stream->query_id ? ERRAND_LIMIT : 0,
        .news = stream->news,
    };
    stream->dial = dial_start(remote->gateway->dialler, &request);
}
