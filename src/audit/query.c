#include "audit/query.h"

#include "audit/schema.h"

#include <fcntl.h>

static bool query_error(sqlite3 *db, struct error *err)
{
    database_error(db, err);
    return error_wrap(err, AUDIT_DATABASE);
}

bool audit_query_open(int state_fd, sqlite3 **out, struct error *err)
{
    *out = NULL;
    if (faccessat(state_fd, AUDIT_DATABASE, F_OK, 0) != 0)
        return errno == ENOENT || error_errno(err, AUDIT_DATABASE);
    CLEANUP(database_close) sqlite3 *db = NULL;
    CLEANUP(statement_free) sqlite3_stmt *tables = NULL;
    if (!database_open_read_only(state_fd, AUDIT_DATABASE, audit_schema, &db, err))
        return false;
    if (!database_prepare(db, "SELECT 1 FROM sqlite_schema", &tables, err))
        return query_error(db, err);
    int step = sqlite3_step(tables);
    if (step == SQLITE_ROW) /* or else the first writer is still creating it */
        *out = TAKE(db);
    return step == SQLITE_ROW || step == SQLITE_DONE || query_error(db, err);
}

bool audit_query_last_id(sqlite3 *db, int64_t *id, struct error *err)
{
    CLEANUP(statement_free) sqlite3_stmt *query = NULL;
    if (!database_prepare(db, "SELECT max(id) FROM events", &query, err) ||
        sqlite3_step(query) != SQLITE_ROW)
        return query_error(db, err);
    *id = sqlite3_column_int64(query, 0);
    return true;
}

/* NULL for text that is not UTF-8. */
static json_t *read_value(sqlite3_stmt *query, int column)
{
    switch (sqlite3_column_type(query, column)) {
    case SQLITE_NULL:
        return json_null();
    case SQLITE_INTEGER:
        return json_integer(sqlite3_column_int64(query, column));
    case SQLITE_FLOAT:
        return json_real(sqlite3_column_double(query, column));
    default: {
        struct str text = statement_text(query, column);
        return json_stringn(text.data, text.len);
    }
    }
}

static bool read_rows(sqlite3_stmt *query, json_t **out, struct error *err)
{
    json_auto_t *rows = json_array();
    int step;
    while ((step = sqlite3_step(query)) == SQLITE_ROW) {
        json_t *row = json_object();
        json_array_append_new(rows, row);
        for (int column = 0; column < sqlite3_column_count(query); column++) {
            const char *name = sqlite3_column_name(query, column);
            if (json_object_set_new(row, name, read_value(query, column)) != 0)
                return error_set(err, AUDIT_DATABASE ": the %s of record %lld has been altered",
                                 name, sqlite3_column_int64(query, 0));
        }
    }
    if (step != SQLITE_DONE)
        return query_error(sqlite3_db_handle(query), err);
    *out = TAKE(rows);
    return true;
}

bool audit_query_calls(sqlite3 *db, const struct audit_filter *filter, json_t **out,
                       struct error *err)
{
    static const char sql[] = "SELECT * FROM (SELECT * FROM calls"
                              " WHERE (?1 IS NULL OR user = ?1) AND (?2 IS NULL OR client = ?2)"
                              " AND (?3 IS NULL OR server = ?3) AND (?4 IS NULL OR tool = ?4)"
                              " AND (?5 IS NULL OR decision = ?5) AND id BETWEEN ?6 AND ?7"
                              " ORDER BY id DESC LIMIT ?8) ORDER BY id";
    CLEANUP(statement_free) sqlite3_stmt *query = NULL;
    if (!database_prepare(db, sql, &query, err))
        return query_error(db, err);
    statement_bind_text(query, 1, filter->user);
    statement_bind_text(query, 2, filter->client);
    statement_bind_text(query, 3, filter->server);
    statement_bind_text(query, 4, filter->tool);
    statement_bind_text(query, 5, filter->decision);
    sqlite3_bind_int64(query, 6, filter->first_id);
    sqlite3_bind_int64(query, 7, filter->last_id);
    sqlite3_bind_int64(query, 8, filter->limit > 0 ? filter->limit : -1);
    return read_rows(query, out, err);
}
