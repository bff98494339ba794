#include "test.h"

#include "gateway/deed.h"

#define FROM_CWD "\x20\x9c\xff\xff\xff\xff\xff\xff\xff\xff\x01"
#define POINT(number) "\x08\0" number "\0\x05\0\0\0"
#define OPEN_IN_PROJ POINT("\x07") "\x0a\x07\x42\x05/proj"

/* The init's messages begin with a type and an errno. */
#define EXEC "\0\0"
#define READ "\1\0"
#define WRITE "\2\0"
#define CONNECT "\3\0\0\0"
#define FINE "\0\0"
#define MISSING "\2\0"
#define FORBIDDEN "\x0d\0"
#define READ_ONLY "\x1e\0"

// clang-format off
#define ROW(traced, bytes, want) {traced, {bytes, sizeof(bytes) - 1}, want}
static const struct {
    bool traced;
    struct str report;
    const char *want;
} cases[] = {
    ROW(false, EXEC FINE "/usr/bin/git", "exec /usr/bin/git"),
    ROW(false, EXEC MISSING "/usr/local/bin/git", "ignored"),
    ROW(false, READ FINE "/proj//./a/", "read /proj/a"),
    ROW(false, READ FINE "/usr/lib/libc.so", "ignored"),
    ROW(false, READ FINE "/usrs/a", "read /usrs/a"),
    ROW(false, READ FINE "/etc/hosts", "ignored"),
    ROW(false, READ FINE "/run/postern/home/a", "ignored"),
    ROW(false, READ MISSING "/proj/a", "ignored"),
    ROW(false, READ MISSING "/project/a", "read_refused /project/a"),
    ROW(false, READ MISSING "/proj/../home/key", "read_refused /proj/../home/key"),
    ROW(false, READ MISSING "/usr/../home/key", "read_refused /usr/../home/key"),
    ROW(false, READ MISSING "/etc/shadow", "read_refused /etc/shadow"),
    ROW(false, READ MISSING "/home/package.json", "ignored"),
    ROW(false, READ FORBIDDEN "/proj/package.json", "read_refused /proj/package.json"),
    ROW(false, WRITE READ_ONLY "/usr/a", "write_refused /usr/a"),
    ROW(false, CONNECT "\2\0\0\x50\x7f\0\0\1", "connect 127.0.0.1:80"),
    ROW(false, CONNECT "\x0a\0\0\x50\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1", "connect [::1]:80"),
    ROW(false, CONNECT "\1\0/run/s\0junk", "connect /run/s"),
    ROW(false, CONNECT "\1\0\0name", "connect @name"),
    ROW(false, CONNECT "\0\0", "ignored"),
    ROW(false, "\4\0\0\0why", "unseen why"),
    ROW(false, "\5\0\0\0/a", "malformed"),
    ROW(false, "\1\0\0", "malformed"),
    ROW(true, POINT("\x03") "\x12\x07/bin/ls\x1a\x02ls", "exec /bin/ls"),
    ROW(true, POINT("\x03") "\x12\x07/bin/ls\x1a\x7fl", "exec /bin/ls"),
    ROW(true, OPEN_IN_PROJ "\x12\x02\x08\x03" FROM_CWD "\x32\x01x", "read /proj/x"),
    ROW(true, OPEN_IN_PROJ "\x12\x02\x10\x1e" FROM_CWD "\x32\x01x\x38\xc1\x04", "write_refused /proj/x"),
    ROW(true, OPEN_IN_PROJ "\x20\x03\x2a\x04/srv\x32\x01x", "read /srv/x"),
    ROW(true, OPEN_IN_PROJ "\x32\x0a/dev/shm/x", "read /dev/shm/x"),
    ROW(true, OPEN_IN_PROJ "\x32\x02/x\x7d....\x79........\xf8\x01\x01", "read /x"),
    ROW(true, POINT("\x0a") "\x18\x2a\x20\x03\x32\x08\2\0\0\x09\x7f\0\0\1", "connect 127.0.0.1:9"),
    ROW(true, OPEN_IN_PROJ "\x32\x05/x", "malformed"),
    ROW(true, OPEN_IN_PROJ "\x32\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", "malformed"),
    ROW(true, OPEN_IN_PROJ "\x20\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", "malformed"),
    ROW(true, OPEN_IN_PROJ "\x33", "malformed"),
    ROW(true, POINT("\x63"), "malformed"),
    ROW(true, "\xff\0\x07\0\0\0\0\0", "malformed"),
};
// clang-format on

static bool read_report(bool traced, struct str report, struct deed *deed)
{
    uint32_t dropped;
    return traced ? deed_read_trace(report, deed, &dropped) : deed_read(report, deed);
}

static void reports_become_rows(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct deed deed = {0};
        struct buffer got = {0};
        bool good = read_report(cases[i].traced, cases[i].report, &deed);
        const char *kind = good ? deed_kind(&deed, deed_is_within(&deed, "/proj")) : NULL;
        if (kind)
            buffer_printf(&got, "%s %s", kind, buffer_text(&deed.path));
        else
            buffer_add(&got, good ? STR("ignored") : STR("malformed"));
        if (!str_is(buffer_str(&got), cases[i].want))
            fail_msg("row %zu: got %s, wanted %s", i, buffer_text(&got), cases[i].want);
        buffer_free(&deed.path);
        buffer_free(&got);
    }
}

static void dropped_points_are_counted_even_by_an_unknown_one(void **state)
{
    (void)state;
    struct deed deed = {0};
    uint32_t dropped = 0;
    assert_false(deed_read_trace(STR(POINT("\x63")), &deed, &dropped));
    assert_int_equal(dropped, 5);
}

static void a_damaged_report_is_refused_or_gives_an_absolute_path(void **state)
{
    (void)state;
    struct deed deed = {0};
    for (int round = 0; round < 100000; round++) {
        size_t row = pick(ARRAY_LEN(cases));
        size_t len = pick(4) ? cases[row].report.len : 1 + pick(cases[row].report.len);
        char *bytes = malloc(len); /* exactly, for the sanitizer */
        memcpy(bytes, cases[row].report.data, len);
        for (size_t changes = pick(4); changes > 0; changes--)
            bytes[pick(len)] = (char)pick(256);
        if (read_report(cases[row].traced, (struct str){bytes, len}, &deed)) {
            assert_in_range(deed.type, 0, DEED_TYPES - 1);
            if (deed_kind(&deed, pick(2)) && deed.type < DEED_CONNECT)
                assert_true(str_starts_with(buffer_str(&deed.path), STR("/")));
        }
        free(bytes);
    }
    buffer_free(&deed.path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reports_become_rows),
        cmocka_unit_test(dropped_points_are_counted_even_by_an_unknown_one),
        cmocka_unit_test(a_damaged_report_is_refused_or_gives_an_absolute_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
