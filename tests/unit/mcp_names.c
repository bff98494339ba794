/* Names, URIs and the headers that mirror them. */
#include "test.h"

#include "base/json_span.h"
#include "mcp/mirror.h"
#include "mcp/names.h"

static void add_random_text(struct buffer *out)
{
    static const char *const pieces[] = {
        "a",         "__",        "-",  ".", " ",          "\n",         "\xC3\xA9",
        "-0123abcd", "=?base64?", "?=", "#", "#postern=x", "&postern=y", "long_long_long"};
    for (size_t count = 1 + pick(8); count > 0; count--)
        buffer_add(out, str_from(PICK(pieces)));
}

static void public_names_are_short_portable_and_name_their_server(void **state)
{
    (void)state;
    static const char *const servers[] = {"s", "a_b-c", "server-with-the-longest-name-32c"};
    for (int round = 0; round < 2000; round++) {
        const char *server = PICK(servers);
        AUTO_BUFFER struct buffer name = {0};
        AUTO_BUFFER struct buffer published = {0};
        add_random_text(&name);
        name_publish(&published, server, buffer_str(&name));
        assert_true(published.len <= MAX_PUBLIC_NAME);
        assert_int_equal(strspn(buffer_text(&published), "abcdefghijklmnopqrstuvwxyz0123456789_-"),
                         published.len);
        struct str prefix, rest;
        assert_true(name_split(buffer_str(&published), &prefix, &rest) && str_is(prefix, server));
        assert_true(name_is_shortened(rest) != str_equal(rest, buffer_str(&name)));
    }
}

static void a_uri_leads_back_to_the_server_that_gave_it(void **state)
{
    (void)state;
    for (int round = 0; round < 2000; round++) {
        AUTO_BUFFER struct buffer uri = {0};
        AUTO_BUFFER struct buffer value = {0};
        AUTO_BUFFER struct buffer seen = {0};
        AUTO_WRITER struct writer out = {0};
        bool web = pick(2);
        buffer_add(&uri, web ? STR("https://") : STR("file:"));
        add_random_text(&uri);
        span_quote(&value, buffer_str(&uri));
        uri_write_qualified(&out, buffer_str(&value), "own");
        span_decode(buffer_str(&out.text), &seen);
        struct str server, own;
        if (uri_split(buffer_str(&seen), &server, &own))
            assert_true(str_is(server, "own") && str_equal(own, buffer_str(&uri)));
        else
            assert_true(web && str_equal(buffer_str(&seen), buffer_str(&uri)));
    }
    AUTO_WRITER struct writer out = {0};
    uri_write_qualified(&out, STR("\"a:\\ud800#postern=other\""), "own");
    assert_string_equal(buffer_text(&out.text), "\"a:\\ud800#postern=other&postern=own\"");
}

static void a_header_carries_its_own_text_and_no_other(void **state)
{
    (void)state;
    for (int round = 0; round < 2000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        AUTO_BUFFER struct buffer header = {0};
        add_random_text(&text);
        header_encode(&header, buffer_str(&text));
        assert_null(strpbrk(buffer_text(&header), "\n\xC3"));
        assert_true(header_carries(str_trim(buffer_str(&header)), buffer_str(&text)));
        assert_false(header_carries(buffer_str(&header), str_skip(buffer_str(&text), 1)));
    }
}

#define MARKED(type, name) "{\"type\":\"" type "\",\"x-mcp-header\":\"" name "\"}"
#define WITH(members) "{\"properties\":{" members "}}"

static void marks_that_break_the_rules_are_refused(void **state)
{
    (void)state;
    static const char *const schemas[] = {
        MARKED("string", "Root"),
        WITH("\"a\":" MARKED("string", "")),
        WITH("\"a\":" MARKED("string", "A\\r\\nB")),
        WITH("\"a\":" MARKED("number", "A")),
        WITH("\"a\":" MARKED("string", "A") ",\"b\":" MARKED("string", "a")),
        WITH("\"a\":{\"items\":" MARKED("string", "A") "}"),
    };
    for (size_t i = 0; i < ARRAY_LEN(schemas); i++) {
        struct mirrors mirrors;
        if (mirrors_read(&mirrors, str_from(schemas[i])))
            fail_msg("%s", schemas[i]);
    }
}

static void a_mirror_agrees_only_with_its_argument(void **state)
{
    (void)state;
    static const struct {
        const char *value, *header;
        bool agrees;
    } cases[] = {
        {"\"\\u0061\"", "a", true},
        {"\"a\"", "A", false},
        {"\"\"", NULL, false},
        {"true", "true", true},
        {"null", NULL, true},
        {"null", "null", false},
        {"42", "42.0", true},
        {"\"42\"", "42.0", false},
        {"42", "0x2a", false},
        {"0", "", false},
        {"1e999", "inf", false},
        {"9007199254740993", "9007199254740993", true},
        {"9007199254740993", "9007199254740992", false},
    };
    CLEANUP(mirrors_free) struct mirrors mirrors;
    assert_true(mirrors_read(&mirrors, STR(WITH("\"a\":" WITH("\"b\":" MARKED("integer", "B"))))));
    assert_string_equal(mirrors.items[0].header, "Mcp-Param-B");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_BUFFER struct buffer arguments = {0};
        buffer_printf(&arguments, "{\"a\":{\"b\":%s}}", cases[i].value);
        if (mirror_agrees(mirrors.items, buffer_str(&arguments), str_from(cases[i].header)) !=
            cases[i].agrees)
            fail_msg("row %zu: %s", i, cases[i].value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(public_names_are_short_portable_and_name_their_server),
        cmocka_unit_test(a_uri_leads_back_to_the_server_that_gave_it),
        cmocka_unit_test(a_header_carries_its_own_text_and_no_other),
        cmocka_unit_test(marks_that_break_the_rules_are_refused),
        cmocka_unit_test(a_mirror_agrees_only_with_its_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
