/* Writes the audit trail. Events are staged in memory, flushed to a spool that survives kill -9,
 * and folded into audit.db by a thread of its own. One thread calls these functions, and it holds
 * the state folder's lock. Text is copied, untrusted, and NULL in the database where absent; a NUL
 * in it is stored as U+2400, and invalid UTF-8 as U+FFFD. */
#ifndef AUDIT_AUDIT_H
#define AUDIT_AUDIT_H

#include "base/crypto.h"
#include "base/error.h"

struct audit;

/* Replays what an earlier run left in the spool. On a full disk it opens all the same, and flushes
 * fail until there is room. `state_fd` is borrowed until audit_close. */
MUST_CHECK bool audit_open(int state_fd, struct audit **out, struct error *err);

/* Flushes, and folds everything that it can. */
void audit_close(struct audit **slot);

/* Whether a run is going on, or ended without folding everything. If no gateway holds the lock,
 * opening and closing brings the database up to date. */
bool audit_is_unfinished(int state_fd);

struct audit_request {
    struct str user, client, token_id; /* absent where authentication failed */
    struct str server, method, tool;   /* `tool` is also a prompt's name or a resource's URI */
    struct str arguments;              /* perhaps only their start */
    uint64_t argument_bytes;
    const struct digest *argument_digest; /* of the whole; NULL without arguments */
    bool allowed;
    struct str rule;
    struct str reason, advice; /* of a refusal: its cause, and what would allow it */
};

struct audit_outcome {
    int64_t request_id;
    const char *outcome; /* ok, tool_error, error, input_required, cancelled, timeout, failed */
    struct str detail;
    int64_t duration;
    int64_t sandbox_id; /* or 0 */
    uint64_t result_bytes;
    const struct digest *result_digest; /* NULL without a result */
    struct str result;                  /* perhaps only its start */
};

struct audit_sandbox {
    struct str user, client, server;
    struct str engine, engine_version;
    struct str profile; /* JSON */
};

struct audit_admin {
    struct str actor, action, subject;
    struct str detail; /* JSON */
};

/* On whose behalf a server acts. */
struct audit_origin {
    struct str user, client, server;
    int64_t call_id, sandbox_id; /* either may be 0 */
};

struct audit_activity {
    struct audit_origin origin;
    const char *kind;
    struct str path;
};

/* A request like a call's: it is dropped if its flush fails, and must then not go out. */
struct audit_egress {
    struct audit_origin origin;
    const char *kind; /* lookup, http, tcp, remote */
    struct str host, method, path;
    uint16_t port; /* or 0 */
    bool allowed;
    struct str reason, advice; /* of a refusal */
    struct str secret;         /* the name of one that was added, never its value */
};

struct audit_egress_outcome {
    int64_t egress_id;
    unsigned status;   /* HTTP's, or 0 */
    struct str detail; /* the cause of a failure */
    uint64_t bytes_out, bytes_in;
};

/* Each stages one event, stamped with the time. Ids rise, and are never used twice. A refused
 * request needs no outcome. */
int64_t audit_add_request(struct audit *audit, const struct audit_request *request);
void audit_add_outcome(struct audit *audit, const struct audit_outcome *outcome);
int64_t audit_add_sandbox(struct audit *audit, const struct audit_sandbox *sandbox);
void audit_add_sandbox_end(struct audit *audit, int64_t sandbox_id, struct str reason);
void audit_add_admin(struct audit *audit, const struct audit_admin *admin);
int64_t audit_add_activity(struct audit *audit, const struct audit_activity *activity);
int64_t audit_add_egress(struct audit *audit, const struct audit_egress *egress);
void audit_add_egress_outcome(struct audit *audit, const struct audit_egress_outcome *outcome);

/* Says that a refusal, an activity or an egress request happened `count` more times. */
void audit_add_repeats(struct audit *audit, int64_t request_id, uint64_t count);

/* Writes what is staged with one call, and never waits for the database. On failure the staged
 * requests are dropped for good, and the caller refuses them; other events tell of what has already
 * happened, so they stay staged for the next flush (past 4 MiB, only their number does). It fails
 * while the disk is full or the database is too far behind, and works again by itself afterwards.
 */
MUST_CHECK bool audit_flush(struct audit *audit, struct error *err);
bool audit_has_staged(const struct audit *audit);

/* For `sync: every_call`. Asks for the flushed events to reach the disk now. The descriptor turns
 * readable when they have; audit_synced drains it, and returns the highest id that is safe. It
 * returns false if the sync failed. */
void audit_request_sync(struct audit *audit);
int audit_sync_fd(const struct audit *audit);
MUST_CHECK bool audit_synced(struct audit *audit, int64_t *safe_id, struct error *err);

#endif
