#include "audit/schema.h"

/* From whole numbers, since SQLite would round a fraction up into the next millisecond. */
#define ISO_TIME(time)                                                                             \
    "strftime('%Y-%m-%dT%H:%M:%S', " time " / 1000000, 'unixepoch')"                               \
    " || printf('.%03dZ', " time " / 1000 % 1000)"

#define HEX(blob) "nullif(lower(hex(" blob ")), '')"

/* An event from before this belongs to a run that has ended. */
#define LATEST_START "(SELECT max(id) FROM events WHERE parent = 0 AND kind = 'start')"

#define REPEATS(id)                                                                                \
    "(SELECT coalesce(sum(amount), 0) FROM events WHERE parent = " id " AND kind = 'repeats')"

/* Columns are in the order of `enum column`. Every index costs each call, so there is one: it
 * finds an event's sequels, and under parent 0 the events that are not part of a call. */
// clang-format off
static const char *const steps[] = {
    "CREATE TABLE events (\n"
    "  id INTEGER PRIMARY KEY, hash BLOB, time INTEGER, kind TEXT, parent INTEGER,\n"
    "  user TEXT, client TEXT, token_id TEXT, server TEXT, action TEXT, subject TEXT,\n"
    "  status TEXT, rule TEXT, reason TEXT, advice TEXT, content TEXT, amount INTEGER,\n"
    "  digest BLOB, duration INTEGER, sandbox INTEGER, protocol TEXT, host TEXT,\n"
    "  port INTEGER, secret TEXT, code INTEGER, sent INTEGER);\n"
    "CREATE INDEX events_by_parent ON events (parent, kind) WHERE parent IS NOT NULL;\n"

    "CREATE VIEW calls AS SELECT\n"
    "  request.id AS id,\n"
    "  " ISO_TIME("request.time") " AS time,\n"
    "  request.user AS user, request.client AS client, request.token_id AS token_id,\n"
    "  request.server AS server, request.action AS method, request.subject AS tool,\n"
    "  request.content AS arguments, request.amount AS argument_bytes,\n"
    "  " HEX("request.digest") " AS argument_digest,\n"
    "  request.status AS decision, request.rule AS rule,\n"
    "  request.reason AS reason, request.advice AS advice,\n"
    "  CASE WHEN request.status = 'deny' THEN 'refused'\n"
    "       WHEN outcome.id IS NOT NULL THEN outcome.status\n"
    "       WHEN request.id < " LATEST_START " THEN 'unknown' END AS outcome,\n"
    "  outcome.reason AS detail, outcome.duration / 1000.0 AS duration_ms,\n"
    "  outcome.amount AS result_bytes, " HEX("outcome.digest") " AS result_digest,\n"
    "  outcome.content AS result, outcome.sandbox AS sandbox_id,\n"
    "  " REPEATS("request.id") " AS repeats\n"
    "FROM events AS request\n"
    "LEFT JOIN events AS outcome ON outcome.id =\n"
    "  (SELECT max(id) FROM events WHERE parent = request.id AND kind = 'outcome')\n"
    "WHERE request.kind = 'request';\n"

    "CREATE VIEW sandboxes AS SELECT\n"
    "  started.id AS id,\n"
    "  " ISO_TIME("started.time") " AS time,\n"
    "  started.user AS user, started.client AS client, started.server AS server,\n"
    "  started.action AS engine, started.subject AS engine_version, started.content AS profile,\n"
    "  started.action = 'host' AS unconfined,\n"
    "  " ISO_TIME("ended.time") " AS end_time,\n"
    "  CASE WHEN ended.id IS NOT NULL THEN ended.reason\n"
    "       WHEN started.id < " LATEST_START " THEN 'unknown' END AS end_reason\n"
    "FROM events AS started\n"
    "LEFT JOIN events AS ended ON ended.id =\n"
    "  (SELECT min(id) FROM events WHERE parent = started.id AND kind = 'sandbox_end')\n"
    "WHERE started.parent = 0 AND started.kind = 'sandbox';\n"

    "CREATE VIEW activity AS SELECT\n"
    "  id, " ISO_TIME("time") " AS time,\n"
    "  user, client, nullif(parent, 0) AS call_id, server, action AS kind, subject AS path,\n"
    "  1 + " REPEATS("deed.id") " AS count, sandbox AS sandbox_id\n"
    "FROM events AS deed WHERE deed.kind = 'activity';\n"

    "CREATE VIEW egress AS SELECT\n"
    "  request.id AS id,\n"
    "  " ISO_TIME("request.time") " AS time,\n"
    "  request.user AS user, request.client AS client, nullif(request.parent, 0) AS call_id,\n"
    "  request.server AS server, request.protocol AS kind, request.host AS host,\n"
    "  request.port AS port, request.action AS method, request.subject AS path,\n"
    "  request.status AS decision, request.reason AS reason, request.advice AS advice,\n"
    "  request.secret AS secret, outcome.code AS status, outcome.reason AS detail,\n"
    "  outcome.sent AS bytes_out, outcome.amount AS bytes_in,\n"
    "  " REPEATS("request.id") " AS repeats, request.sandbox AS sandbox_id\n"
    "FROM events AS request\n"
    "LEFT JOIN events AS outcome ON outcome.id =\n"
    "  (SELECT max(id) FROM events WHERE parent = request.id AND kind = 'egress_end')\n"
    "WHERE request.kind = 'egress';\n"

    "CREATE VIEW admin AS SELECT\n"
    "  id, " ISO_TIME("time") " AS time,\n"
    "  user AS actor, action, subject, content AS detail\n"
    "FROM events WHERE parent = 0 AND kind = 'admin'",
};
// clang-format on

const struct schema audit_schema = {.steps = steps, .version = ARRAY_LEN(steps)};
