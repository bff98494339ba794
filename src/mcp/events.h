/* The framing of server-sent events. Data is passed on as it arrives, and all else that is kept is
 * small. Input is untrusted. */
#ifndef MCP_EVENTS_H
#define MCP_EVENTS_H

#include "base/buffer.h"

enum { MAX_EVENT_FIELD = 1024 };

enum event_type { EVENT_NONE, EVENT_MESSAGE, EVENT_ENDPOINT, EVENT_OTHER };

/* A zeroed reader is ready. */
struct events {
    struct buffer last_id; /* of the last whole event; empty if none, or unfit for a header */
    uint64_t retry_ms;     /* 0 unless the server has said */

    /* Private. */
    struct event_progress {
        struct buffer line, id; /* of a data line, only its start */
        enum event_type type;
        bool started, after_return, in_data, has_data, has_id;
    } now;
};

/* Consumes `input` up to the end of an event with data, and gives its type; or all of it, and gives
 * EVENT_NONE. Appends the data to `data`, with a carriage return between its lines: JSON reads that
 * as it would a line feed, and the event stays one line for mcp/lines.h. */
enum event_type events_read(struct events *events, struct str *input, struct buffer *data);

/* Forgets an unfinished event, for a new connection. */
void events_restart(struct events *events);
void events_free(struct events *events);

#endif
