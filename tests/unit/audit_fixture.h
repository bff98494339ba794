/* What the audit tests share: a writer in a temporary folder, and a look at what it stored. */
#ifndef TESTS_AUDIT_FIXTURE_H
#define TESTS_AUDIT_FIXTURE_H

#include "scratch.h"

#include "audit/audit.h"
#include "audit/query.h"
#include "base/clock.h"

static struct error err;

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if (!(call))                                                                               \
            fail_msg("%s: %s", #call, err.message);                                                \
    } while (0)

/* Only a test that has already failed runs out of patience. */
#define AWAIT(condition)                                                                           \
    for (int64_t limit = clock_steady() + MINUTE; !(condition); usleep(2000))                      \
    assert_true(clock_steady() < limit)

static inline struct audit *open_audit(void)
{
    struct audit *audit = NULL;
    assert_ok(audit_open(folder, &audit, &err));
    return audit;
}

static inline void restart(void)
{
    struct audit *audit = open_audit();
    audit_close(&audit);
}

static inline int64_t add_call(struct audit *audit, struct str arguments)
{
    return audit_add_request(
        audit,
        &(struct audit_request){.tool = STR("say"), .arguments = arguments, .allowed = true});
}

static inline sqlite3 *open_reader(void)
{
    sqlite3 *db = NULL;
    assert_ok(audit_query_open(folder, &db, &err));
    assert_non_null(db);
    return db;
}

/* Rows as "a|b c|d", valid until the next call. */
static inline const char *rows(const char *sql)
{
    static struct buffer out;
    sqlite3 *db = open_reader();
    sqlite3_stmt *query = NULL;
    assert_ok(database_prepare(db, sql, &query, &err));
    for (out.len = 0; sqlite3_step(query) == SQLITE_ROW;) {
        for (int i = 0; i < sqlite3_column_count(query); i++) {
            struct str text = statement_text(query, i);
            buffer_add(&out, i ? STR("|") : out.len ? STR(" ") : STR(""));
            buffer_add(&out, text.data ? text : STR("NULL"));
        }
    }
    assert_int_equal(sqlite3_finalize(query), SQLITE_OK);
    database_close(&db);
    return buffer_text(&out);
}

static inline int64_t number(const char *sql)
{
    return strtoll(rows(sql), NULL, 10);
}

static inline void add_little_endian(struct buffer *out, uint64_t value, int size)
{
    for (int i = 0; i < size; i++)
        buffer_add_byte(out, (char)(value >> 8 * i));
}

static inline void add_hashed_column(struct buffer *input, sqlite3_stmt *query, int column)
{
    int type = sqlite3_column_type(query, column);
    buffer_add_byte(input, (char)column);
    if (type == SQLITE_INTEGER) {
        buffer_add_byte(input, 'i');
        add_little_endian(input, (uint64_t)sqlite3_column_int64(query, column), 8);
        return;
    }
    struct str bytes = statement_text(query, column);
    buffer_add_byte(input, type == SQLITE_TEXT ? 't' : 'b');
    add_little_endian(input, bytes.len, 4);
    buffer_add(input, bytes);
}

/* Recomputes every hash from the rows, by docs/audit.md and with none of the writer's code. */
static inline void assert_chain_holds(void)
{
    sqlite3 *db = open_reader();
    sqlite3_stmt *query = NULL;
    struct buffer input = {0};
    unsigned char hash[SHA256_DIGEST_LENGTH] = {0};
    assert_ok(database_prepare(db, "SELECT * FROM events ORDER BY id", &query, &err));
    while (sqlite3_step(query) == SQLITE_ROW) {
        input.len = 0;
        buffer_add(&input, (struct str){(const char *)hash, sizeof hash});
        for (int column = 0; column < sqlite3_column_count(query); column++)
            if (column != 1 && sqlite3_column_type(query, column) != SQLITE_NULL)
                add_hashed_column(&input, query, column);
        SHA256((const unsigned char *)input.data, input.len, hash);
        assert_memory_equal(sqlite3_column_blob(query, 1), hash, sizeof hash);
    }
    assert_true(input.len > 0);
    assert_int_equal(sqlite3_finalize(query), SQLITE_OK);
    buffer_free(&input);
    database_close(&db);
}

#endif
