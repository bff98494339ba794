#include "auth/store_parts.h"
#include "base/clock.h"
#include "base/log.h"

enum { NOTES_PER_PURGE = 256 };

static void write_notes(sqlite3_stmt *change)
{
    struct error err;
    if (!statement_run(change, &err))
        log_line("cannot update the notes in state.db: %s", err.message);
}

static void purge(struct store *store)
{
    store->notes_since_purge = 0;
    sqlite3_bind_int64(store->purge_notes, 1, clock_wall());
    write_notes(store->purge_notes);
}

bool notes_load(struct store *store, struct error *err)
{
    sqlite3 *db = store->db;
    if (!database_prepare(db, "REPLACE INTO notes VALUES (?, ?, ?)", &store->put_note, err) ||
        !database_prepare(db, "SELECT value FROM notes WHERE key = ? AND expires > ?",
                          &store->get_note, err) ||
        !database_prepare(db, "DELETE FROM notes WHERE key = ?", &store->drop_note, err) ||
        !database_prepare(db, "DELETE FROM notes WHERE expires <= ?", &store->purge_notes, err))
        return false;
    purge(store);
    return true;
}

void notes_unload(struct store *store)
{
    statement_free(&store->put_note);
    statement_free(&store->get_note);
    statement_free(&store->drop_note);
    statement_free(&store->purge_notes);
}

void store_put_note(struct store *store, struct str key, struct str value, int64_t expires)
{
    statement_bind_bytes(store->put_note, 1, key);
    statement_bind_bytes(store->put_note, 2, value);
    sqlite3_bind_int64(store->put_note, 3, expires);
    write_notes(store->put_note);
    if (++store->notes_since_purge >= NOTES_PER_PURGE)
        purge(store);
}

bool store_get_note(struct store *store, struct str key, struct buffer *out)
{
    statement_bind_bytes(store->get_note, 1, key);
    sqlite3_bind_int64(store->get_note, 2, clock_wall());
    bool found = sqlite3_step(store->get_note) == SQLITE_ROW;
    if (found)
        buffer_add(out, statement_text(store->get_note, 0));
    sqlite3_reset(store->get_note);
    return found;
}

void store_drop_note(struct store *store, struct str key)
{
    statement_bind_bytes(store->drop_note, 1, key);
    write_notes(store->drop_note);
}
