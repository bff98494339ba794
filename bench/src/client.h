/* The load client's side of each transport: connections, sessions and the handshake. */
#ifndef BENCH_CLIENT_H
#define BENCH_CLIENT_H

#include "link.h"

enum { MAX_CALLERS = 512 };

/* SSE is the two-endpoint transport of 2024-11-05. STATIC is no MCP: it gets one file. */
enum transport { STDIO, HANDSHAKE, STATELESS, SSE, STATIC };

struct session {
    const char *path;
    struct buffer headers;
    struct link stream; /* the stdio server, or the stream that brings every SSE answer */
};

/* A caller's ids all leave its index as their remainder, which finds it again. */
struct caller {
    struct session *session;
    struct link link; /* unused on stdio */
    uint64_t id;
    bool awaiting_answer;
    int64_t sent_at;
};

struct client {
    enum transport transport;
    char **target; /* a stdio server's command, or a port and a path */
    const char *method, *tool;
    size_t caller_count;
    bool own_sessions; /* one for each caller, rather than one for all */
    bool pipes;        /* to a stdio server, rather than a socket */

    /* Gets the result of every request after the handshake. */
    void (*on_result)(const struct caller *caller, struct str result, int64_t arrived);

    struct caller callers[MAX_CALLERS];
    size_t strays; /* answers that came to another session than the one that asked */
};

/* There is one client. Fill in its first members, then connect. */
extern struct client client;

void client_connect(void);
void client_disconnect(void);

/* Waits for input, and handles it. */
void client_receive(void);

/* `line` ends in a line end. */
void caller_ask(struct caller *caller, struct str line);
bool caller_is_busy(const struct caller *caller);
void caller_await(const struct caller *caller);

#endif
