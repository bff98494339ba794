#include "audit/chain.h"

#include "audit/event.h"
#include "audit/schema.h"
#include "base/memory.h"

/* One statement for many rows keeps its place in the table and the index between them. */
enum { ROWS_AT_ONCE = 32 };

/* The cache holds a whole transaction. Waits are short, because the caller has a spool to sync,
 * and tries again. Checkpoints are passive, so a reader delays them and nothing else. */
static const char settings[] = "PRAGMA synchronous = FULL; PRAGMA cache_size = -4096;"
                               "PRAGMA busy_timeout = 50; PRAGMA journal_size_limit = 16777216";

struct row {
    struct str event;
    struct digest hash;
};

struct chain {
    sqlite3 *db;
    sqlite3_stmt *read_last, *insert_one, *insert_many;
    int64_t last_id;
    struct digest last_hash;
    struct row rows[ROWS_AT_ONCE];
    int row_count;
};

/* OR FAIL spares SQLite a journal for undoing one statement. */
static bool prepare_insert(sqlite3 *db, int rows, sqlite3_stmt **out, struct error *err)
{
    AUTO_BUFFER struct buffer sql = {0};
    buffer_add(&sql, STR("INSERT OR FAIL INTO events VALUES "));
    for (int row = 0; row < rows; row++) {
        buffer_add(&sql, row ? STR(",(?") : STR("(?"));
        for (int column = 1; column < COLUMN_COUNT; column++)
            buffer_add(&sql, STR(",?"));
        buffer_add_byte(&sql, ')');
    }
    return database_prepare(db, buffer_text(&sql), out, err);
}

static bool read_last(struct chain *chain, struct error *err)
{
    chain->last_id = 0;
    chain->last_hash = (struct digest){0};
    int step = sqlite3_step(chain->read_last);
    if (step == SQLITE_ROW) {
        chain->last_id = sqlite3_column_int64(chain->read_last, 0);
        if (sqlite3_column_bytes(chain->read_last, 1) == sizeof chain->last_hash)
            memcpy(&chain->last_hash, sqlite3_column_blob(chain->read_last, 1),
                   sizeof chain->last_hash);
    }
    bool read = step == SQLITE_ROW || step == SQLITE_DONE || database_error(chain->db, err);
    sqlite3_reset(chain->read_last);
    return read;
}

bool chain_open(int state_fd, struct chain **out, struct error *err)
{
    CLEANUP(chain_close) struct chain *chain = NEW(struct chain);
    if (!database_open(state_fd, AUDIT_DATABASE, audit_schema, &chain->db, err))
        return false;
    /* A reader that may not write cannot create the log's files, so they stay. */
    sqlite3_file_control(chain->db, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){1});
    if (!database_run(chain->db, settings, err) ||
        !database_prepare(chain->db, "SELECT id, hash FROM events ORDER BY id DESC LIMIT 1",
                          &chain->read_last, err) ||
        !prepare_insert(chain->db, 1, &chain->insert_one, err) || !read_last(chain, err))
        return error_wrap(err, AUDIT_DATABASE);
    *out = TAKE(chain);
    return true;
}

void chain_close(struct chain **slot)
{
    AUTO_FREE struct chain *chain = TAKE(*slot);
    if (!chain)
        return;
    statement_free(&chain->read_last);
    statement_free(&chain->insert_one);
    statement_free(&chain->insert_many);
    database_close(&chain->db);
}

static bool bind_row(sqlite3_stmt *insert, int first, const struct row *row)
{
    sqlite3_bind_blob(insert, first + COLUMN_HASH, &row->hash, sizeof row->hash, SQLITE_STATIC);
    struct str rest = row->event;
    for (struct field field; event_next_field(&rest, &field);) {
        int index = first + (int)field.column;
        if (field.type == FIELD_INTEGER)
            sqlite3_bind_int64(insert, index, field.integer);
        else if (field.type == FIELD_TEXT)
            statement_bind_text(insert, index, field.bytes);
        else
            sqlite3_bind_blob64(insert, index, field.bytes.data, field.bytes.len, SQLITE_STATIC);
    }
    return rest.len == 0;
}

static bool insert_rows(sqlite3_stmt *insert, const struct row *rows, int count, struct error *err)
{
    sqlite3_clear_bindings(insert);
    for (int i = 0; i < count; i++)
        if (!bind_row(insert, i * COLUMN_COUNT + 1, &rows[i]))
            return error_set(err, "the spool holds an event from a newer Postern");
    return statement_run(insert, err);
}

static bool insert_full_batch(struct chain *chain, struct error *err)
{
    chain->row_count = 0;
    return (chain->insert_many ||
            prepare_insert(chain->db, ROWS_AT_ONCE, &chain->insert_many, err)) &&
           insert_rows(chain->insert_many, chain->rows, ROWS_AT_ONCE, err);
}

bool chain_begin(struct chain *chain, struct error *err)
{
    chain->row_count = 0;
    return database_run(chain->db, "BEGIN IMMEDIATE", err) && read_last(chain, err);
}

bool chain_add(struct chain *chain, struct str events, struct error *err)
{
    for (struct str event; event_next(&events, &event);) {
        int64_t id = event_id(event);
        if (id <= chain->last_id)
            continue;
        chain->last_id = id;
        chain->last_hash = event_hash(&chain->last_hash, event);
        chain->rows[chain->row_count++] = (struct row){event, chain->last_hash};
        if (chain->row_count == ROWS_AT_ONCE && !insert_full_batch(chain, err))
            return false;
    }
    return true;
}

bool chain_commit(struct chain *chain, struct error *err)
{
    for (int i = 0; i < chain->row_count; i++)
        if (!insert_rows(chain->insert_one, &chain->rows[i], 1, err))
            return false;
    return database_run(chain->db, "COMMIT", err);
}

void chain_roll_back(struct chain *chain)
{
    /* It fails harmlessly where SQLite has rolled back by itself. */
    sqlite3_exec(chain->db, "ROLLBACK", NULL, NULL, NULL);
}

int64_t chain_last_id(const struct chain *chain)
{
    return chain->last_id;
}

void chain_rest(struct chain *chain)
{
    statement_free(&chain->insert_many);
    sqlite3_db_release_memory(chain->db);
}
