#include "test.h"

#include "mcp/lines.h"
#include "mcp/message.h"

enum { LIMIT = 600 };

static const struct sample {
    const char *text;
    size_t padding;
    enum line_kind kind;
    const char *delivered; /* where it differs from `text` */
} samples[] = {
    {"{\"a\":[1,\"\\n\xC3\xA9\"]}", 0, LINE_JSON, NULL},
    {"{\"a\":\r1}\r", 0, LINE_JSON, "{\"a\": 1} "},
    {BYTE_ORDER_MARK "{}", 0, LINE_JSON, "{}"},
    {"{}", LIMIT - 2, LINE_JSON, NULL},
    {"{}", LIMIT - 1, LINE_TOO_LONG, NULL},
    {"{}", 5 * LIMIT, LINE_TOO_LONG, NULL},
    {"", 0, LINE_NOISE, NULL},
    {"Server started", 0, LINE_NOISE, NULL},
    {"{\"a\":\"cut", 0, LINE_NOISE, NULL},
    {"{}{}", 0, LINE_NOISE, NULL},
    {"\"\xFF\"", 0, LINE_NOISE, NULL},
};

static void feed(struct str stream, size_t largest_piece, const struct sample **expected)
{
    struct lines lines = {.limit = LIMIT};
    struct error err;
    while (stream.len > 0) {
        struct str piece = str_head(stream, 1 + pick(largest_piece)), line;
        stream = str_skip(stream, piece.len);
        buffer_add(&lines.bytes, piece);
        for (enum line_kind kind; (kind = lines_next(&lines, &line, &err)) != LINE_NONE;) {
            const struct sample *sample = *expected++;
            assert_non_null(sample);
            assert_int_equal(kind, sample->kind);
            struct buffer storage = pick(2) ? lines_take_storage(&lines) : (struct buffer){0};
            const char *want = sample->delivered ? sample->delivered : sample->text;
            assert_true(str_starts_with(line, str_from(want)));
            assert_true(kind == LINE_TOO_LONG || line.len == strlen(want) + sample->padding);
            buffer_free(&storage);
        }
        assert_true(lines.bytes.len <= LIMIT);
    }
    assert_null(*expected);
    lines_free(&lines);
}

static void lines_do_not_depend_on_how_bytes_arrive(void **state)
{
    (void)state;
    for (int round = 0; round < 100; round++) {
        const struct sample *chosen[9] = {0};
        AUTO_BUFFER struct buffer stream = {0};
        for (size_t i = 0; i + 1 < ARRAY_LEN(chosen); i++) {
            chosen[i] = &PICK(samples);
            buffer_printf(&stream, "%s%*s\n", chosen[i]->text, (int)chosen[i]->padding, "");
        }
        feed(buffer_str(&stream), 1, chosen);
        feed(buffer_str(&stream), 7, chosen);
        feed(buffer_str(&stream), stream.len, chosen);
    }
}

static void a_broken_reply_is_matched_by_its_own_id(void **state)
{
    (void)state;
    static const struct {
        const char *start, *end;
        bool answers;
    } cases[] = {
        {"{\"id\":7,\"result\":{", "}}", true},
        {"{\"id\" : 7, \"error\": {", "", true},
        {"{\"result\":{", "},\"jsonrpc\":\"2.0\",\"id\":7}", true},
        {"{\"result\":{\"id\":8,", "\"id\":9},\"id\":7}", true},
        {"{\"id\":71,\"result\":{", "}}", false},
        {"{\"id\":8,\"result\":{\"id\":7,", "\"id\":7}}", false},
        {"{\"result\":{\"id\":7,", "\"id\":7},\"id\":8}", false},
        {"{\"id\":7,\"method\":\"x\",\"params\":{\"result\":", "1}}", false},
        {"log: {\"id\":7,\"result\":{", "}}", false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        for (int padding = 0; padding <= LIMIT; padding += LIMIT) {
            AUTO_BUFFER struct buffer line = {0};
            buffer_printf(&line, "%s%*s%s", cases[i].start, padding, "", cases[i].end);
            if (line_answers(buffer_str(&line), STR("7")) != cases[i].answers)
                fail_msg("%s...%s", cases[i].start, cases[i].end);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_do_not_depend_on_how_bytes_arrive),
        cmocka_unit_test(a_broken_reply_is_matched_by_its_own_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
