#include "test.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"

static void comparisons_see_every_byte(void **state)
{
    (void)state;
    const struct str rising[] = {STR(""),     STR("\0"),   STR("a"),
                                 STR("a\0a"), STR("a\0b"), STR("\xFF")};
    for (size_t i = 0; i < ARRAY_LEN(rising); i++) {
        for (size_t j = 0; j < ARRAY_LEN(rising); j++) {
            assert_int_equal(str_compare(rising[i], rising[j]) < 0, i < j);
            assert_int_equal(str_equal(rising[i], rising[j]), i == j);
        }
    }
    assert_false(str_is(STR("a\0"), "a"));
    assert_true(str_is_anycase(STR("HoST"), "host"));
    assert_false(str_is_anycase(STR("ho\0t"), "host"));
    assert_true(str_starts_with(NO_STR, STR("")) && str_ends_with(NO_STR, STR("")));
    assert_false(str_starts_with(STR("a"), STR("ab")) || str_ends_with(STR("b"), STR("ab")));
}

static void splitting_and_trimming_stay_inside(void **state)
{
    (void)state;
    struct str before = NO_STR, after = NO_STR;
    assert_false(str_split(STR("a_b"), STR("__"), &before, &after));
    assert_true(!before.data && !after.data);
    assert_true(str_split(STR("a___b__"), STR("__"), &before, &after));
    assert_true(str_is(before, "a") && str_is(after, "_b__"));
    assert_true(str_split(after, STR("__"), &before, &after));
    assert_true(str_is(before, "_b") && after.data && after.len == 0);
    assert_true(str_contains(STR("a\0bc"), STR("bc")));
    assert_false(str_contains(NO_STR, STR("a")));
    assert_true(str_is(str_trim(STR(" \t\r\na b\n")), "a b"));
    assert_int_equal(str_trim(STR("  ")).len + str_skip(STR("a"), 5).len, 0);
}

static void numbers_are_digits_only(void **state)
{
    (void)state;
    static const char *const refused[] = {
        "", "-1", "+1", " 1", "1 ", "0x1", "1.0", "/", ":", "\xB1", "18446744073709551616"};
    uint64_t number = 0;
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        if (str_to_unsigned(str_from(refused[i]), &number))
            fail_msg("accepted \"%s\"", refused[i]);
    for (int shift = 0; shift < 64; shift++) {
        AUTO_BUFFER struct buffer text = {0};
        buffer_add_number(&text, UINT64_MAX >> shift);
        assert_true(str_to_unsigned(buffer_str(&text), &number));
        assert_int_equal(number, UINT64_MAX >> shift);
    }
}

static void a_buffer_keeps_its_content_as_it_grows(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer text = {0};
    assert_string_equal(buffer_text(&text), "");
    for (int i = 0; i < 1000; i++)
        buffer_printf(&text, "%03d,", i);
    buffer_drop(&text, 4 * 998);
    assert_string_equal(buffer_text(&text), "998,999,");
}

static void errors_and_times_read_as_documented(void **state)
{
    (void)state;
    struct error err;
    errno = ENOENT;
    assert_false(error_errno(&err, "file %d", 1) || error_wrap(&err, "outer"));
    assert_string_equal(err.message, "outer: file 1: No such file or directory");
    assert_int_equal(err.number, ENOENT);
    error_wrap(&err, "%600s", "long");
    assert_int_equal(strlen(err.message), sizeof err.message - 1);
    assert_string_equal(clock_format(DAY + HOUR + SECOND - 1).text, "1970-01-02T01:00:00.999Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(comparisons_see_every_byte),
        cmocka_unit_test(splitting_and_trimming_stay_inside),
        cmocka_unit_test(numbers_are_digits_only),
        cmocka_unit_test(a_buffer_keeps_its_content_as_it_grows),
        cmocka_unit_test(errors_and_times_read_as_documented),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
