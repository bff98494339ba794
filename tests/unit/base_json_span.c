#include "json_samples.h"

#include "base/json_scan.h"
#include "base/json_span.h"
#include "base/text.h"

static void assert_reads_as(struct str span, const json_t *value);

static void assert_members(struct str span, const json_t *object)
{
    size_t count = 0;
    struct span_cursor members = span_members(span);
    for (struct str key, member; span_next_member(&members, &key, &member); count++) {
        AUTO_BUFFER struct buffer name = {0};
        assert_true(span_decode(key, &name));
        assert_reads_as(member, json_object_get(object, buffer_text(&name)));
        assert_ptr_equal(span_get(span, name.data).data, member.data);
    }
    assert_int_equal(count, json_object_size(object));
}

static void assert_reads_as(struct str span, const json_t *value)
{
    static const enum span_type types[] = {
        [JSON_OBJECT] = SPAN_OBJECT,  [JSON_ARRAY] = SPAN_ARRAY, [JSON_STRING] = SPAN_STRING,
        [JSON_INTEGER] = SPAN_NUMBER, [JSON_REAL] = SPAN_NUMBER, [JSON_TRUE] = SPAN_BOOLEAN,
        [JSON_FALSE] = SPAN_BOOLEAN,  [JSON_NULL] = SPAN_NULL};
    json_auto_t *alone = parse(span, 0, NULL);
    assert_true(json_equal(alone, value));
    assert_int_equal(span.len, str_trim(span).len);
    assert_int_equal(span_type(span), types[json_typeof(value)]);
    if (json_is_string(value))
        assert_true(span_is(span, json_string_value(value)));
    assert_members(span, value);
    size_t count = 0;
    struct span_cursor elements = span_elements(span);
    for (struct str element; span_next_element(&elements, &element); count++)
        assert_reads_as(element, json_array_get(value, count));
    assert_int_equal(count, json_array_size(value));
}

static void spans_read_as_jansson_does(void **state)
{
    (void)state;
    int compared = 0;
    for (int i = 0; i < 5000; i++) {
        AUTO_BUFFER struct buffer text = {0};
        add_value(&text, 3);
        AUTO_FREE char *copy = exact_copy(buffer_str(&text));
        json_auto_t *value = parse(buffer_str(&text), JSON_REJECT_DUPLICATES, NULL);
        if (value)
            assert_reads_as((struct str){copy, text.len}, value);
        compared += value != NULL;
    }
    assert_true(compared > 2500);
}

static void keys_that_some_reader_confuses_are_lookalikes(void **state)
{
    (void)state;
    static const struct {
        const char *key, *name;
        enum key_match match;
    } cases[] = {
        {"\"task\"", "task", KEY_SAME},
        {"\"t\\u0061sk\"", "task", KEY_SAME},
        {"\"\"", "", KEY_SAME},
        {"\"\\ud83d\\ude00\"", "😀", KEY_SAME},
        {"\"TasK\"", "task", KEY_LOOKALIKE},
        {"\"taſk\"", "task", KEY_LOOKALIKE},
        {"\"tas\\u212a\"", "task", KEY_LOOKALIKE},
        {"\"É\"", "é", KEY_LOOKALIKE},
        {"\"task\\u0000x\"", "task", KEY_LOOKALIKE},
        {"\"TASK\\u0000\"", "task", KEY_LOOKALIKE},
        {"\"tasks\"", "task", KEY_DIFFERENT},
        {"\"tas\"", "task", KEY_DIFFERENT},
        {"\"ta\\u0000sk\"", "task", KEY_DIFFERENT},
        {"\"\\n\"", "\\n", KEY_DIFFERENT},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        if (span_match_key(str_from(cases[i].key), str_from(cases[i].name)) != cases[i].match)
            fail_msg("%s against %s", cases[i].key, cases[i].name);
}

static void a_lookup_refuses_what_is_ambiguous(void **state)
{
    (void)state;
    static const struct {
        const char *object, *value;
        bool clear;
    } cases[] = {
        {"{\"x\":{\"a\":1}, \"a\" : [2] }", "[2]", true},
        {"{\"x\":{\"A\":1}}", NULL, true},
        {"[\"a\",1]", NULL, true},
        {NULL, NULL, true},
        {"{\"A\":1}", NULL, false},
        {"{\"a\":1,\"A\":1}", NULL, false},
        {"{\"a\":1,\"\\u0061\":1}", NULL, false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct str value;
        assert_int_equal(span_lookup(str_from(cases[i].object), STR("a"), &value), cases[i].clear);
        if (cases[i].clear)
            assert_true(cases[i].value ? str_is(value, cases[i].value) : !value.data);
    }
}

static void half_a_pair_is_no_text(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\"\\ud83d\"", "\uFFFD"},
        {"\"\\ude00\\ud83dx\"", "\uFFFD\uFFFDx"},
        {"\"\\ud83d\\u0041\"", "\uFFFDA"},
        {"\"\\ud83d\\ud83d\\ude00\"", "\uFFFD😀"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_BUFFER struct buffer out = {0};
        assert_false(span_decode(str_from(cases[i][0]), &out));
        assert_string_equal(buffer_text(&out), cases[i][1]);
        assert_null(span_text(str_from(cases[i][0]), &out).data);
    }
    assert_false(span_is(STR("\"a\\u0000\""), "a"));
    assert_false(span_is(STR("null"), ""));
}

static void any_bytes_quote_to_a_valid_string(void **state)
{
    (void)state;
    static const char *const pieces[] = {"\"", "\\", "\n", "é", "😀", "a run of over sixteen bytes"};
    for (int i = 0; i < 5000; i++) {
        AUTO_BUFFER struct buffer text = {0}, quoted = {0}, scratch = {0};
        for (size_t count = pick(8); count > 0; count--)
            pick(3) ? buffer_add(&text, str_from(PICK(pieces)))
                    : buffer_add_byte(&text, (char)pick(256));
        span_quote(&quoted, buffer_str(&text));
        assert_true(json_validate(buffer_str(&quoted), &(struct error){0}));
        assert_int_equal(str_equal(span_text(buffer_str(&quoted), &scratch), buffer_str(&text)),
                         utf8_valid(buffer_str(&text)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spans_read_as_jansson_does),
        cmocka_unit_test(keys_that_some_reader_confuses_are_lookalikes),
        cmocka_unit_test(a_lookup_refuses_what_is_ambiguous),
        cmocka_unit_test(half_a_pair_is_no_text),
        cmocka_unit_test(any_bytes_quote_to_a_valid_string),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
