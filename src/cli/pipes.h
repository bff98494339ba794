/* Standard input and output as streams of lines. Neither ever blocks the other. */
#ifndef CLI_PIPES_H
#define CLI_PIPES_H

#include "mcp/lines.h"

#include <event2/event.h>

struct pipes {
    /* Set by the caller. `problem` is NULL for JSON, whose outline is in `lines.scanner`. */
    void (*on_line)(void *owner, struct str line, const char *problem);
    void *owner;
    struct event *changed; /* runs when a flag below is set, or the backlog is gone */

    bool ended;  /* the input has */
    bool broken; /* nobody reads the output */
    struct lines lines;

    /* Private. */
    struct event *readable, *writable;
    struct buffer backlog;
    size_t written;
    int output_flags;
};

void pipes_open(struct pipes *pipes, struct event_base *loop, size_t line_limit);
void pipes_close(struct pipes *pipes);

/* Starts or stops reading. */
void pipes_listen(struct pipes *pipes, bool wanted);

/* Adds the line end. What the reader cannot take yet is kept as a backlog. */
void pipes_write(struct pipes *pipes, struct str line);
size_t pipes_backlog(const struct pipes *pipes);

#endif
