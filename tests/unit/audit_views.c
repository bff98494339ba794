#include "audit_fixture.h"

#include <poll.h>

#define ABC_DIGEST "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

static void a_call_is_one_row_with_all_that_is_known(void **state)
{
    (void)state;
    struct audit *audit = open_audit();
    struct digest digest = digest_of(STR("abc"));
    struct timestamp before = clock_format(clock_wall());
    int64_t id = audit_add_request(
        audit, &(struct audit_request){STR("ann"), STR("editor"), STR("t1"), STR("files"),
                                       STR("tools/call"), STR("read"), STR("ab"), 3, &digest, true,
                                       STR("rule"), NO_STR, NO_STR});
    struct timestamp after = clock_format(clock_wall());
    audit_add_outcome(
        audit, &(struct audit_outcome){id, "ok", STR("fine"), 1500, 7, 3, &digest, STR("a")});
    audit_close(&audit);

    assert_int_equal(number("SELECT id FROM calls"), id);
    assert_string_equal(
        rows("SELECT user, client, token_id, server, method, tool, arguments, argument_bytes,"
             " argument_digest, decision, rule, reason, advice, repeats FROM calls"),
        "ann|editor|t1|files|tools/call|read|ab|3|" ABC_DIGEST "|allow|rule|NULL|NULL|0");
    assert_string_equal(rows("SELECT outcome, detail, duration_ms, sandbox_id, result_bytes,"
                             " result_digest, result FROM calls"),
                        "ok|fine|1.5|7|3|" ABC_DIGEST "|a");
    const char *time = rows("SELECT time FROM calls");
    assert_int_equal(strlen(time), strlen(before.text));
    assert_true(strcmp(before.text, time) <= 0 && strcmp(time, after.text) <= 0);
    assert_chain_holds();
}

static void a_refusal_has_its_cause_and_its_repeats(void **state)
{
    (void)state;
    struct audit *audit = open_audit();
    int64_t id = audit_add_request(
        audit, &(struct audit_request){.tool = STR(""), .reason = STR("no"), .advice = STR("ask")});
    audit_add_repeats(audit, id, 40);
    audit_add_repeats(audit, id, 2);
    audit_close(&audit);
    assert_string_equal(rows("SELECT user, tool, decision, outcome, reason, advice, repeats,"
                             " argument_digest, result_bytes FROM calls"),
                        "NULL||deny|refused|no|ask|42|NULL|NULL");
}

static void what_never_ended_is_unknown_once_its_run_has(void **state)
{
    (void)state;
    struct audit *audit = open_audit();
    add_call(audit, NO_STR);
    audit_add_sandbox(audit, &(struct audit_sandbox){0});
    assert_ok(audit_flush(audit, &err));
    AWAIT(number("SELECT count(*) FROM sandboxes") == 1);
    assert_string_equal(rows("SELECT outcome, end_reason FROM calls, sandboxes"), "NULL|NULL");
    assert_true(audit_is_unfinished(folder));
    audit_close(&audit);
    assert_false(audit_is_unfinished(folder));
    restart();
    assert_string_equal(rows("SELECT outcome, end_reason, end_time FROM calls, sandboxes"),
                        "unknown|unknown|NULL");
    assert_string_equal(rows("SELECT id FROM events"), "1 2 3 4");
}

static void sandboxes_and_admin_actions_have_views(void **state)
{
    (void)state;
    struct audit *audit = open_audit();
    int64_t id =
        audit_add_sandbox(audit, &(struct audit_sandbox){STR("ann"), STR("editor"), STR("files"),
                                                         STR("namespace"), STR("0.8"), STR("{}")});
    audit_add_sandbox_end(audit, id, STR("idle"));
    audit_add_admin(audit, &(struct audit_admin){STR("bo"), STR("revoke"), STR("t1"), STR("[]")});
    audit_close(&audit);
    assert_string_equal(rows("SELECT user, client, server, engine, engine_version, profile,"
                             " end_reason, end_time >= time FROM sandboxes"),
                        "ann|editor|files|namespace|0.8|{}|idle|1");
    assert_string_equal(rows("SELECT actor, action, subject, detail FROM admin"),
                        "bo|revoke|t1|[]");
    assert_int_equal(number("SELECT count(*) FROM calls"), 0);
    assert_chain_holds();
}

static void no_byte_of_hostile_text_is_hidden(void **state)
{
    (void)state;
    struct audit *audit = open_audit();
    add_call(audit, STR("harmless\0'); DROP TABLE events; --\xFFPS é"));
    audit_close(&audit);
    assert_string_equal(rows("SELECT arguments FROM calls"),
                        "harmless\u2400'); DROP TABLE events; --\uFFFDPS é");
}

static void the_chain_spans_runs_and_a_new_column(void **state)
{
    (void)state;
    static char noise[9000];
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (char)pick(256);
    for (int run = 0; run < 3; run++) {
        struct audit *audit = open_audit();
        for (int i = 0; i < 700; i++) {
            int64_t id = add_call(audit, (struct str){noise, pick(sizeof noise)});
            audit_add_outcome(audit, &(struct audit_outcome){.request_id = id, .outcome = "ok"});
            if (pick(9) == 0)
                assert_ok(audit_flush(audit, &err));
        }
        audit_close(&audit);
    }
    sqlite3 *db = NULL;
    assert_ok(database_open(folder, "audit.db", (struct schema){.version = 1}, &db, &err));
    assert_ok(database_run(db, "ALTER TABLE events ADD COLUMN later TEXT", &err));
    database_close(&db);
    assert_int_equal(number("SELECT count(*) FROM calls WHERE outcome = 'ok'"), 2100);
    assert_chain_holds();
}

static void a_sync_covers_what_was_flushed(void **state)
{
    (void)state;
    struct audit *audit = open_audit();
    for (int i = 0; i < 20; i++) {
        int64_t id = add_call(audit, NO_STR), safe_id = 0;
        assert_true(audit_has_staged(audit));
        assert_ok(audit_flush(audit, &err));
        assert_false(audit_has_staged(audit));
        struct pollfd done = {.fd = audit_sync_fd(audit), .events = POLLIN};
        assert_int_equal(poll(&done, 1, 0), 0);
        audit_request_sync(audit);
        assert_int_equal(poll(&done, 1, 60000), 1);
        assert_ok(audit_synced(audit, &safe_id, &err));
        assert_int_equal(safe_id, id);
    }
    audit_close(&audit);
}

static void a_long_read_stalls_nothing(void **state)
{
    (void)state;
    static char large[64 * KIB];
    memset(large, 'x', sizeof large);
    struct audit *audit = open_audit();
    sqlite3 *reader = open_reader();
    assert_ok(database_run(reader, "BEGIN; SELECT * FROM events", &err));
    for (int i = 0; i < 200; i++) {
        add_call(audit, (struct str){large, sizeof large});
        assert_ok(audit_flush(audit, &err));
    }
    AWAIT(number("SELECT count(*) FROM calls") == 200);
    audit_close(&audit);
    database_close(&reader);
}

static void filters_give_the_newest_matches_oldest_first(void **state)
{
    (void)state;
    sqlite3 *db = NULL;
    assert_ok(audit_query_open(folder, &db, &err));
    assert_null(db);
    struct audit *audit = open_audit();
    for (int id = 2; id <= 7; id++)
        audit_add_request(audit, &(struct audit_request){.user = id % 2 ? STR("odd") : STR("even"),
                                                         .client = id == 3 ? STR("c") : NO_STR,
                                                         .server = id == 4 ? STR("s") : NO_STR,
                                                         .tool = id == 5 ? STR("t") : NO_STR,
                                                         .allowed = id < 6});
    audit_close(&audit);
    const struct {
        struct audit_filter filter;
        const char *ids;
    } cases[] = {
        {{.last_id = 9}, "234567"},
        {{.first_id = 3, .last_id = 5}, "345"},
        {{.user = STR("odd"), .last_id = 9, .limit = 2}, "57"},
        {{.client = STR("c"), .last_id = 9}, "3"},
        {{.server = STR("s"), .last_id = 9}, "4"},
        {{.tool = STR("t"), .last_id = 9}, "5"},
        {{.user = STR("even"), .decision = STR("deny"), .last_id = 9}, "6"},
        {{.user = STR("' OR ''='"), .last_id = 9}, ""},
    };
    db = open_reader();
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        json_t *calls = NULL;
        char ids[8] = "";
        assert_ok(audit_query_calls(db, &cases[i].filter, &calls, &err));
        for (size_t j = 0; j < json_array_size(calls); j++)
            ids[j] =
                (char)('0' + json_integer_value(json_object_get(json_array_get(calls, j), "id")));
        json_decref(calls);
        assert_string_equal(ids, cases[i].ids);
    }
    database_close(&db);
}

static void activity_and_egress_are_tied_to_their_call(void **state)
{
    (void)state;
    struct audit *audit = open_audit();
    struct audit_origin origin = {STR("ann"), STR("editor"), STR("web"), 0, 7};
    audit_add_activity(audit, &(struct audit_activity){origin, "exec", STR("/bin/a")});
    audit_add_egress(audit, &(struct audit_egress){origin, "lookup", STR("b.test"),
                                                   .reason = STR("why"), .advice = STR("how")});
    origin.call_id = add_call(audit, STR("{}"));
    audit_add_repeats(
        audit, audit_add_activity(audit, &(struct audit_activity){origin, "read", STR("/b")}), 4);
    int64_t id =
        audit_add_egress(audit, &(struct audit_egress){origin, "http", STR("a.test"), STR("GET"),
                                                       STR("/x"), 443, true, .secret = STR("key")});
    audit_add_egress_outcome(audit, &(struct audit_egress_outcome){id, 200, NO_STR, 10, 20});
    audit_close(&audit);

    assert_string_equal(rows("SELECT user, client, server, call_id = (SELECT id FROM calls), kind,"
                             " path, count, sandbox_id FROM activity ORDER BY id"),
                        "ann|editor|web|NULL|exec|/bin/a|1|7 ann|editor|web|1|read|/b|5|7");
    assert_string_equal(rows("SELECT call_id = (SELECT id FROM calls), kind, host, port, method,"
                             " path, decision, reason, advice, secret, status, bytes_out, bytes_in,"
                             " repeats, sandbox_id FROM egress ORDER BY id"),
                        "NULL|lookup|b.test|NULL|NULL|NULL|deny|why|how|NULL|NULL|NULL|NULL|0|7 "
                        "1|http|a.test|443|GET|/x|allow|NULL|NULL|key|200|10|20|0|7");
    assert_int_equal(number("SELECT repeats FROM calls"), 0);
    assert_chain_holds();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(a_call_is_one_row_with_all_that_is_known),
        FOLDER_TEST(activity_and_egress_are_tied_to_their_call),
        FOLDER_TEST(a_refusal_has_its_cause_and_its_repeats),
        FOLDER_TEST(what_never_ended_is_unknown_once_its_run_has),
        FOLDER_TEST(sandboxes_and_admin_actions_have_views),
        FOLDER_TEST(no_byte_of_hostile_text_is_hidden),
        FOLDER_TEST(the_chain_spans_runs_and_a_new_column),
        FOLDER_TEST(a_sync_covers_what_was_flushed),
        FOLDER_TEST(a_long_read_stalls_nothing),
        FOLDER_TEST(filters_give_the_newest_matches_oldest_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
