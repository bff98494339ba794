#include "json_samples.h"

#include "base/json_scan.h"
#include "base/json_span.h"

static struct error err;

/* Reveals `step` more bytes at a time, and moves the text in between. */
static bool scan_in_steps(struct json_scanner *scanner, struct str text, size_t step)
{
    json_scan_reset(scanner);
    bool possible = true;
    for (size_t len = 0; len < text.len && possible; len += step) {
        AUTO_FREE char *copy = exact_copy(str_head(text, len));
        possible = json_scan_more(scanner, (struct str){copy, len});
    }
    AUTO_FREE char *copy = exact_copy(text);
    bool valid = json_scan_finish(scanner, (struct str){copy, text.len}, &err);
    assert_true(possible || !valid);
    return valid;
}

static void texts_are_judged_alike_however_they_arrive(void **state)
{
    (void)state;
    static const struct {
        const char *text, *fault;
    } cases[] = {
        {"0", NULL},
        {" -0.0e-0 ", NULL},
        {"123456789012345678901234567890e999", NULL},
        {"\"\\ud800 half a pair\"", NULL},
        {"{\"a\\u0000\":1,\"a\":2,\"A\":3}", NULL},
        {"{\"a\":{\"a\":1},\"b\":[{\"a\":1},{\"a\":1}]}", NULL},
        {"", "cut short at byte 0"},
        {"tru", "cut short at byte 3"},
        {"[1", "cut short at byte 2"},
        {"-", "cut short at byte 1"},
        {"\"\\u12", "cut short at byte 5"},
        {"\xEF\xBB\xBF{}", "expected a value at byte 0"},
        {"NaN", "expected a value at byte 0"},
        {"+1", "expected a value at byte 0"},
        {"[1,]", "expected a value at byte 3"},
        {"01", "more text after the value at byte 1"},
        {"{} {}", "more text after the value at byte 3"},
        {"[1.]", "a bad number at byte 3"},
        {"[1e+]", "a bad number at byte 4"},
        {"[1}", "expected ',' or ']' at byte 2"},
        {"{\"a\":1]", "expected ',' or '}' at byte 6"},
        {"{\"a\":1,}", "expected a key at byte 7"},
        {"{\"a\" 1}", "expected ':' at byte 5"},
        {"\"a\tb\"", "a control character at byte 2"},
        {"\"\\x41\"", "an unknown escape at byte 1"},
        {"\"\\u12G4\"", "a bad \\u escape at byte 1"},
        {"\"\xC0\xAF\"", "invalid UTF-8 at byte 1"},
        {"\"é\xED\xA0\x80 \"", "invalid UTF-8 at byte 3"},
        {"{\"a\":1,\"a\":2}", "a repeated key"},
        {"{\"\":1,\"\":2}", "a repeated key"},
        {"{\"a\":1,\"\\u0061\":2}", "a repeated key"},
        {"{\"\\/\":1,\"/\":2}", "a repeated key"},
        {"{\"\\uD83D\\ude00\":1,\"😀\":2}", "a repeated key"},
        {"{\"\\ud800\":1,\"\\ufffd\":2}", "a repeated key"},
        {"[{\"a\":{\"b\":1},\"a\":2}]", "a repeated key"},
    };
    struct json_scanner scanner = {.unique_keys = true};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        for (size_t step = 1; step <= 100; step += 99) {
            bool valid = scan_in_steps(&scanner, str_from(cases[i].text), step);
            if (valid != !cases[i].fault || (!valid && !strstr(err.message, cases[i].fault)))
                fail_msg("%s: %s", cases[i].text, valid ? "accepted" : err.message);
        }
    }
    json_scan_free(&scanner);
}

static void mutate(struct buffer *text)
{
    static const char bytes[] = "\"\\,:[]{} -+.0eEux\n\x80\xC3\xF0\xFF";
    size_t at = pick(text->len);
    if (pick(3))
        text->data[at] = bytes[pick(sizeof bytes - 1)];
    else
        memmove(text->data + at, text->data + at + 1, --text->len - at);
}

/* jansson refuses a few things that are valid JSON. */
static bool is_beyond_jansson(const json_error_t *why)
{
    return json_error_code(why) == json_error_numeric_overflow ||
           json_error_code(why) == json_error_null_byte_in_key ||
           strstr(why->text, "invalid Unicode");
}

static void it_agrees_with_jansson(void **state)
{
    (void)state;
    struct json_scanner scanner = {0};
    size_t verdicts[2] = {0};
    for (int i = 0; i < 20000; i++) {
        AUTO_BUFFER struct buffer text = {0};
        add_value(&text, 3);
        if (pick(2))
            mutate(&text);
        scanner.unique_keys = pick(2);
        json_error_t why;
        json_auto_t *value =
            parse(buffer_str(&text), scanner.unique_keys ? JSON_REJECT_DUPLICATES : 0, &why);
        bool valid = scan_in_steps(&scanner, buffer_str(&text), i % 8 ? 1 + pick(200) : 1);
        if (valid != (value != NULL) && (value || !is_beyond_jansson(&why)))
            fail_msg("%s: %s", buffer_text(&text), valid ? why.text : err.message);
        if (valid)
            assert_int_equal(scanner.multiline, strpbrk(buffer_text(&text), "\r\n") != NULL);
        verdicts[valid]++;
    }
    assert_true(verdicts[false] > 5000 && verdicts[true] > 5000);
    json_scan_free(&scanner);
}

static size_t check_marks(const char *text, struct str object, uint32_t depth,
                          const struct json_mark *marks, size_t count)
{
    size_t used = 0;
    struct span_cursor members = span_members(object);
    for (struct str key, value; span_next_member(&members, &key, &value);) {
        assert_true(used < count);
        uint32_t key_at = (uint32_t)(key.data - text), value_at = (uint32_t)(value.data - text);
        struct json_mark wanted = {key_at, key_at + (uint32_t)key.len, value_at,
                                   value_at + (uint32_t)value.len, depth};
        assert_memory_equal(&marks[used++], &wanted, sizeof wanted);
        if (depth == 1)
            used += check_marks(text, value, 2, marks + used, count - used);
    }
    return used;
}

/* Fed a byte at a time, the scanner never has a whole block to skip. */
static void blocks_are_read_as_single_bytes_are(void **state)
{
    (void)state;
    static const char *const good[] = {"a",   "n",   "\\\\",    "\\\\",     "\\\"",      "\\n",
                                       "\\t", "\\/", "\\u00e9", "\xC3\xA9", "0123456789"};
    static const char *const bad[] = {"\\", "\"", "\n", "\\x", "\\\n", "\xC3", "\\u12"};
    size_t valid_count = 0;
    for (int round = 0; round < 3000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        buffer_add(&text, STR("[\""));
        size_t pieces = pick(200), spoiled = pick(2 * pieces + 1),
               kinds = round % 2 ? 7 : ARRAY_LEN(good);
        for (size_t i = 0; i < pieces; i++)
            buffer_add(&text, str_from(i == spoiled ? PICK(bad) : good[pick(kinds)]));
        size_t first_len = text.len;
        buffer_printf(&text, "\",\"%080d\"]", 0);

        CLEANUP(json_scan_free) struct json_scanner scanner = {0};
        bool valid = scan_in_steps(&scanner, buffer_str(&text), 1);
        struct error singly = err;
        assert_int_equal(scan_in_steps(&scanner, buffer_str(&text), text.len), valid);
        assert_string_equal(err.message, singly.message);
        struct str first;
        struct span_cursor elements = span_elements(buffer_str(&text));
        if (valid && span_next_element(&elements, &first) && ++valid_count)
            assert_int_equal(first.len, first_len);
    }
    assert_in_range(valid_count, 1000, 2500);
}

static void the_outline_has_the_two_outer_levels(void **state)
{
    (void)state;
    struct json_scanner scanner = {0};
    for (int i = 0; i < 3000; i++) {
        AUTO_BUFFER struct buffer text = {0};
        add_value(&text, 4);
        assert_true(scan_in_steps(&scanner, buffer_str(&text), 1 + pick(40)));
        size_t count;
        const struct json_mark *marks = json_scan_outline(&scanner, &count);
        assert_int_equal(check_marks(text.data, buffer_str(&text), 1, marks, count), count);
    }
    json_scan_free(&scanner);
}

static bool validate_nested(size_t depth)
{
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < 2 * depth; i++)
        buffer_add_byte(&text, i < depth ? '[' : ']');
    return json_validate(buffer_str(&text), &err);
}

static bool validate_keys(const char *before, size_t count, const char *after)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add(&text, str_from(before));
    for (size_t i = 0; i < count; i++)
        buffer_printf(&text, "%s\"k%zu\":0", i ? "," : "", i);
    buffer_add(&text, str_from(after));
    return json_validate(buffer_str(&text), &err);
}

static void limits_are_exact(void **state)
{
    (void)state;
    assert_true(validate_nested(JSON_MAX_DEPTH));
    assert_false(validate_nested(JSON_MAX_DEPTH + 1));
    assert_non_null(strstr(err.message, "128 levels"));
    assert_true(validate_keys("{", JSON_MAX_OUTLINE, "}"));
    assert_false(validate_keys("{", JSON_MAX_OUTLINE + 1, "}"));
    assert_non_null(strstr(err.message, "1024 keys"));
    assert_true(validate_keys("[{", JSON_MAX_KEYS, "}]"));
    assert_false(validate_keys("[{", JSON_MAX_KEYS + 1, "}]"));
    assert_non_null(strstr(err.message, "100000 keys"));
    assert_false(validate_keys("[{", 5000, ",\"\\u006b2500\":0}]"));
    assert_non_null(strstr(err.message, "a repeated key"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(texts_are_judged_alike_however_they_arrive),
        cmocka_unit_test(it_agrees_with_jansson),
        cmocka_unit_test(blocks_are_read_as_single_bytes_are),
        cmocka_unit_test(the_outline_has_the_two_outer_levels),
        cmocka_unit_test(limits_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
