/* The gateway's side of the launcher: the process that reads the policy, starts sandboxes and,
 * under root, alone keeps privilege. It ends, and every sandbox with it, when the gateway does. */
#ifndef LAUNCHER_LAUNCHER_H
#define LAUNCHER_LAUNCHER_H

#include "base/error.h"
#include "config/config.h"

struct launcher;

enum { LIMITS_TEXT_SIZE = 160 };

/* Forks the launcher. Call it before any thread, secret or socket exists, and after
 * state_folder_open. The first event is LAUNCHER_POLICY or LAUNCHER_BAD_POLICY. */
MUST_CHECK bool launcher_start(const struct config_origin *origin, int state_fd,
                               struct launcher **out, struct error *err);

/* Ends every sandbox, and waits for the launcher to exit. */
void launcher_stop(struct launcher **slot);

/* Readable when launcher_receive has an event. */
int launcher_fd(const struct launcher *launcher);

struct spawn_request {
    uint64_t id; /* chosen by the gateway, never used twice */
    uint64_t generation;
    const char *server, *user, *client;
    bool bare; /* access_bare_profile, and a HOME that is thrown away */
};

/* None of these blocks. They queue what the socket does not take at once; launcher_receive sends
 * more of the queue. Every spawn is answered by LAUNCHER_ENDED in the end, after LAUNCHER_STARTED
 * if it got that far. */
void launcher_spawn(struct launcher *launcher, const struct spawn_request *request);
void launcher_reload(struct launcher *launcher);

/* The gateway has closed the server's stdin. With `at_once` the sandbox is killed now; otherwise
 * it gets a moment, then SIGTERM, then SIGKILL. */
void launcher_end(struct launcher *launcher, uint64_t id, bool at_once);

enum launcher_event_type {
    LAUNCHER_POLICY,     /* at start, after launcher_reload, and when the file has changed */
    LAUNCHER_BAD_POLICY, /* the policy before stays in force */
    LAUNCHER_STARTED,
    LAUNCHER_ENDED,
    LAUNCHER_GONE, /* the launcher has died */
};

struct launcher_event {
    enum launcher_event_type type;
    uint64_t generation;            /* POLICY */
    struct buffer text;             /* POLICY: its bytes; BAD_POLICY: problems; ENDED: why */
    struct buffer certificate, key; /* POLICY: PEM, if it names them */
    struct buffer authorities;      /* POLICY: for config_set_authorities */
    uint64_t id;                    /* STARTED, ENDED */
    bool stale;                     /* ENDED: not started, because the generation is over */
    int input, output, errors;      /* STARTED: the server's stdio, non-blocking; else -1 */
    int reports;                    /* STARTED: of what it does; it waits if they pile up unread */
    int pid;                        /* STARTED */
    char engine_version[64];        /* STARTED */
    char limits[LIMITS_TEXT_SIZE];  /* STARTED: what holds, in words */
};

/* Returns false if no event is waiting. The caller may take descriptors and buffers from the event,
 * and frees the rest. */
bool launcher_receive(struct launcher *launcher, struct launcher_event *event);
void launcher_event_free(struct launcher_event *event);

#endif
