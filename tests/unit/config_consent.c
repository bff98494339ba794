/* What counts as wider access, and properties that hold across random policies. */
#include "config_fixture.h"

/* Through text, as a description is stored. */
static bool within(const struct fixture *now, const struct fixture *then)
{
    json_auto_t *description = access_describe(then->access);
    AUTO_FREE char *stored = json_dumps(description, JSON_COMPACT);
    json_auto_t *loaded = json_loads(stored, 0, NULL);
    return access_within(now->access, loaded);
}

static void only_a_wider_rule_asks_again(void **state)
{
    (void)state;
    static const struct {
        const char *before, *after;
        enum { SAME, WIDER, APART } change;
    } rows[] = {
        {"tools: a", "tools: [a, b]", WIDER},
        {"tools: read_file", "tools: read_*", WIDER},
        {"tools: a", "tools: a, prompts: a", WIDER},
        {"tools: [a, b]", "tools: [b, a, a]", SAME},
        {"read: /a/b", "read: /a", WIDER},
        {"read: /a", "read: /ab", APART},
        {"read: /a", "write: /a", WIDER},
        {"write: /a", "write: [/a, /a/.git/hooks]", WIDER},
        {"hide: /a", "hide: /a/b", WIDER},
        {"hide: /a", "hide: []", WIDER},
        {"tools: a, where: {p: {under: /a}}", "tools: a", WIDER},
        {"tools: a, where: {p: {under: /a/b}}", "tools: a, where: {p: {under: /a}}", WIDER},
        {"tools: a, where: {p: {glob: /a/*.c}}", "tools: a, where: {p: {glob: /a/**}}", WIDER},
        {"tools: a, where: {p: {max: 9}}", "tools: a, where: {p: {max: 10}}", WIDER},
        {"tools: a, where: {p: {min: 10}}", "tools: a, where: {p: {min: 9}}", WIDER},
        {"tools: a, where: {p: {equals: x}}", "tools: a, where: {p: {one_of: [x, y]}}", WIDER},
        {"tools: a, where: {p: {equals: 1}}", "tools: a, where: {p: {equals: '1'}}", APART},
        {"tools: a, where: {p: {host: x.a.test}}", "tools: a, where: {p: {host: '*.a.test'}}",
         WIDER},
        {"tools: a, rate: 5/min", "tools: a, rate: 6/min", WIDER},
        {"tools: a, rate: 5/h", "tools: a, rate: 5/min", WIDER},
        {"tools: a, rate: 5/min", "tools: a", WIDER},
        {"tools: a, rate: 5/min", "tools: [a, b], rate: 5/min", WIDER},
        {"tools: a", "tools: a}, {server: s, tools: b, rate: 1/s", WIDER},
        {"tools: '*'}, {server: s, tools: b, rate: 1/s", "tools: '*'", WIDER},
        {"tools: [a, b], rate: 1/s", "tools: a, rate: 1/s}, {server: s, tools: b, rate: 1/s",
         WIDER},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        AUTO_FREE char *first = format_text("{server: s, %s}", rows[i].before);
        AUTO_FREE char *second = format_text("# moved\n {server: s, %s}", rows[i].after);
        struct fixture before = fixture_new(first, ""), after = fixture_new(second, "");
        if (within(&after, &before) != (rows[i].change == SAME) ||
            within(&before, &after) != (rows[i].change != APART))
            fail_msg("%s to %s", rows[i].before, rows[i].after);
        fixture_free(&before);
        fixture_free(&after);
    }
}

static void another_program_asks_again(void **state)
{
    (void)state;
    static const struct {
        const char *before, *after;
        bool within;
    } rows[] = {
        {"command: x, args: [a]", "command: x, args: [b]", false},
        {"command: x", "command: y", false},
        {"url: 'https://a.test'", "url: 'HTTPS://A.test:443/'", true},
        {"url: 'https://a.test'", "url: 'https://a.test?b'", false},
        {"url: 'https://a.test'", "url: 'https://a.test', private: true", false},
        {"command: x, env: {A: b}", "command: x, env: {A: c}", false},
        {"command: x, env: {A: b, C: d}", "env: {C: d, A: b}, command: x", true},
        {"command: x", "command: x, may_ask: [elicitation, sampling]", false},
        {"command: x, may_ask: []", "command: x", false},
        {"command: x, may_ask: [Roots, sampling]", "command: x, may_ask: roots", true},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct fixture before = fixture_with(rows[i].before, "{server: s}", ""),
                       after = fixture_with(rows[i].after, "{server: s}", "");
        assert_int_equal(within(&after, &before), rows[i].within);
        fixture_free(&before);
        fixture_free(&after);
    }
}

static void may_ask_is_part_of_the_profile(void **state)
{
    (void)state;
    struct fixture usual = fixture_new("{server: s}", ""),
                   other =
                       fixture_with("command: x, may_ask: [roots, sampling]", "{server: s}", "");
    assert_int_equal(usual.policy->servers[0].may_ask, MAY_ASK_ELICITATION);
    assert_int_equal(other.policy->servers[0].may_ask, MAY_ASK_ROOTS | MAY_ASK_SAMPLING);
    assert_memory_not_equal(&access_profile(usual.access)->digest,
                            &access_profile(other.access)->digest, sizeof(struct digest));
    fixture_free(&usual);
    fixture_free(&other);
}

static void a_description_holds_no_variable_value_and_no_control(void **state)
{
    (void)state;
    struct fixture fixture =
        fixture_with("command: x, env: {TOKEN: canary}", "{server: s, tools: \"a\\u202e\"}", "");
    json_auto_t *description = access_describe(fixture.access);
    AUTO_FREE char *all = json_dumps(description, 0);
    AUTO_FREE char *shown = json_dumps(json_object_get(description, "grants"), 0);
    assert_non_null(strstr(shown, "TOKEN"));
    assert_null(strstr(all, "canary"));
    assert_non_null(strstr(shown, "u{202e}"));
    json_object_del(description, "terms");
    assert_false(access_within(fixture.access, description));
    assert_false(access_within(fixture.access, NULL));
    fixture_free(&fixture);
}

static void a_description_holds_no_query_and_no_header_value(void **state)
{
    (void)state;
    struct fixture fixture =
        fixture_with("url: 'https://a.test/p?canary', headers: {Key: canary}", "{server: s}", "");
    json_auto_t *description = access_describe(fixture.access);
    AUTO_FREE char *all = json_dumps(description, 0);
    assert_true(strstr(all, "https://a.test/p") && strstr(all, "Key") && !strstr(all, "canary"));
    fixture_free(&fixture);
}

static const char *const names[] = {"a", "ab", "b", "ba"};
static const char *const calls[] = {"{}",
                                    "{\"p\":\"/x\"}",
                                    "{\"p\":\"/x/y/z\",\"n\":1}",
                                    "{\"p\":\"y/z\",\"n\":7}",
                                    "{\"p\":[\"/x/y\",\"/q\"],\"n\":4}",
                                    "{\"n\":\"1\"}"};

static void add_random_rule(struct buffer *rules, bool denies)
{
    static const char *const tools[] = {"a", "'a*'", "'*'", "'*a'", "[ab, b]"};
    static const char *const conditions[] = {"",
                                             "",
                                             "where: {p: {under: /x}},",
                                             "where: {p: {under: /x/y}},",
                                             "where: {n: {max: 5}},",
                                             "where: {n: {max: 2}, p: {glob: /x/**}},",
                                             "where: {'*': {under: /x}},",
                                             "where: {'*': {under: /x/y}},",
                                             "where: {n: {one_of: [1, 7]}},"};
    static const char *const rates[] = {"", "", "rate: 1/s", "rate: 2/s"};
    buffer_printf(rules, "{server: s, tools: %s, %s %s},", PICK(tools), PICK(conditions),
                  denies ? "" : PICK(rates));
}

static struct fixture random_fixture(void)
{
    AUTO_BUFFER struct buffer rules = {0}, deny = {0};
    for (size_t left = 1 + pick(2); left > 0; left--)
        add_random_rule(&rules, false);
    if (pick(2))
        add_random_rule(&deny, true);
    return fixture_new(buffer_text(&rules), buffer_text(&deny));
}

static uint32_t tightest(const struct verdict *verdict)
{
    uint32_t count = UINT32_MAX;
    for (size_t i = 0; i < verdict->rate_count; i++)
        count = verdict->rates[i]->count < count ? verdict->rates[i]->count : count;
    return count;
}

static void assert_no_wider(const struct fixture *now, const struct fixture *then)
{
    for (size_t i = 0; i < ARRAY_LEN(names) * ARRAY_LEN(calls); i++) {
        const char *name = names[i / ARRAY_LEN(calls)], *call = calls[i % ARRAY_LEN(calls)];
        struct verdict fresh = ask(now, SUBJECT_TOOL, name, call),
                       old = ask(then, SUBJECT_TOOL, name, call);
        if (fresh.ruling == RULING_ALLOWED)
            assert_true(old.ruling == RULING_ALLOWED && tightest(&fresh) <= tightest(&old));
    }
}

static void access_within_consent_allows_nothing_new(void **state)
{
    (void)state;
    struct fixture fixtures[100];
    size_t narrower = 0;
    for (size_t i = 0; i < ARRAY_LEN(fixtures); i++)
        fixtures[i] = random_fixture();
    for (size_t i = 0; i < ARRAY_LEN(fixtures); i++) {
        json_auto_t *consent = access_describe(fixtures[i].access);
        assert_true(access_within(fixtures[i].access, consent));
        for (size_t j = 0; j < ARRAY_LEN(fixtures); j++)
            if (i != j && access_within(fixtures[j].access, consent)) {
                assert_no_wider(&fixtures[j], &fixtures[i]);
                narrower++;
            }
    }
    assert_true(narrower > 100);
    for (size_t i = 0; i < ARRAY_LEN(fixtures); i++)
        fixture_free(&fixtures[i]);
}

static void lists_agree_with_calls_and_deny_wins(void **state)
{
    (void)state;
    for (int round = 0; round < 500; round++) {
        AUTO_BUFFER struct buffer rules = {0}, deny = {0};
        add_random_rule(&deny, true);
        add_random_rule(&rules, false);
        struct fixture open = fixture_new(buffer_text(&rules), "");
        struct fixture guarded = fixture_new(buffer_text(&rules), buffer_text(&deny));
        struct fixture denial_alone = fixture_new("{server: s, tools: '*'}", buffer_text(&deny));
        for (int i = 0; i < 10; i++) {
            const char *name = PICK(names), *call = PICK(calls);
            enum ruling ruling = ask(&guarded, SUBJECT_TOOL, name, call).ruling;
            assert_int_equal(ruling == RULING_HIDDEN,
                             ask(&guarded, SUBJECT_TOOL, name, NULL).ruling == RULING_HIDDEN);
            assert_int_equal(ruling == RULING_ALLOWED,
                             ask(&open, SUBJECT_TOOL, name, call).ruling == RULING_ALLOWED &&
                                 ask(&denial_alone, SUBJECT_TOOL, name, call).ruling ==
                                     RULING_ALLOWED);
        }
        assert_true(within(&guarded, &open));
        assert_false(within(&open, &guarded));
        fixture_free(&open);
        fixture_free(&guarded);
        fixture_free(&denial_alone);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_wider_rule_asks_again),
        cmocka_unit_test(another_program_asks_again),
        cmocka_unit_test(may_ask_is_part_of_the_profile),
        cmocka_unit_test(a_description_holds_no_variable_value_and_no_control),
        cmocka_unit_test(a_description_holds_no_query_and_no_header_value),
        cmocka_unit_test(access_within_consent_allows_nothing_new),
        cmocka_unit_test(lists_agree_with_calls_and_deny_wins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
