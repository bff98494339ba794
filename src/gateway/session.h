/* A handshake client's session. Its id is signed, and says what the handshake agreed, so a session
 * outlasts a restart without a write of its own. It is bound to a principal and an endpoint, and
 * never stands in for a token. */
#ifndef GATEWAY_SESSION_H
#define GATEWAY_SESSION_H

#include "gateway/principal.h"
#include "mcp/method.h"

enum { SESSION_ID_LEN = 80 };

struct session {
    char id[SESSION_ID_LEN + 1];
    struct principal *principal;
    char server[MAX_SERVER_NAME + 1];
    enum revision revision;
    unsigned abilities;
    enum log_level log_level; /* off until the client sets one */
    struct audience *audience;

    int64_t last_used, last_saved; /* by the wall clock */
    unsigned users, lease_count;
    bool ended;
    TAILQ_ENTRY(session) entry;
};

/* Both return a session that the caller releases. Unknown, ended, expired and another's are all
 * NULL. */
struct session *session_open(const struct caller *caller, enum revision revision,
                             unsigned abilities);
struct session *session_find(const struct caller *caller, struct str id);

struct session *session_retain(struct session *session);
void session_release(struct session **slot);

/* Notes its log level and subscriptions for after a restart. */
void session_save(struct session *session);

/* Ends it for good, with its calls, its stream and its leases. */
void session_end(struct session *session);

/* A client that has set no level takes whatever the server sends. */
static inline bool session_wants_log(const struct session *session, enum log_level level)
{
    return session->log_level == LOG_LEVEL_OFF || level >= session->log_level;
}

void sessions_free(struct principal *principal);

#endif
