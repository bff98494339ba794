/* One connection of the load client. It turns the bytes that arrive into messages, whether they
 * come as lines, as HTTP bodies, or as server-sent events. */
#ifndef BENCH_LINK_H
#define BENCH_LINK_H

#include "common.h"

enum link_state { LINK_LINES, LINK_HEAD, LINK_BODY, LINK_CHUNK_SIZE, LINK_CHUNK, LINK_TRAILER };

struct link {
    int fd;
    int to_server; /* a stdio server's input */
    enum link_state state;
    bool awaiting_response; /* set by the caller; cleared when an HTTP response ends */
    char *session_id;       /* the first Mcp-Session-Id seen */
    void *owner;            /* for the listener */

    /* Private. */
    struct buffer input, body;
    size_t remaining, searched;
    uint64_t status;
    bool events;
};

typedef void link_listener(void *owner, struct str message);

void link_connect(struct link *link, uint16_t port);

/* Starts a stdio server. Its output is `fd`: a pipe, or the socket that is its input too. */
void link_spawn(struct link *link, char **argv, bool pipes);

/* Reads once. A closed connection or an HTTP error ends the program. */
void link_receive(struct link *link, link_listener *on_message);

#endif
