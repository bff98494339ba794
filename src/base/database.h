/* SQLite, opened by folder descriptor, with a versioned schema and errors in words. */
#ifndef BASE_DATABASE_H
#define BASE_DATABASE_H

#include "base/error.h"
#include "base/str.h"

#include <sqlite3.h>

/* Step N is the SQL that takes a database from version N to N + 1. Released steps never change. */
struct schema {
    const char *const *steps;
    int version;
};

/* Opens `name` in WAL mode and brings it up to `schema`; a newer file is refused, as it is by a
 * reader. `folder_fd` must stay open for as long as the database does. */
MUST_CHECK bool database_open(int folder_fd, const char *name, struct schema schema, sqlite3 **out,
                              struct error *err);
MUST_CHECK bool database_open_read_only(int folder_fd, const char *name, struct schema schema,
                                        sqlite3 **out, struct error *err);
void database_close(sqlite3 **slot);

MUST_CHECK bool database_run(sqlite3 *db, const char *sql, struct error *err);
MUST_CHECK bool database_prepare(sqlite3 *db, const char *sql, sqlite3_stmt **out,
                                 struct error *err);

/* Sets `err` from the connection's last failure, and returns false. Its number is ENOSPC for a
 * full disk, and EBUSY for a database that another connection has locked. */
bool database_error(sqlite3 *db, struct error *err);

void statement_free(sqlite3_stmt **slot);

/* Binds text without copying it; absent text is NULL. */
void statement_bind_text(sqlite3_stmt *statement, int index, struct str text);

/* Valid until the next step. NULL is absent. */
struct str statement_text(sqlite3_stmt *statement, int column);

/* Runs a statement that returns no rows, and resets it. */
MUST_CHECK bool statement_run(sqlite3_stmt *statement, struct error *err);

#endif
