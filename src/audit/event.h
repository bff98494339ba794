/* An event as bytes. One encoding serves the spool and the hash chain, so it never changes:
 * docs/audit.md defines it. It leaves out NULL columns, which keeps old hashes valid when a column
 * is added. */
#ifndef AUDIT_EVENT_H
#define AUDIT_EVENT_H

#include "base/crypto.h"

/* The columns of `events`, by position. New ones go last. */
enum column {
    COLUMN_ID,
    COLUMN_HASH,
    COLUMN_TIME,
    COLUMN_KIND,
    COLUMN_PARENT,
    COLUMN_USER,
    COLUMN_CLIENT,
    COLUMN_TOKEN_ID,
    COLUMN_SERVER,
    COLUMN_ACTION,
    COLUMN_SUBJECT,
    COLUMN_STATUS,
    COLUMN_RULE,
    COLUMN_REASON,
    COLUMN_ADVICE,
    COLUMN_CONTENT,
    COLUMN_AMOUNT,
    COLUMN_DIGEST,
    COLUMN_DURATION,
    COLUMN_SANDBOX,
    COLUMN_PROTOCOL,
    COLUMN_HOST,
    COLUMN_PORT,
    COLUMN_SECRET,
    COLUMN_CODE,
    COLUMN_SENT,
    COLUMN_COUNT,
};

enum field_type { FIELD_INTEGER = 'i', FIELD_TEXT = 't', FIELD_BLOB = 'b' };

struct field {
    enum column column;
    enum field_type type;
    int64_t integer;
    struct str bytes;
};

/* A list holds events, each after its length. event_begin returns what event_end needs. Fields
 * are added between the two, in the order of their columns; absent ones are left out. */
size_t event_begin(struct buffer *list, int64_t id, int64_t time, struct str kind);
void event_add_integer(struct buffer *list, enum column column, int64_t integer);
void event_add_text(struct buffer *list, enum column column, struct str text);
void event_add_digest(struct buffer *list, enum column column, const struct digest *digest);
void event_end(struct buffer *list, size_t start);

/* Each takes one item from the front. They return false at the end, and at what is malformed,
 * which they leave in place. */
bool event_next(struct str *list, struct str *event);
bool event_next_field(struct str *event, struct field *field);

int64_t event_id(struct str event);
bool event_is(struct str event, struct str kind);

/* The event's link in the chain. */
struct digest event_hash(const struct digest *previous, struct str event);

#endif
