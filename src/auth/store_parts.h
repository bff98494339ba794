/* What the files of the store share. Private to auth/. */
#ifndef AUTH_STORE_PARTS_H
#define AUTH_STORE_PARTS_H

#include "auth/store.h"
#include "base/database.h"
#include "base/map.h"

struct store {
    sqlite3 *db;
    int reserve_fd;
    struct digest signing_key;
    struct map tokens_by_hash, tokens_by_id; /* the second owns them */
    struct map consents;
    sqlite3_stmt *put_note, *get_note, *drop_note, *purge_notes;
    unsigned notes_since_purge;
};

/* Both run one statement and wait for the disk. A revocation may use up the reserved space. */
MUST_CHECK bool store_commit(struct store *store, sqlite3_stmt *change, struct error *err);
MUST_CHECK bool store_commit_revocation(struct store *store, sqlite3_stmt *change,
                                        struct error *err);

MUST_CHECK bool store_each_row(struct store *store, const char *sql,
                               bool (*read)(struct store *, sqlite3_stmt *row, struct error *),
                               struct error *err);

MUST_CHECK bool tokens_load(struct store *store, struct error *err);
void tokens_unload(struct store *store);
MUST_CHECK bool consents_load(struct store *store, struct error *err);
void consents_unload(struct store *store);
MUST_CHECK bool notes_load(struct store *store, struct error *err);
void notes_unload(struct store *store);

static inline void statement_bind_bytes(sqlite3_stmt *statement, int index, struct str bytes)
{
    sqlite3_bind_blob64(statement, index, bytes.data ? bytes.data : "", bytes.len, SQLITE_STATIC);
}

MUST_CHECK bool statement_digest(sqlite3_stmt *row, int column, struct digest *out,
                                 struct error *err);

#endif
