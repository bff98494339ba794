#include "scratch.h"

#include "base/database.h"

#include <sys/prctl.h>
#include <sys/stat.h>

static const char *const steps[] = {
    "CREATE TABLE notes (text TEXT)",
    "INSERT INTO notes VALUES ('second step')",
    "INSERT INTO notes VALUES ('third step'); nonsense",
};

static struct error err;

static sqlite3 *open_at(int version)
{
    sqlite3 *db = NULL;
    return database_open(folder, "test.db", (struct schema){steps, version}, &db, &err) ? db : NULL;
}

/* Of a database opened at `version`, or -1 if it is refused. */
static int count_notes(int version)
{
    CLEANUP(database_close) sqlite3 *db = open_at(version);
    CLEANUP(statement_free) sqlite3_stmt *query = NULL;
    if (!db)
        return -1;
    assert_true(database_prepare(db, "SELECT count(*) FROM notes", &query, &err));
    assert_int_equal(sqlite3_step(query), SQLITE_ROW);
    return sqlite3_column_int(query, 0);
}

static void each_step_runs_once_and_whole(void **state)
{
    (void)state;
    assert_int_equal(count_notes(1), 0);
    assert_int_equal(count_notes(2), 1);
    assert_int_equal(count_notes(3), -1);
    assert_int_equal(count_notes(2), 1);
    assert_int_equal(count_notes(1), -1);
    assert_string_equal(err.message,
                        "test.db: format 2 is from a newer Postern; this one reads up to 1");
}

static void a_reader_neither_creates_nor_writes(void **state)
{
    (void)state;
    sqlite3 *db = NULL;
    assert_false(database_open_read_only(folder, "test.db", (struct schema){steps, 2}, &db, &err));
    assert_int_equal(err.number, ENOENT);
    assert_int_equal(count_notes(2), 1);
    assert_false(database_open_read_only(folder, "test.db", (struct schema){steps, 1}, &db, &err));
    assert_true(database_open_read_only(folder, "test.db", (struct schema){steps, 2}, &db, &err));
    assert_false(database_run(db, "DELETE FROM notes", &err));
    database_close(&db);
}

static void text_keeps_its_bytes_and_absent_is_not_empty(void **state)
{
    (void)state;
    const struct str texts[] = {NO_STR, STR(""), STR("a\0'b")};
    sqlite3 *db = open_at(1);
    sqlite3_stmt *query = NULL;
    assert_true(database_prepare(db, "SELECT ?", &query, &err));
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        statement_bind_text(query, 1, texts[i]);
        assert_int_equal(sqlite3_step(query), SQLITE_ROW);
        struct str text = statement_text(query, 0);
        assert_true(str_equal(text, texts[i]) && !text.data == !texts[i].data);
        sqlite3_reset(query);
    }
    statement_free(&query);
    database_close(&db);
}

static void a_lock_and_a_lack_of_room_have_numbers(void **state)
{
    (void)state;
    sqlite3 *first = open_at(1), *second = open_at(1);
    assert_true(database_run(first, "PRAGMA max_page_count = 3; BEGIN IMMEDIATE", &err));
    assert_false(database_run(second, "PRAGMA busy_timeout = 0; BEGIN IMMEDIATE", &err));
    assert_int_equal(err.number, EBUSY);
    assert_false(database_run(first, "INSERT INTO notes VALUES (zeroblob(100000))", &err));
    assert_int_equal(err.number, ENOSPC);
    database_close(&first);
    database_close(&second);
}

static void the_folder_need_not_be_reachable_by_path(void **state)
{
    (void)state;
    enum { NOBODY = 65534 };
    assert_int_equal(mkdirat(folder, "inner", 0700), 0);
    pid_t child = fork_test();
    if (child == 0) {
        int inner = openat(folder, "inner", O_RDONLY | O_DIRECTORY);
        assert_int_equal(fchmod(folder, 0), 0);
        assert_true(getuid() != 0 || (fchown(inner, NOBODY, NOBODY) == 0 && setuid(NOBODY) == 0));
        assert_int_equal(prctl(PR_SET_DUMPABLE, 0), 0);
        assert_int_not_equal(faccessat(folder, "inner", F_OK, 0), 0);
        folder = inner;
        _exit(count_notes(2));
    }
    int notes = exit_status_of(child);
    assert_int_equal(fchmod(folder, 0700), 0);
    assert_int_equal(notes, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(each_step_runs_once_and_whole),
        FOLDER_TEST(a_reader_neither_creates_nor_writes),
        FOLDER_TEST(text_keeps_its_bytes_and_absent_is_not_empty),
        FOLDER_TEST(a_lock_and_a_lack_of_room_have_numbers),
        FOLDER_TEST(the_folder_need_not_be_reachable_by_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
