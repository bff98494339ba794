#include "test.h"

#include "base/text.h"

#include <jansson.h>

static void every_character_survives_encoding(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer text = {0};
    for (uint32_t character = 0, decoded = 0; character <= 0x110000; character++) {
        text.len = 0;
        utf8_encode(&text, character);
        bool exists = character < 0xD800 || (character > 0xDFFF && character <= 0x10FFFF);
        assert_int_equal(utf8_decode(buffer_str(&text), &decoded), exists ? text.len : 0);
        assert_true(!exists || decoded == character);
        assert_int_equal(utf8_decode((struct str){text.data, text.len - 1}, &decoded), 0);
    }
}

static void validity_agrees_with_jansson(void **state)
{
    (void)state;
    static const char edges[] =
        "\0\x7F\x80\x8F\x90\x9F\xA0\xBF\xC0\xC1\xC2\xDF\xE0\xED\xEF\xF0\xF4\xF5";
    for (int i = 0; i < 100000; i++) {
        char bytes[] = {PICK(edges), PICK(edges), PICK(edges), PICK(edges)};
        struct str text = {bytes, 1 + pick(sizeof bytes)};
        json_auto_t *string = json_stringn(text.data, text.len);
        assert_int_equal(utf8_valid(text), string != NULL);
    }
}

static void a_cut_falls_between_characters(void **state)
{
    (void)state;
    static const size_t lengths[] = {0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10, 10};
    for (size_t len = 0; len < ARRAY_LEN(lengths); len++)
        assert_int_equal(utf8_head(STR("aé€😀"), len).len, lengths[len]);
    assert_int_equal(utf8_head(STR("\x80\x80\x80\x80\x80\x80"), 5).len, 2);
    assert_null(utf8_head(NO_STR, 3).data);
}

static void what_could_drive_a_terminal_is_spelled_out(void **state)
{
    (void)state;
    const struct {
        struct str text;
        const char *shown;
    } cases[] = {
        {STR("plain é 😀"), "plain é 😀"},
        {STR("\x1B[2J\r\n\t\x7F"), "\\x1b[2J\\x0d\\x0a\\x09\\x7f"},
        {STR("a\0b"), "a\\x00b"},
        {STR("\xC2\x9B"), "\\u{9b}"},
        {STR("\x9B\xE2\x80"), "\\x9b\\xe2\\x80"},
        {STR("\u202E\u202C\u200B\u2028\uFEFF"), "\\u{202e}\\u{202c}\\u{200b}\\u{2028}\\u{feff}"},
        {STR("\U000E0041"), "\\u{e0041}"},
        {STR("\u034F\u115F\u3164\uFFA0"), "\\u{34f}\\u{115f}\\u{3164}\\u{ffa0}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_BUFFER struct buffer out = {0};
        text_add_visible(&out, cases[i].text);
        assert_string_equal(buffer_text(&out), cases[i].shown);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_character_survives_encoding),
        cmocka_unit_test(validity_agrees_with_jansson),
        cmocka_unit_test(a_cut_falls_between_characters),
        cmocka_unit_test(what_could_drive_a_terminal_is_spelled_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
