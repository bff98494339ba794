#include "base/database.h"

#include "base/file.h"
#include "base/memory.h"

#include <pthread.h>

enum { BUSY_TIMEOUT_MS = 5000 };

static sqlite3_vfs by_descriptor;

static int keep_path(sqlite3_vfs *vfs, const char *path, int size, char *out)
{
    (void)vfs;
    sqlite3_snprintf(size, out, "%s", path);
    return SQLITE_OK;
}

/* SQLite would resolve /proc/self/fd/N to a path that an unprivileged gateway may not walk. */
static void register_vfs(void)
{
    by_descriptor = *sqlite3_vfs_find(NULL);
    by_descriptor.zName = "by-descriptor";
    by_descriptor.xFullPathname = keep_path;
    sqlite3_vfs_register(&by_descriptor, 0);
}

static bool connect_to(int folder_fd, const char *name, int flags, sqlite3 **db, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_vfs);
    if (sqlite3_open_v2(fd_path(folder_fd, name).text, db, flags | SQLITE_OPEN_NOMUTEX,
                        by_descriptor.zName) != SQLITE_OK)
        return database_error(*db, err);
    sqlite3_busy_timeout(*db, BUSY_TIMEOUT_MS);
    return true;
}

static bool read_version(sqlite3 *db, struct schema schema, int *version, struct error *err)
{
    CLEANUP(statement_free) sqlite3_stmt *query = NULL;
    if (!database_prepare(db, "PRAGMA user_version", &query, err))
        return false;
    if (sqlite3_step(query) != SQLITE_ROW)
        return database_error(db, err);
    *version = sqlite3_column_int(query, 0);
    if (*version < 0 || *version > schema.version)
        return error_set(err, "format %d is from a newer Postern; this one reads up to %d",
                         *version, schema.version);
    return true;
}

static bool migrate(sqlite3 *db, struct schema schema, int version, struct error *err)
{
    for (; version < schema.version; version++) {
        AUTO_FREE char *step = format_text("BEGIN; %s; PRAGMA user_version = %d; COMMIT",
                                           schema.steps[version], version + 1);
        if (!database_run(db, step, err))
            return false;
    }
    return true;
}

bool database_open(int folder_fd, const char *name, struct schema schema, sqlite3 **out,
                   struct error *err)
{
    CLEANUP(database_close) sqlite3 *db = NULL;
    int version = 0;
    if (!connect_to(folder_fd, name, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, &db, err) ||
        !read_version(db, schema, &version, err) ||
        !database_run(db, "PRAGMA journal_mode = WAL; PRAGMA temp_store = MEMORY", err) ||
        !migrate(db, schema, version, err))
        return error_wrap(err, "%s", name);
    *out = TAKE(db);
    return true;
}

bool database_open_read_only(int folder_fd, const char *name, struct schema schema, sqlite3 **out,
                             struct error *err)
{
    CLEANUP(database_close) sqlite3 *db = NULL;
    int version = 0;
    if (!connect_to(folder_fd, name, SQLITE_OPEN_READONLY, &db, err) ||
        !read_version(db, schema, &version, err))
        return error_wrap(err, "%s", name);
    *out = TAKE(db);
    return true;
}

void database_close(sqlite3 **slot)
{
    sqlite3_close_v2(TAKE(*slot));
}

static int errno_of(sqlite3 *db)
{
    int code = sqlite3_extended_errcode(db), primary = code & 0xFF;
    if (primary == SQLITE_FULL || code == SQLITE_IOERR_SHMSIZE)
        return ENOSPC;
    if (primary == SQLITE_BUSY)
        return EBUSY;
    return primary == SQLITE_IOERR || primary == SQLITE_CANTOPEN ? sqlite3_system_errno(db) : 0;
}

bool database_error(sqlite3 *db, struct error *err)
{
    int number = errno_of(db);
    error_set(err, "%s", number == ENOSPC ? sqlite3_errstr(SQLITE_FULL) : sqlite3_errmsg(db));
    err->number = number;
    return false;
}

bool database_run(sqlite3 *db, const char *sql, struct error *err)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK || database_error(db, err);
}

bool database_prepare(sqlite3 *db, const char *sql, sqlite3_stmt **out, struct error *err)
{
    return sqlite3_prepare_v2(db, sql, -1, out, NULL) == SQLITE_OK || database_error(db, err);
}

void statement_free(sqlite3_stmt **slot)
{
    sqlite3_finalize(TAKE(*slot));
}

void statement_bind_text(sqlite3_stmt *statement, int index, struct str text)
{
    sqlite3_bind_text64(statement, index, text.data, text.len, SQLITE_STATIC, SQLITE_UTF8);
}

struct str statement_text(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return (struct str){text, (size_t)sqlite3_column_bytes(statement, column)};
}

bool statement_run(sqlite3_stmt *statement, struct error *err)
{
    bool done =
        sqlite3_step(statement) == SQLITE_DONE || database_error(sqlite3_db_handle(statement), err);
    sqlite3_reset(statement);
    return done;
}
