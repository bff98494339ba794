#include "audit/audit.h"

#include "audit/event.h"
#include "audit/frame.h"
#include "audit/spool.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

#include <inttypes.h>

#define MAX_HELD (4 * MIB)
#define MAX_IDLE_CAPACITY (256 * KIB)

/* The parent of an event that is part of no call. */
enum { GATEWAY = 0 };

struct audit {
    struct ids ids;
    struct spool *spool;
    int64_t last_id;
    struct buffer staged; /* a frame */
    size_t held;          /* how much of it failed flushes have kept */
    uint64_t lost;        /* events that there was no room to keep */
};

static size_t begin(struct audit *audit, struct str kind)
{
    return event_begin(&audit->staged, ++audit->last_id, clock_wall(), kind);
}

static size_t begin_under(struct audit *audit, struct str kind, int64_t parent)
{
    size_t start = begin(audit, kind);
    event_add_integer(&audit->staged, COLUMN_PARENT, parent);
    return start;
}

static void add_unless_zero(struct buffer *out, enum column column, int64_t integer)
{
    if (integer)
        event_add_integer(out, column, integer);
}

static void add_start(struct audit *audit)
{
    size_t start = begin_under(audit, STR("start"), GATEWAY);
    event_add_text(&audit->staged, COLUMN_SUBJECT, STR(POSTERN_VERSION));
    event_end(&audit->staged, start);
}

int64_t audit_add_request(struct audit *audit, const struct audit_request *request)
{
    struct buffer *out = &audit->staged;
    size_t start = begin(audit, STR("request"));
    event_add_text(out, COLUMN_USER, request->user);
    event_add_text(out, COLUMN_CLIENT, request->client);
    event_add_text(out, COLUMN_TOKEN_ID, request->token_id);
    event_add_text(out, COLUMN_SERVER, request->server);
    event_add_text(out, COLUMN_ACTION, request->method);
    event_add_text(out, COLUMN_SUBJECT, request->tool);
    event_add_text(out, COLUMN_STATUS, request->allowed ? STR("allow") : STR("deny"));
    event_add_text(out, COLUMN_RULE, request->rule);
    event_add_text(out, COLUMN_REASON, request->reason);
    event_add_text(out, COLUMN_ADVICE, request->advice);
    event_add_text(out, COLUMN_CONTENT, request->arguments);
    if (request->argument_digest)
        event_add_integer(out, COLUMN_AMOUNT, (int64_t)request->argument_bytes);
    event_add_digest(out, COLUMN_DIGEST, request->argument_digest);
    event_end(out, start);
    return audit->last_id;
}

void audit_add_outcome(struct audit *audit, const struct audit_outcome *outcome)
{
    struct buffer *out = &audit->staged;
    size_t start = begin_under(audit, STR("outcome"), outcome->request_id);
    event_add_text(out, COLUMN_STATUS, str_from(outcome->outcome));
    event_add_text(out, COLUMN_REASON, outcome->detail);
    event_add_text(out, COLUMN_CONTENT, outcome->result);
    if (outcome->result_digest)
        event_add_integer(out, COLUMN_AMOUNT, (int64_t)outcome->result_bytes);
    event_add_digest(out, COLUMN_DIGEST, outcome->result_digest);
    event_add_integer(out, COLUMN_DURATION, outcome->duration);
    add_unless_zero(out, COLUMN_SANDBOX, outcome->sandbox_id);
    event_end(out, start);
}

int64_t audit_add_sandbox(struct audit *audit, const struct audit_sandbox *sandbox)
{
    struct buffer *out = &audit->staged;
    size_t start = begin_under(audit, STR("sandbox"), GATEWAY);
    event_add_text(out, COLUMN_USER, sandbox->user);
    event_add_text(out, COLUMN_CLIENT, sandbox->client);
    event_add_text(out, COLUMN_SERVER, sandbox->server);
    event_add_text(out, COLUMN_ACTION, sandbox->engine);
    event_add_text(out, COLUMN_SUBJECT, sandbox->engine_version);
    event_add_text(out, COLUMN_CONTENT, sandbox->profile);
    event_end(out, start);
    return audit->last_id;
}

void audit_add_sandbox_end(struct audit *audit, int64_t sandbox_id, struct str reason)
{
    size_t start = begin_under(audit, STR("sandbox_end"), sandbox_id);
    event_add_text(&audit->staged, COLUMN_REASON, reason);
    event_end(&audit->staged, start);
}

void audit_add_admin(struct audit *audit, const struct audit_admin *admin)
{
    struct buffer *out = &audit->staged;
    size_t start = begin_under(audit, STR("admin"), GATEWAY);
    event_add_text(out, COLUMN_USER, admin->actor);
    event_add_text(out, COLUMN_ACTION, admin->action);
    event_add_text(out, COLUMN_SUBJECT, admin->subject);
    event_add_text(out, COLUMN_CONTENT, admin->detail);
    event_end(out, start);
}

static size_t begin_from(struct audit *audit, struct str kind, const struct audit_origin *origin)
{
    size_t start = begin_under(audit, kind, origin->call_id);
    event_add_text(&audit->staged, COLUMN_USER, origin->user);
    event_add_text(&audit->staged, COLUMN_CLIENT, origin->client);
    event_add_text(&audit->staged, COLUMN_SERVER, origin->server);
    return start;
}

int64_t audit_add_activity(struct audit *audit, const struct audit_activity *activity)
{
    struct buffer *out = &audit->staged;
    size_t start = begin_from(audit, STR("activity"), &activity->origin);
    event_add_text(out, COLUMN_ACTION, str_from(activity->kind));
    event_add_text(out, COLUMN_SUBJECT, activity->path);
    add_unless_zero(out, COLUMN_SANDBOX, activity->origin.sandbox_id);
    event_end(out, start);
    return audit->last_id;
}

int64_t audit_add_egress(struct audit *audit, const struct audit_egress *egress)
{
    struct buffer *out = &audit->staged;
    size_t start = begin_from(audit, STR("egress"), &egress->origin);
    event_add_text(out, COLUMN_ACTION, egress->method);
    event_add_text(out, COLUMN_SUBJECT, egress->path);
    event_add_text(out, COLUMN_STATUS, egress->allowed ? STR("allow") : STR("deny"));
    event_add_text(out, COLUMN_REASON, egress->reason);
    event_add_text(out, COLUMN_ADVICE, egress->advice);
    add_unless_zero(out, COLUMN_SANDBOX, egress->origin.sandbox_id);
    event_add_text(out, COLUMN_PROTOCOL, str_from(egress->kind));
    event_add_text(out, COLUMN_HOST, egress->host);
    add_unless_zero(out, COLUMN_PORT, egress->port);
    event_add_text(out, COLUMN_SECRET, egress->secret);
    event_end(out, start);
    return audit->last_id;
}

void audit_add_egress_outcome(struct audit *audit, const struct audit_egress_outcome *outcome)
{
    struct buffer *out = &audit->staged;
    size_t start = begin_under(audit, STR("egress_end"), outcome->egress_id);
    event_add_text(out, COLUMN_REASON, outcome->detail);
    event_add_integer(out, COLUMN_AMOUNT, (int64_t)outcome->bytes_in);
    add_unless_zero(out, COLUMN_CODE, outcome->status);
    event_add_integer(out, COLUMN_SENT, (int64_t)outcome->bytes_out);
    event_end(out, start);
}

void audit_add_repeats(struct audit *audit, int64_t request_id, uint64_t count)
{
    size_t start = begin_under(audit, STR("repeats"), request_id);
    event_add_integer(&audit->staged, COLUMN_AMOUNT, (int64_t)count);
    event_end(&audit->staged, start);
}

/* What the trail is missing goes on the record too. */
static void add_gaps(struct audit *audit)
{
    AUTO_BUFFER struct buffer names = spool_take_damage(audit->spool);
    if (names.len > 0)
        audit_add_admin(audit, &(struct audit_admin){.action = STR("audit.damaged"),
                                                     .subject = buffer_str(&names)});
    if (audit->lost == 0)
        return;
    AUTO_FREE char *detail = format_text("{\"events\":%" PRIu64 "}", audit->lost);
    log_line("audit: %" PRIu64 " events were lost while nothing could be written", audit->lost);
    audit_add_admin(audit,
                    &(struct audit_admin){.action = STR("audit.lost"), .detail = str_from(detail)});
    audit->lost = 0;
}

/* Drops the requests among the newly staged events, and holds as many others as fit. */
static void hold_for_retry(struct audit *audit)
{
    struct str rest = str_skip(buffer_str(&audit->staged), audit->held), event;
    for (const char *start = rest.data; event_next(&rest, &event); start = rest.data) {
        size_t size = (size_t)(rest.data - start);
        if (event_is(event, STR("request")) || event_is(event, STR("egress")))
            continue;
        if (audit->held + size > MAX_HELD) {
            audit->lost++;
            continue;
        }
        memmove(audit->staged.data + audit->held, start, size);
        audit->held += size;
    }
    audit->staged.len = audit->held;
}

static void clear_staged(struct audit *audit)
{
    if (audit->staged.capacity > MAX_IDLE_CAPACITY)
        buffer_free(&audit->staged);
    frame_begin(&audit->staged);
    audit->held = audit->staged.len;
}

static bool write_staged(struct audit *audit, struct error *err)
{
    if (audit->staged.len == FRAME_HEADER_SIZE)
        return true;
    if (!ids_reserve(&audit->ids, audit->last_id + 1, err) ||
        !spool_append(audit->spool, frame_seal(&audit->staged), audit->last_id, err)) {
        hold_for_retry(audit);
        return false;
    }
    clear_staged(audit);
    return true;
}

/* For events that nobody waits for. They stay staged if they cannot be written. */
static void try_write_staged(struct audit *audit)
{
    write_staged(audit, &(struct error){0});
}

bool audit_flush(struct audit *audit, struct error *err)
{
    if (!write_staged(audit, err))
        return false;
    add_gaps(audit);
    if (audit->staged.len > FRAME_HEADER_SIZE)
        try_write_staged(audit);
    return true;
}

bool audit_has_staged(const struct audit *audit)
{
    return audit->staged.len > FRAME_HEADER_SIZE || audit->lost > 0;
}

static void release(struct audit **slot)
{
    AUTO_FREE struct audit *audit = TAKE(*slot);
    if (!audit)
        return;
    bool all_folded = spool_close(&audit->spool);
    ids_close(&audit->ids, all_folded && audit->last_id > 0 ? audit->last_id + 1 : 0);
    buffer_free(&audit->staged);
}

bool audit_open(int state_fd, struct audit **out, struct error *err)
{
    CLEANUP(release) struct audit *audit = NEW(struct audit);
    int64_t stored_id = 0;
    if (!ids_open(state_fd, &audit->ids, err) ||
        !spool_open(state_fd, &audit->ids, &audit->spool, &stored_id, err))
        return false;
    if (stored_id < 0 && audit->ids.ceiling == 0)
        return false; /* nothing tells where ids may start; `err` says why */
    audit->last_id = stored_id < audit->ids.ceiling ? audit->ids.ceiling - 1 : stored_id;

    clear_staged(audit);
    add_start(audit);
    add_gaps(audit);
    try_write_staged(audit);
    ids_sync(&audit->ids);
    *out = TAKE(audit);
    return true;
}

void audit_close(struct audit **slot)
{
    struct error err;
    if (*slot && !audit_flush(*slot, &err))
        log_line("audit: the last events of this run are lost: %s", err.message);
    release(slot);
}

bool audit_is_unfinished(int state_fd)
{
    return !ids_were_closed(state_fd);
}

void audit_request_sync(struct audit *audit)
{
    spool_request_sync(audit->spool);
}

int audit_sync_fd(const struct audit *audit)
{
    return spool_sync_fd(audit->spool);
}

bool audit_synced(struct audit *audit, int64_t *safe_id, struct error *err)
{
    return spool_synced(audit->spool, safe_id, err);
}
