/* What compiled rules decide. */
#include "config_fixture.h"

/* How a condition treats arguments: a DOUBTFUL one fails it when allowing and meets it when
 * denying. */
enum outcome { MEETS, MISSES, DOUBTFUL, AMBIGUOUS };

struct row {
    const char *where, *arguments;
    enum outcome want;
};

static void check(const char *where, const char *arguments, enum outcome want)
{
    static const enum ruling rulings[][2] = {
        [MEETS] = {RULING_ALLOWED, RULING_REFUSED},
        [MISSES] = {RULING_REFUSED, RULING_ALLOWED},
        [DOUBTFUL] = {RULING_REFUSED, RULING_REFUSED},
        [AMBIGUOUS] = {RULING_AMBIGUOUS, RULING_AMBIGUOUS},
    };
    AUTO_FREE char *rule = format_text("{server: s, tools: t, where: {%s}}", where);
    for (int denies = 0; denies < 2; denies++) {
        struct fixture fixture =
            denies ? fixture_new("{server: s, tools: t}", rule) : fixture_new(rule, "");
        enum ruling got = ask(&fixture, SUBJECT_TOOL, "t", arguments).ruling;
        assert_int_equal(ask(&fixture, SUBJECT_TOOL, "t", NULL).ruling, RULING_ALLOWED);
        fixture_free(&fixture);
        if (got != rulings[want][denies])
            fail_msg("%s %s on %s: ruling %d", denies ? "denying" : "allowing", where, arguments,
                     got);
    }
}

static const struct row values[] = {
    {"equals: main", "\"main\"", MEETS},
    {"equals: main", "\"m\\u0061in\"", MEETS},
    {"equals: main", "\"Main\"", MISSES},
    {"equals: main", "\"main\\u0000\"", DOUBTFUL},
    {"equals: main", "\"\\ud800\"", DOUBTFUL},
    {"equals: main", "null", DOUBTFUL},
    {"equals: main", "{}", DOUBTFUL},
    {"equals: main", "[\"main\", [\"main\"]]", MEETS},
    {"equals: main", "[\"main\", \"dev\"]", DOUBTFUL},
    {"equals: main", "[]", MISSES},
    {"equals: True", "true", MEETS},
    {"equals: true", "false", MISSES},
    {"equals: true", "\"true\"", DOUBTFUL},
    {"equals: null", "null", MEETS},
    {"equals: '5'", "5", DOUBTFUL},
    {"equals: 100", "1.0e2", MEETS},
    {"equals: 0", "-0.0", MEETS},
    {"equals: 9007199254740992", "9007199254740993", DOUBTFUL},
    {"one_of: [a, b]", "\"b\"", MEETS},
    {"one_of: [a, b]", "\"ab\"", MISSES},
    {"max: 10", "10", MEETS},
    {"max: 10", "11", MISSES},
    {"max: 10", "10.00000000000000000001", DOUBTFUL},
    {"max: 10", "1e99999999999999999999", DOUBTFUL},
    {"max: 10", "\"5\"", DOUBTFUL},
    {"min: 100", "99.99999999999999999999", DOUBTFUL},
    {"min: 0", "-1e-999", DOUBTFUL},
    {"min: 1, max: 9", "[0, 10]", MISSES},
    {"max_length: 2", "\"éé\"", MEETS},
    {"max_length: 2", "\"abc\"", MISSES},
    {"regex: 'a|b'", "\"b\"", MEETS},
    {"regex: 'a|b'", "\"ab\"", MISSES},
    {"regex: 'a$'", "\"a\\n\"", MISSES},
    {"regex: 'ls .*'", "\"ls a\\nrm b\"", DOUBTFUL},
    {"regex: '(a+)+[bc]'", "\"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\"", DOUBTFUL},
    {"under: /srv/a", "\"/srv/a\"", MEETS},
    {"under: /srv/a/", "\"//srv/./b/../a/x\"", MEETS},
    {"under: /srv/a", "\"/srv/ab\"", MISSES},
    {"under: /srv/a", "\"/srv/a/../b\"", MISSES},
    {"under: /srv/a", "\"srv/a/x\"", DOUBTFUL},
    {"under: /srv/a", "\"x\"", DOUBTFUL},
    {"under: /", "\"\"", DOUBTFUL},
    {"under: ~/.ssh", "\"/home/me/.ssh/id\"", MEETS},
    {"under: ~/.ssh", "\"~/.ssh/id\"", DOUBTFUL},
    {"under: [/x, data]", "\"/etc/postern/data/f\"", MEETS},
    {"glob: '**/*.pem'", "\"a.pem\"", MEETS},
    {"glob: '**/*.pem'", "\"/x/.a.pem/.\"", MEETS},
    {"glob: '**/*.pem'", "\"notes.txt\"", MISSES},
    {"glob: '**/*.pem'", "\"../a.pem\"", DOUBTFUL},
    {"glob: '**/*.pem'", "\"/a.pem\\u0000.txt\"", DOUBTFUL},
    {"glob: '**/*.pem'", "\"/a.pem \"", DOUBTFUL},
    {"under: /a", "[\"\\/a/x\", \"\\/b/x\"]", DOUBTFUL},
    {"glob: '/srv/*'", "\"/srv/a/b\"", MISSES},
    {"glob: '/srv/**'", "\"/srv/../etc/x\"", MISSES},
    {"glob: '/srv/**'", "\"/srv\"", DOUBTFUL},
    {"glob: '/srv/*.key'", "\"a.key\"", DOUBTFUL},
    {"glob: '~/*.key'", "\"~/a.key\"", DOUBTFUL},
    {"glob: 'release/*'", "\"main\"", MISSES},
    {"glob: 'secret/*'", "\"../p/secret/a\"", DOUBTFUL},
    {"glob: 'https://a.test/**'", "\"https://a.test/x\"", MEETS},
    {"glob: 'https://a.test/**'", "\"https://b.test/../a.test/x\"", DOUBTFUL},
    {"glob: 'https://a.test/**'", "\"https://a.test/../x\"", DOUBTFUL},
    {"host: a.test", "\"HTTPS://A.Test.:8443/x?y#z\"", MEETS},
    {"host: a.test", "\"a.test\"", MEETS},
    {"host: a.test", "\"https://a.test.b.test/\"", MISSES},
    {"host: a.test", "\"https://b.test#@a.test\"", MISSES},
    {"host: a.test", "\"https://a.test@b.test/\"", DOUBTFUL},
    {"host: a.test", "\"https://a.test:80@b.test/\"", DOUBTFUL},
    {"host: a.test", "\"https://a.test\\\\@b.test/\"", DOUBTFUL},
    {"host: a.test", "\"https://a.te\\tst/\"", DOUBTFUL},
    {"host: a.test", "\"https://%61.test/\"", DOUBTFUL},
    {"host: a.test", "\"https://ａ.test/\"", DOUBTFUL},
    {"host: a.test", "\"https:a.test\"", DOUBTFUL},
    {"host: a.test", "\"https:///a.test\"", DOUBTFUL},
    {"host: a.test", "\"//a.test\"", DOUBTFUL},
    {"host: a.test", "\"file://a.test/etc/passwd\"", DOUBTFUL},
    {"host: '*.a.test'", "\"https://x.y.a.test\"", MEETS},
    {"host: '*.a.test'", "\"https://a.test\"", MISSES},
    {"host: 192.0.2.1", "\"http://[::ffff:c000:201]/\"", MEETS},
    {"host: 192.0.2.1", "\"http://3221225985/\"", DOUBTFUL},
    {"host: 192.0.2.1", "\"http://192.0.2.01/\"", DOUBTFUL},
    {"host: 192.0.2.1", "\"http://192.0.2.0x1/\"", DOUBTFUL},
};

static void values_are_judged_with_doubt_against_the_caller(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(values); i++) {
        AUTO_FREE char *where = format_text("v: {%s}", values[i].where);
        AUTO_FREE char *arguments = format_text("{\"v\": %s}", values[i].arguments);
        check(where, arguments, values[i].want);
    }
}

static void names_reach_their_arguments(void **state)
{
    (void)state;
    static const struct row rows[] = {
        {"a: {equals: 1}", "{}", MISSES},
        {"a: {equals: 1}", "{\"\\u0061\": 1}", MEETS},
        {"a: {equals: 1}, b: {equals: 2}", "{\"a\": 1, \"b\": 3}", MISSES},
        {"a.b: {equals: 1}", "{\"a\": {\"b\": 1}}", MEETS},
        {"a.b: {equals: 1}", "{\"a\": {}}", MISSES},
        {"a.b: {equals: 1}", "{\"a\": \"{}\"}", DOUBTFUL},
        {"a.b: {equals: 1}", "{\"a\": [{\"b\": 1}, {\"b\": 2}]}", DOUBTFUL},
        {"a: {equals: 1}", "{\"a\": 1, \"A\": 2}", AMBIGUOUS},
        {"a: {equals: 1}", "{\"a\\u0000\": 2}", AMBIGUOUS},
        {"task: {equals: 1}", "{\"taſK\": 2}", AMBIGUOUS},
        {"a.b: {equals: 1}", "{\"a\": {\"b\": 1, \"B\": 2}}", AMBIGUOUS},
        {"a.b: {equals: 1}", "{\"a\": {\"b\": 1}, \"A\": {}}", AMBIGUOUS},
        {"a.b: {equals: 1}", "{\"a\": {\"b\": 1}, \"a.b\": 2}", AMBIGUOUS},
        {"'*': {glob: '**/*.pem'}", "{\"a\" : [{\"b\": [\"x.pem\" ]}], \"n\": 1}", MEETS},
        {"'*': {glob: '**/*.pem'}", "{\"a\": \"\\\"\", \"b\": [[\"x.pem\"]]}", DOUBTFUL},
        {"'*': {glob: '**/*.pem'}", "{\"a\": \"plain words\"}", MISSES},
        {"'*': {under: /srv/secret}", "{\"a\": \"plain words\"}", MISSES},
        {"'*': {under: /srv/secret}", "{\"a\": \"../secret/x\"}", DOUBTFUL},
        {"'*': {under: ~/.ssh}", "{\"a\": \"~/.ssh/id\"}", DOUBTFUL},
        {"'*': {glob: '/srv/secret/*'}", "{\"a\": \"plain words\"}", MISSES},
        {"'*': {host: a.test}", "{\"a\": \"Note: plain words\"}", MISSES},
        {"'*': {host: a.test}", "{\"a\": \" ht\\ntps://x@a.test\"}", DOUBTFUL},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        check(rows[i].where, rows[i].arguments, rows[i].want);
}

static void no_spelling_of_a_uri_slips_past(void **state)
{
    (void)state;
    static const struct {
        const char *uri;
        bool allowed;
    } rows[] = {
        {"file:///docs/a.txt", true},
        {"file:///docs/a..b/.c", true},
        {"file:///other", false},
        {"file:///docs/../other", false},
        {"file:///docs/%2e%2E/other", false},
        {"file:///docs/..%2fother", false},
        {"file:///docs/%252e%252e/other", false},
        {"file:///docs/..\\other", false},
        {"file:///docs/.\n./other", false},
        {"file:///docs/..?x", false},
        {"file:///docs/a%00", false},
        {"file:///docs/secret/a", false},
        {"file:///docs/./secret/a", false},
        {"file:///docs//secret/a", false},
        {"file:///docs/%73ecret/a", false},
        {"file:///docs/key.pem?x", false},
        {"file:///docs/key.pem/", false},
        {"file://host/docs/a", true},
        {"file://host/docs/secret/a", false},
    };
    struct fixture fixture =
        fixture_new("{server: s, resources: ['file:///docs/*', 'file://host/*']}",
                    "{server: '*', resources: ['file:///docs/secret/*', '*.pem']}");
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        if (ask(&fixture, SUBJECT_RESOURCE, rows[i].uri, "{}").ruling !=
            (rows[i].allowed ? RULING_ALLOWED : RULING_HIDDEN))
            fail_msg("%s", rows[i].uri);
    fixture_free(&fixture);
}

static void only_held_rules_for_the_server_and_subject_allow(void **state)
{
    (void)state;
    struct fixture fixture =
        fixture_new("{server: s, tools: [read_*], prompts: []}, {server: other, tools: ['*']}",
                    "{server: s, tools: read_key}, {server: other, tools: ['*']}");
    assert_string_equal(ask(&fixture, SUBJECT_TOOL, "read_file", "{}").rule, "held (line 2)");
    assert_string_equal(ask(&fixture, SUBJECT_TOOL, "read_key", "{}").rule, "deny (line 3)");
    assert_int_equal(ask(&fixture, SUBJECT_TOOL, "read_key", NULL).ruling, RULING_HIDDEN);
    assert_int_equal(ask(&fixture, SUBJECT_TOOL, "spare", "{}").ruling, RULING_HIDDEN);
    assert_int_equal(ask(&fixture, SUBJECT_PROMPT, "read_file", "{}").ruling, RULING_HIDDEN);
    struct verdict verdict;
    policy_decide(fixture.access, &(struct question){.name = STR("read_key\0")}, &verdict);
    assert_int_equal(verdict.ruling, RULING_HIDDEN);
    fixture_free(&fixture);

    fixture = fixture_new("{server: other, tools: ['*']}", "");
    assert_null(fixture.access);
    assert_int_equal(ask(&fixture, SUBJECT_TOOL, "t", "{}").ruling, RULING_HIDDEN);
    fixture_free(&fixture);
}

static void a_refusal_says_why_and_what_would_help(void **state)
{
    (void)state;
    struct fixture fixture = fixture_new("{server: s, tools: t, where: {n: {min: 1, max: 5}}}", "");
    assert_string_equal(ask(&fixture, SUBJECT_TOOL, "t", "{\"n\": 77}").reason,
                        "the policy allows this only where \"n\" is at most 5");
    AUTO_BUFFER struct buffer advice = {0};
    policy_advise(fixture.access, "c", "s", &(struct question){.name = STR("x\"\033")}, &advice);
    assert_string_equal(buffer_text(&advice),
                        "add to a scope of the client c: {server: s, tools: [\"x\\\"\\u001b\"]}");
    fixture_free(&fixture);
}

static void every_matching_rate_applies_once_and_outlasts_edits(void **state)
{
    (void)state;
    struct fixture before =
        fixture_new("{server: s, tools: [t, t*], rate: 2/min}, {server: s, tools: '*'}, {server: "
                    "s, tools: '*', rate: 9/h}, {server: s, tools: u, rate: 1/s}",
                    "");
    struct fixture after = fixture_new("\n {server: s, rate: 2/min, tools: [t*, t]}", "");
    struct verdict both = ask(&before, SUBJECT_TOOL, "t", "{}"),
                   one = ask(&after, SUBJECT_TOOL, "t", "{}");
    assert_int_equal(both.rate_count, 2);
    assert_int_equal(one.rate_count, 1);
    assert_int_equal(digest_equal(&one.rates[0]->key, &both.rates[0]->key) +
                         digest_equal(&one.rates[0]->key, &both.rates[1]->key),
                     1);
    fixture_free(&before);
    fixture_free(&after);
}

static void too_many_rates_refuse_rather_than_drop_one(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer rules = {0};
    for (int i = 0; i <= MAX_RATES; i++)
        buffer_printf(&rules, "{server: s, tools: t, rate: %d/s},", i + 1);
    struct fixture fixture = fixture_new(buffer_text(&rules), "");
    assert_int_equal(ask(&fixture, SUBJECT_TOOL, "t", "{}").ruling, RULING_REFUSED);
    fixture_free(&fixture);
}

static void a_profile_holds_only_the_grants_of_held_scopes(void **state)
{
    (void)state;
    struct fixture fixture =
        fixture_with("command: bin/x, read: [/b, /a, /w/x]",
                     "{server: s, write: /w, hide: ~/h}, {server: other, write: /o}", "");
    const struct profile *full = access_profile(fixture.access),
                         *bare = access_bare_profile(fixture.access);
    assert_string_equal(full->command, "/etc/postern/bin/x");
    assert_int_equal(full->read.count, 2);
    assert_string_equal(full->read.items[0], "/a");
    assert_int_equal(full->write.count, 1);
    assert_string_equal(full->write.items[0], "/w");
    assert_int_equal(bare->write.count, 0);
    assert_string_equal(bare->hide.items[0], "/home/me/h");
    assert_false(digest_equal(&full->digest, &bare->digest));
    fixture_free(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_judged_with_doubt_against_the_caller),
        cmocka_unit_test(names_reach_their_arguments),
        cmocka_unit_test(no_spelling_of_a_uri_slips_past),
        cmocka_unit_test(only_held_rules_for_the_server_and_subject_allow),
        cmocka_unit_test(a_refusal_says_why_and_what_would_help),
        cmocka_unit_test(every_matching_rate_applies_once_and_outlasts_edits),
        cmocka_unit_test(too_many_rates_refuse_rather_than_drop_one),
        cmocka_unit_test(a_profile_holds_only_the_grants_of_held_scopes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
