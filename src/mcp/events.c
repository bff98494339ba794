#include "mcp/events.h"

#include "mcp/message.h"

#include <ctype.h>

/* Bounds the search for one kind of line end in a stream that uses the other. */
#define SEARCH_STEP (2 * KIB)
#define MAX_KEPT (MAX_EVENT_FIELD + sizeof "id: ")
#define DATA "data:"

static size_t line_length(struct str text)
{
    const char *end = memchr(text.data, '\n', text.len);
    size_t len = end ? (size_t)(end - text.data) : text.len;
    end = memchr(text.data, '\r', len);
    return end ? (size_t)(end - text.data) : len;
}

static struct str without_space(struct str value)
{
    return str_skip(value, str_starts_with(value, STR(" ")));
}

static struct str kept_line(const struct event_progress *now)
{
    struct str line = buffer_str(&now->line);
    bool marked = !now->started && str_starts_with(line, STR(BYTE_ORDER_MARK));
    return str_skip(line, marked ? strlen(BYTE_ORDER_MARK) : 0);
}

static void begin_data(struct event_progress *now, struct buffer *data)
{
    if (take_as(now->has_data, true))
        buffer_add_byte(data, '\r');
    now->in_data = true;
}

static void take_part(struct event_progress *now, struct str part, struct buffer *data)
{
    if (!now->in_data) {
        struct str head = str_head(part, MAX_KEPT - now->line.len);
        buffer_add(&now->line, head);
        struct str line = kept_line(now);
        if (line.len == strlen(DATA) || !str_starts_with(line, STR(DATA)))
            return;
        begin_data(now, data);
        buffer_add(data, without_space(str_skip(line, strlen(DATA))));
        part = str_skip(part, head.len);
    }
    buffer_add(data, part);
}

static void take_id(struct event_progress *now, struct str id)
{
    bool fit = id.len <= MAX_EVENT_FIELD;
    for (size_t i = 0; i < id.len; i++)
        fit = fit && !iscntrl((unsigned char)id.data[i]);
    now->has_id = true;
    now->id.len = 0;
    buffer_add(&now->id, fit ? id : NO_STR);
}

static void take_field(struct events *events, struct str line, struct buffer *data)
{
    struct str name = line, value = STR("");
    uint64_t number;
    str_split(line, STR(":"), &name, &value);
    value = without_space(value);
    if (str_is(name, "data"))
        begin_data(&events->now, data);
    else if (str_is(name, "id"))
        take_id(&events->now, value);
    else if (str_is(name, "retry") && str_to_unsigned(value, &number))
        events->retry_ms = number;
    else if (str_is(name, "event"))
        events->now.type = value.len == 0 || str_is(value, "message") ? EVENT_MESSAGE
                           : str_is(value, "endpoint")                ? EVENT_ENDPOINT
                                                                      : EVENT_OTHER;
}

static enum event_type end_event(struct events *events)
{
    struct event_progress *now = &events->now;
    if (take_as(now->has_id, false))
        events->last_id = take_as(now->id, events->last_id);
    enum event_type type = take_as(now->type, EVENT_NONE);
    if (!take_as(now->has_data, false))
        return EVENT_NONE;
    return type == EVENT_NONE ? EVENT_MESSAGE : type;
}

static enum event_type end_line(struct events *events, struct buffer *data)
{
    struct event_progress *now = &events->now;
    struct str line = kept_line(now);
    if (line.len > 0 && !now->in_data)
        take_field(events, line, data);
    now->line.len = 0;
    now->in_data = false;
    now->started = true;
    return line.len == 0 ? end_event(events) : EVENT_NONE;
}

enum event_type events_read(struct events *events, struct str *input, struct buffer *data)
{
    enum event_type type = EVENT_NONE;
    while (input->len > 0 && type == EVENT_NONE) {
        if (take_as(events->now.after_return, false) && input->data[0] == '\n') {
            *input = str_skip(*input, 1);
            continue;
        }
        struct str step = str_head(*input, SEARCH_STEP);
        size_t len = line_length(step);
        take_part(&events->now, str_head(step, len), data);
        *input = str_skip(*input, len + (len < step.len));
        if (len < step.len) {
            events->now.after_return = step.data[len] == '\r';
            type = end_line(events, data);
        }
    }
    return type;
}

void events_restart(struct events *events)
{
    buffer_free(&events->now.line);
    buffer_free(&events->now.id);
    events->now = (struct event_progress){0};
}

void events_free(struct events *events)
{
    events_restart(events);
    buffer_free(&events->last_id);
}
