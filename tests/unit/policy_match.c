/* Wildcards, paths and numbers, each against a simple reference. */
#include "test.h"

#include "policy/glob.h"
#include "policy/number.h"
#include "policy/path.h"

#include <fnmatch.h>
#include <stdio.h>

static const char *draw(struct buffer *out, const char *const *pieces, size_t count, size_t most)
{
    out->len = 0;
    for (size_t left = pick(most + 1); left > 0; left--)
        buffer_add(out, str_from(pieces[pick(count)]));
    return buffer_text(out);
}

#define DRAW(out, most, ...)                                                                       \
    draw(out, (const char *[]){__VA_ARGS__}, ARRAY_LEN(((const char *[]){__VA_ARGS__})), most)

static bool reference_glob(const char *glob, const char *path, bool at_component)
{
    size_t stars = strspn(glob, "*");
    if (stars == 0)
        return *glob == *path && (!*glob || reference_glob(glob + 1, path + 1, *glob == '/'));
    if (stars > 1 && at_component && glob[stars] == '/' &&
        reference_glob(glob + stars + 1, path, true))
        return true;
    for (; !reference_glob(glob + stars, path, false); path++)
        if (!*path || (stars == 1 && *path == '/'))
            return false;
    return true;
}

static void wildcards_agree_with_their_references(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer a = {0}, b = {0}, c = {0};
    for (int round = 0; round < 60000; round++) {
        const char *glob = DRAW(&a, 6, "a", "b", "/", "*", "**", "."),
                   *text = DRAW(&b, 7, "a", "b", "/", ".");
        if (glob_matches(str_from(glob), str_from(text)) != reference_glob(glob, text, true))
            fail_msg("glob %s on %s", glob, text);
        bool named = name_matches(str_from(glob), str_from(text));
        if (named != (fnmatch(glob, text, 0) == 0))
            fail_msg("name %s on %s", glob, text);
        const char *other = DRAW(&c, 4, "a", "b", "*");
        if (named && name_matches(str_from(other), str_from(text)))
            assert_true(names_may_overlap(str_from(glob), str_from(other)));
    }
}

static void many_stars_finish_on_a_long_text(void **state)
{
    (void)state;
    static char text[100000];
    memset(text, 'a', sizeof text);
    struct str pattern = STR("**a*a**a*a**a*a**a*a**a*a**a*a*b*"), all = {text, sizeof text};
    assert_false(glob_matches(pattern, all));
    assert_false(name_matches(pattern, all));
    text[sizeof text - 2] = 'b';
    assert_true(glob_matches(pattern, all));
    assert_true(name_matches(pattern, all));
}

/* Walks from the root, and says whether it ends in /a/b. */
static bool reference_under(const char *path)
{
    char copy[128];
    const char *stack[64];
    size_t depth = 0;
    snprintf(copy, sizeof copy, "%s", path);
    for (char *rest = copy, *name; (name = strsep(&rest, "/"));)
        if (strcmp(name, "..") == 0)
            depth -= depth > 0;
        else if (name[0] && strcmp(name, ".") != 0)
            stack[depth++] = name;
    return depth >= 2 && strcmp(stack[0], "a") == 0 && strcmp(stack[1], "b") == 0;
}

static void under_agrees_with_a_walk_from_any_folder(void **state)
{
    (void)state;
    static const char *const outside[] = {"/", "/a", "/a/bb", "/b/a"};
    AUTO_BUFFER struct buffer drawn = {0}, scratch = {0};
    for (int round = 0; round < 60000; round++) {
        const char *text = DRAW(&drawn, 7, "/", "a/", "b/", "a", "b", "../", "./", ".");
        char whole[128];
        snprintf(whole, sizeof whole, "%s/%s", text[0] == '/' ? "" : PICK(outside), text);
        bool inside = reference_under(whole);
        struct path_argument path = path_argument(str_from(text), &scratch);
        if (path_under(path.normal, STR("/a/b")) != (inside && text[0] == '/'))
            fail_msg("allowing %s", text);
        for (int prose = 0; inside && prose < 2; prose++)
            if (!path_may_be_under(&path, STR("/a/b"), prose) ||
                !path_may_match(&path, STR("/a/b/**"), prose) ||
                !path_may_match(&path, STR("**/a/b/**"), prose))
                fail_msg("%s dodges a denial as %s", text, whole);
    }
}

static struct number respell(long thousandths)
{
    static const struct {
        const char *zeros, *exponent;
    } forms[] = {{"", "e-3"}, {".000", "E-03"}, {"00", "e-5"}};
    char text[64];
    size_t form = pick(ARRAY_LEN(forms) + 1);
    if (form == ARRAY_LEN(forms) || thousandths == 0)
        snprintf(text, sizeof text, "%s%ld.%03ld", thousandths < 0 ? "-" : "",
                 labs(thousandths) / 1000, labs(thousandths) % 1000);
    else
        snprintf(text, sizeof text, "%ld%s%s", thousandths, forms[form].zeros,
                 forms[form].exponent);
    struct number number;
    assert_true(number_parse(str_from(text), &number));
    return number;
}

static void numbers_compare_by_value_in_any_spelling(void **state)
{
    (void)state;
    static const long centres[] = {0, 1000, -1000, 100, 9007199254740992000};
    for (int round = 0; round < 20000; round++) {
        long a = PICK(centres) + (long)pick(21) - 10, b = PICK(centres) + (long)pick(21) - 10;
        struct number left = respell(a), right = respell(b);
        int order = number_compare(&left, &right);
        assert_int_equal((order > 0) - (order < 0), (a > b) - (a < b));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wildcards_agree_with_their_references),
        cmocka_unit_test(many_stars_finish_on_a_long_text),
        cmocka_unit_test(under_agrees_with_a_walk_from_any_folder),
        cmocka_unit_test(numbers_compare_by_value_in_any_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
