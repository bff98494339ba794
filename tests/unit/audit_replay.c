#include "audit_fixture.h"

#include "audit/event.h"
#include "audit/frame.h"
#include "base/file.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>

#define SPOOL_A "audit.spool-a"
#define SPOOL_B "audit.spool-b"

static void put_file(const char *name, struct str content)
{
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_ok(fd_write_all(fd, content, &err));
}

/* Appends a frame with one request, and returns where it ends. */
static size_t add_frame(struct buffer *spool, int64_t id)
{
    AUTO_BUFFER struct buffer frame = {0};
    frame_begin(&frame);
    event_end(&frame, event_begin(&frame, id, 0, STR("request")));
    buffer_add(spool, frame_seal(&frame));
    return spool->len;
}

/* Of the calls from `base` on, counted from it. */
static const char *calls_from(int64_t base)
{
    char sql[128];
    snprintf(sql, sizeof sql, "SELECT id - %" PRId64 " FROM calls WHERE id >= %" PRId64, base,
             base);
    return rows(sql);
}

struct progress {
    _Atomic int64_t shown_id, flushed_id, flushed;
};

static void write_until_killed(struct progress *progress)
{
    struct audit *audit = open_audit();
    for (;; usleep(20)) {
        char serial[24];
        snprintf(serial, sizeof serial, "%" PRId64, progress->shown_id);
        int64_t id = add_call(audit, str_from(serial));
        assert_true(id > progress->shown_id);
        progress->shown_id = id;
        assert_ok(audit_flush(audit, &err));
        progress->flushed_id = id;
        progress->flushed++;
    }
}

static void kill_9_loses_nothing_that_was_flushed(void **state)
{
    (void)state;
    enum { ROUNDS = 25 };
    struct progress *progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int round = 0; round < ROUNDS; round++) {
        int64_t before = progress->flushed;
        pid_t child = fork_test();
        if (child == 0)
            write_until_killed(progress);
        if (round % 4 != 3) /* the others die while they replay */
            AWAIT(progress->flushed > before);
        usleep((useconds_t)pick(round % 4 != 3 ? 120000 : 4000));
        kill(child, SIGKILL);
        assert_int_equal(exit_status_of(child), 128 + SIGKILL);
    }
    assert_true(audit_is_unfinished(folder));
    restart();

    /* Each call names the one before it, and a kill can fall between a flush and its count. */
    int64_t stored = number("SELECT count(*) FROM calls");
    assert_in_range(stored, progress->flushed, progress->flushed + ROUNDS);
    assert_int_equal(number("SELECT count(DISTINCT arguments) FROM calls"), stored);
    assert_in_range(number("SELECT count(*) FROM calls WHERE arguments + 0 NOT IN"
                           " (SELECT id FROM calls)"),
                    1, ROUNDS + 1);
    assert_true(number("SELECT max(id) FROM calls") >= progress->flushed_id);
    assert_string_equal(rows("SELECT DISTINCT outcome FROM calls"), "unknown");
    assert_string_equal(rows("SELECT action FROM admin"), "");
    assert_chain_holds();
}

static void an_id_lost_in_a_crash_is_not_used_again(void **state)
{
    (void)state;
    enum { CALLS = 120000 };
    pid_t child = fork_test();
    if (child == 0) {
        struct audit *audit = open_audit();
        for (int i = 1; i <= CALLS; i++) {
            audit_add_request(audit, &(struct audit_request){0});
            if (i % 1000 == 1)
                assert_ok(audit_flush(audit, &err));
        }
        _exit(0);
    }
    assert_int_equal(exit_status_of(child), 0);
    struct audit *audit = open_audit();
    assert_true(add_call(audit, NO_STR) > CALLS + 2);
    audit_close(&audit);
}

static void a_tail_torn_at_any_byte_costs_only_its_frame(void **state)
{
    (void)state;
    size_t size = 0;
    for (size_t cut = 0; cut <= size; cut++) {
        int64_t base = (int64_t)(cut + 1) * 100;
        AUTO_BUFFER struct buffer spool = {0};
        size_t first_end = add_frame(&spool, base + 1);
        size = add_frame(&spool, base + 2);
        put_file(cut % 2 ? SPOOL_A : SPOOL_B, str_head(buffer_str(&spool), cut));
        restart();
        assert_string_equal(calls_from(base), cut == size ? "1 2" : cut >= first_end ? "1" : "");
    }
    assert_string_equal(rows("SELECT action FROM admin"), "");
    assert_chain_holds();
}

static void zeros_left_by_a_power_cut_are_no_damage(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer spool = {0};
    add_frame(&spool, 1);
    buffer_add(&spool, (struct str){(char[500]){0}, 500});
    put_file(SPOOL_A, buffer_str(&spool));
    restart();
    assert_string_equal(rows("SELECT kind FROM events"), "request start");
}

static void damage_at_any_byte_is_reported_and_set_aside(void **state)
{
    (void)state;
    size_t frame_size = 1;
    for (size_t at = 0; at < frame_size; at++) {
        int64_t base = (int64_t)(at + 1) * 100;
        AUTO_BUFFER struct buffer spool = {0}, copy = {0};
        frame_size = add_frame(&spool, base + 1);
        add_frame(&spool, base + 2);
        add_frame(&spool, base + 3);
        spool.data[frame_size + at] = (char)(spool.data[frame_size + at] ^ 1 << pick(8));
        put_file(SPOOL_A, buffer_str(&spool));
        restart();
        assert_string_equal(calls_from(base), "1 3");
        assert_int_equal(number("SELECT count(*) FROM admin WHERE action = 'audit.damaged'"),
                         at + 1);
        assert_ok(file_read(folder, rows("SELECT subject FROM admin ORDER BY id DESC LIMIT 1"), MIB,
                            &copy, &err));
        assert_true(str_equal(buffer_str(&copy), buffer_str(&spool)));
    }
    assert_chain_holds();
}

static void both_files_replay_in_order_and_only_once(void **state)
{
    (void)state;
    for (int64_t base = 100; base <= 200; base += 100) {
        AUTO_BUFFER struct buffer older = {0}, newer = {0};
        add_frame(&older, base + 1);
        add_frame(&older, base + 2);
        add_frame(&newer, base + 3);
        for (int replay = 0; replay < 2; replay++) {
            put_file(base == 100 ? SPOOL_A : SPOOL_B, buffer_str(&older));
            put_file(base == 100 ? SPOOL_B : SPOOL_A, buffer_str(&newer));
            restart();
            assert_string_equal(calls_from(base), "1 2 3");
        }
    }
    assert_chain_holds();
}

static void a_newer_spool_is_refused_and_kept(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer spool = {0}, kept = {0};
    add_frame(&spool, 1);
    spool.data[3] ^= 3; /* the version, and its place in the header's check */
    spool.data[11] ^= 3;
    put_file(SPOOL_A, buffer_str(&spool));
    struct audit *audit = NULL;
    assert_false(audit_open(folder, &audit, &err));
    assert_non_null(strstr(err.message, "newer Postern"));
    assert_ok(file_read(folder, SPOOL_A, MIB, &kept, &err));
    assert_true(str_equal(buffer_str(&kept), buffer_str(&spool)));
}

static void a_database_restored_alone_goes_on_from_its_end(void **state)
{
    (void)state;
    restart();
    restart();
    assert_int_equal(unlinkat(folder, "audit.ids", 0), 0);
    restart();
    assert_string_equal(rows("SELECT id FROM events"), "1 2 3");
    assert_chain_holds();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(kill_9_loses_nothing_that_was_flushed),
        FOLDER_TEST(an_id_lost_in_a_crash_is_not_used_again),
        FOLDER_TEST(a_tail_torn_at_any_byte_costs_only_its_frame),
        FOLDER_TEST(zeros_left_by_a_power_cut_are_no_damage),
        FOLDER_TEST(damage_at_any_byte_is_reported_and_set_aside),
        FOLDER_TEST(both_files_replay_in_order_and_only_once),
        FOLDER_TEST(a_newer_spool_is_refused_and_kept),
        FOLDER_TEST(a_database_restored_alone_goes_on_from_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
