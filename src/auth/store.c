#include "auth/store_parts.h"
#include "base/log.h"
#include "base/memory.h"

#include <fcntl.h>
#include <sys/stat.h>

#define DATABASE "state.db"

/* A file of zeros whose blocks are given up when a revocation finds the disk full. */
#define RESERVE "state.reserve"
enum { RESERVE_SIZE = 1024 * 1024, RESERVE_STEP = 64 * 1024, BLOCK_SIZE = 4096 };

static const char *const steps[] = {
    "CREATE TABLE keys (name TEXT PRIMARY KEY, value BLOB NOT NULL) STRICT;"
    "CREATE TABLE tokens ("
    "  id TEXT PRIMARY KEY, hash BLOB NOT NULL, user TEXT NOT NULL, client TEXT NOT NULL,"
    "  created INTEGER NOT NULL, expires INTEGER NOT NULL) STRICT, WITHOUT ROWID;"
    "CREATE TABLE consents ("
    "  user TEXT, client TEXT, server TEXT, granted_by TEXT NOT NULL, granted INTEGER NOT NULL,"
    "  access TEXT NOT NULL, PRIMARY KEY (user, client, server)) STRICT;"
    "CREATE TABLE notes (key BLOB PRIMARY KEY, value BLOB NOT NULL, expires INTEGER NOT NULL)"
    "  STRICT;"
    "CREATE INDEX notes_by_expiry ON notes (expires)",
};

/* It takes back whatever room there is, so that nothing but revocations can wear it down. */
static void fill_reserve(const struct store *store)
{
    if (store->reserve_fd < 0 || posix_fallocate(store->reserve_fd, 0, RESERVE_SIZE) == 0)
        return;
    off_t size = 0;
    while (size < RESERVE_SIZE && posix_fallocate(store->reserve_fd, size, BLOCK_SIZE) == 0)
        size += BLOCK_SIZE;
}

/* A step at a time, since the audit trail competes for whatever is freed. */
static bool spend_reserve(const struct store *store, off_t keep)
{
    struct stat status;
    if (fstat(store->reserve_fd, &status) < 0 || status.st_size <= keep)
        return false;
    off_t left = status.st_size > RESERVE_STEP ? status.st_size - RESERVE_STEP : 0;
    return ftruncate(store->reserve_fd, left) == 0;
}

void store_spare_room(struct store *store)
{
    spend_reserve(store, RESERVE_SIZE / 2);
}

/* Between commits the connection does not wait for the disk, which is all that notes need. */
static bool stop_syncing(struct store *store, struct error *err)
{
    return database_run(store->db, "PRAGMA synchronous = NORMAL", err);
}

bool store_commit(struct store *store, sqlite3_stmt *change, struct error *err)
{
    bool done =
        database_run(store->db, "PRAGMA synchronous = FULL", err) && statement_run(change, err);
    struct error slower;
    if (!stop_syncing(store, &slower))
        log_line(DATABASE ": %s", slower.message);
    return done || error_wrap(err, DATABASE);
}

bool store_commit_revocation(struct store *store, sqlite3_stmt *change, struct error *err)
{
    while (!store_commit(store, change, err))
        if (!spend_reserve(store, 0))
            return false;
    fill_reserve(store);
    return true;
}

bool store_each_row(struct store *store, const char *sql,
                    bool (*read)(struct store *, sqlite3_stmt *row, struct error *),
                    struct error *err)
{
    CLEANUP(statement_free) sqlite3_stmt *query = NULL;
    if (!database_prepare(store->db, sql, &query, err))
        return error_wrap(err, DATABASE);
    int step;
    while ((step = sqlite3_step(query)) == SQLITE_ROW)
        if (!read(store, query, err))
            return error_wrap(err, DATABASE);
    return step == SQLITE_DONE || database_error(store->db, err) || error_wrap(err, DATABASE);
}

bool statement_digest(sqlite3_stmt *row, int column, struct digest *out, struct error *err)
{
    struct str bytes = statement_text(row, column);
    if (bytes.len != sizeof out->bytes)
        return error_set(err, "a stored %s is damaged", sqlite3_column_name(row, column));
    memcpy(out->bytes, bytes.data, bytes.len);
    return true;
}

static bool read_signing_key(struct store *store, sqlite3_stmt *row, struct error *err)
{
    return statement_digest(row, 0, &store->signing_key, err);
}

/* The fresh key is kept only if there is none yet; otherwise nothing is written. */
static bool load_signing_key(struct store *store, struct error *err)
{
    struct digest fresh;
    random_bytes(fresh.bytes, sizeof fresh.bytes);
    CLEANUP(statement_free) sqlite3_stmt *insert = NULL;
    if (!database_prepare(store->db, "INSERT OR IGNORE INTO keys VALUES ('signing', ?)", &insert,
                          err))
        return error_wrap(err, DATABASE);
    statement_bind_bytes(insert, 1, digest_str(&fresh));
    return store_commit(store, insert, err) &&
           store_each_row(store, "SELECT value AS key FROM keys WHERE name = 'signing'",
                          read_signing_key, err);
}

bool store_open(int state_fd, struct store **out, struct error *err)
{
    CLEANUP(store_close) struct store *store = NEW(struct store);
    store->reserve_fd = openat(state_fd, RESERVE, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

    /* Even reading takes room, for SQLite's index of its log. */
    struct schema schema = {steps, ARRAY_LEN(steps)};
    while (!database_open(state_fd, DATABASE, schema, &store->db, err))
        if (!spend_reserve(store, 0))
            return false;
    if (!load_signing_key(store, err) || !tokens_load(store, err) || !consents_load(store, err) ||
        !notes_load(store, err))
        return false;
    fill_reserve(store);
    *out = TAKE(store);
    return true;
}

void store_close(struct store **slot)
{
    struct store *store = TAKE(*slot);
    if (!store)
        return;
    notes_unload(store);
    consents_unload(store);
    tokens_unload(store);
    database_close(&store->db);
    fill_reserve(store);
    close_slot(&store->reserve_fd);
    explicit_bzero(&store->signing_key, sizeof store->signing_key);
    free(store);
}

const struct digest *store_signing_key(const struct store *store)
{
    return &store->signing_key;
}
