/* Both kinds of body are turned into the lines of stdio, which are scanned as they arrive and kept
 * within max_message. Delivering a message may close its stream, and the whole transport. */
#include "gateway/remote_private.h"

#include "gateway/audience.h"
#include "mcp/fault.h"

#define PARCEL_FROM (32 * KIB)
#define REST (50 * MILLISECOND)

/* What answers no request is read no faster than this, so that it starves nobody. */
static const struct budget_terms pace = {.burst = 16 * MIB, .per_second = 16 * MIB};
enum { COST_OF_A_MESSAGE = 256 };

static bool may_read(struct remote *remote, size_t noise)
{
    remote->unpaid += noise;
    if (!budget_spend(&remote->noise, pace, (int64_t)remote->unpaid, clock_steady()))
        return false;
    remote->unpaid = 0;
    return true;
}

/* A shared stream outlives a bad message: only the request that it was meant for fails. */
static void reject(struct stream *stream, struct str line, const char *reason)
{
    struct instance *instance = stream->remote->instance;
    may_read(stream->remote, line.len + (1 + instance->busy) * COST_OF_A_MESSAGE);
    stream_log(stream, line);
    if (dial_status(stream->dial) >= HTTP_BAD_REQUEST)
        return;
    struct number_id id;
    struct query *query;
    TAILQ_FOREACH (query, &instance->running, entry)
        if (line_answers(line, number_id(&id, query->id)))
            break;
    if (stream->query_id && (stream->framing == FRAMING_JSON || query == stream_query(stream)))
        stream_fail(stream, reason);
    else if (query)
        query_fail(query, reason);
}

static bool refuses_headers(const struct stream *stream, struct str line)
{
    if (!stream->stateless || dial_status(stream->dial) != HTTP_BAD_REQUEST)
        return false;
    struct str code = span_get(span_get(str_trim(line), "error"), "code");
    uint64_t number;
    return str_starts_with(code, STR("-")) && str_to_unsigned(str_skip(code, 1), &number) &&
           number == -FAULT_HEADER_MISMATCH;
}

/* The headers were made from a tool's definition, so that must be out of date. */
static void doubt_tools(struct link *link)
{
    link->catalogue.sections[LIST_TOOLS].changed_at = clock_steady();
    audiences_announce(link, LIST_TOOLS);
}

static void deliver(struct stream *stream, struct str line, struct error *err)
{
    struct remote *remote = stream->remote;
    struct instance *instance = remote->instance;
    CLEANUP(parcel_release) struct parcel *parcel = NULL;
    if (line.len >= PARCEL_FROM) {
        parcel = parcel_new(&remote->principal->buffered);
        parcel->bytes = lines_take_storage(&stream->lines);
        parcel_charge(parcel);
    }
    size_t unanswered = instance->busy;
    instance->answering = stream_query(stream);
    bool stale =
        instance->answering && instance->answering->is_call && refuses_headers(stream, line);
    bool understood = instance_receive(instance, line, &stream->lines.scanner, parcel, err);
    instance->answering = NULL;
    if (stale && instance->link)
        doubt_tools(instance->link);
    if (!stream->remote)
        return;
    if (!understood) {
        error_wrap(err, "its reply is not valid JSON-RPC");
        reject(stream, line, err->message);
    } else if (instance->busy == unanswered) {
        may_read(remote, line.len + COST_OF_A_MESSAGE);
    }
}

static void charge(struct stream *stream, size_t bytes)
{
    stream->remote->principal->buffered += bytes - take_as(stream->charged, bytes);
}

static void describe_excess(const struct stream *stream, struct error *err)
{
    error_set(err, "its reply is larger than max_message, which is %zu bytes", stream->lines.limit);
}

static void end_message(struct stream *stream, enum event_type type)
{
    struct str line;
    struct error err;
    charge(stream, 0);
    buffer_add_byte(&stream->lines.bytes, '\n');
    enum line_kind kind = lines_next(&stream->lines, &line, &err);
    if (type == EVENT_ENDPOINT && kind != LINE_TOO_LONG) {
        remote_take_endpoint(stream, line);
    } else if (type != EVENT_MESSAGE || str_trim(line).len == 0) {
        may_read(stream->remote, line.len + COST_OF_A_MESSAGE);
    } else if (dial_status(stream->dial) >= HTTP_BAD_REQUEST &&
               remote_is_echoed(stream->remote, line)) {
        stream_log(stream, line);
    } else if (kind == LINE_JSON) {
        deliver(stream, line, &err);
    } else {
        if (kind == LINE_TOO_LONG)
            describe_excess(stream, &err);
        else
            error_wrap(&err, "its reply is not valid JSON");
        reject(stream, line, err.message);
    }
}

/* Scans the unfinished message, and holds it to its limits. */
static void await_rest(struct stream *stream, size_t added)
{
    struct str line;
    struct error err;
    lines_next(&stream->lines, &line, &err);
    if (stream->lines.bytes.len == 0)
        buffer_free(&stream->lines.bytes);
    charge(stream, stream->lines.bytes.len);
    if (stream->lines.too_long && stream->query_id) {
        describe_excess(stream, &err);
        stream_fail(stream, err.message);
    } else if (stream->lines.too_long) {
        may_read(stream->remote, added / 16);
    } else if (stream->charged >= PARCEL_FROM &&
               !principal_has_room(stream->remote->principal, 0)) {
        stream_fail(stream, "its reply was dropped, as this client has too many bytes unread");
    }
}

static void add_json(struct buffer *out, struct str part)
{
    for (struct str line; str_split(part, STR("\n"), &line, &part);) {
        buffer_add(out, line);
        buffer_add_byte(out, '\r');
    }
    buffer_add(out, part);
}

/* Consumes the input up to the end of a message, or all of it. */
static void step(struct stream *stream)
{
    struct str rest = str_skip(buffer_str(&stream->input), stream->consumed);
    struct buffer *bytes = &stream->lines.bytes;
    size_t offered = rest.len, before = bytes->len;
    enum event_type type = EVENT_NONE;
    if (stream->framing == FRAMING_EVENTS)
        type = events_read(&stream->events, &rest, bytes);
    else
        add_json(bytes, take_as(rest, NO_STR));
    size_t used = offered - rest.len, added = bytes->len - before;
    stream->consumed += used;
    if (used > added)
        may_read(stream->remote, used - added);
    if (type == EVENT_NONE)
        await_rest(stream, added);
    else
        end_message(stream, type);
}

bool reader_run(struct stream *stream)
{
    stream->lines.limit = policy_of(stream->remote->gateway)->max_message;
    if (stream->consumed == stream->input.len) {
        dial_read(stream->dial, &stream->input);
        stream->consumed = stream->framing == FRAMING_NONE ? stream->input.len : 0;
        may_read(stream->remote, stream->consumed);
    }
    while (stream->remote && stream->consumed < stream->input.len) {
        if (!may_read(stream->remote, 0)) {
            timer_start(stream->news, REST);
            return false;
        }
        step(stream);
    }
    if (stream->remote && stream->framing == FRAMING_EVENTS)
        await_rest(stream, 0);
    if (!stream->remote)
        return false;
    if (!dial_is_over(stream->dial)) {
        /* News that came during a pause has not been read yet. */
        if (dial_has_unread(stream->dial))
            timer_start(stream->news, 0);
        return false;
    }
    if (stream->framing == FRAMING_JSON && !dial_problem(stream->dial))
        end_message(stream, EVENT_MESSAGE);
    return stream->remote;
}

void reader_reset(struct stream *stream)
{
    buffer_free(&stream->input);
    lines_free(&stream->lines);
    events_restart(&stream->events);
    stream->lines = (struct lines){0};
    stream->consumed = 0;
    stream->framing = FRAMING_UNKNOWN;
}
