/* From text to a policy, or to errors with positions. */
#include "config_fixture.h"

#include "base/clock.h"

#include <netinet/in.h>

struct row {
    const char *text, *want;
};

static const char sample[] = "listen: '[::]:0'\n"
                             "tls: proxy\n"
                             "hosts: [MCP.a.test]\n"
                             "origins: ['HTTPS://a.test:443/']\n"
                             "audit: {results: 4K, sync: every_call}\n"
                             "servers:\n"
                             "  one: &base\n"
                             "    command: ~/x\n"
                             "    args: [-y, 80]\n"
                             "    limits: {call: 250ms}\n"
                             "  two: {<<: *base, command: y}\n"
                             "scopes:\n"
                             "  a:b:\n"
                             "    - {server: one, tools: [t*], rate: 3/15m, where: {p: {glob: "
                             "/a/**, regex: .+}, n: {min: 1}}}\n"
                             "clients:\n"
                             "  c: {Scopes: [a:b], consent: Granted}\n";

static void expect_problem(struct str text, const char *want)
{
    AUTO_BUFFER struct buffer problems = {0};
    struct policy *policy = config_compile(&test_origin, text, &problems);
    if (policy || !strstr(buffer_text(&problems), want))
        fail_msg("%.*s: wanted %s, got %s", STR_ARG(str_head(text, 200)), want,
                 buffer_text(&problems));
}

static void an_empty_policy_has_the_defaults_and_no_client(void **state)
{
    (void)state;
    static const char *const texts[] = {"", "# nothing\n", "---\n", "{}",
                                        "servers:\nscopes:\ndeny:\n"};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        struct policy *policy = compile_valid(texts[i]);
        const struct sockaddr_in *address = (const void *)&policy->listen.address;
        assert_int_equal(ntohl(address->sin_addr.s_addr), INADDR_LOOPBACK);
        assert_int_equal(ntohs(address->sin_port), 8640);
        assert_int_equal(policy->max_message, 64 * MIB);
        assert_int_equal(policy->audit.argument_bytes, 16 * KIB);
        assert_int_equal(policy->audit.result_bytes + policy->client_count + policy->server_count,
                         0);
        policy_release(&policy);
    }
}

static void check_sample(struct str text)
{
    AUTO_BUFFER struct buffer problems = {0};
    struct policy *policy = config_compile(&test_origin, text, &problems);
    assert_string_equal(buffer_text(&problems), "");
    assert_int_equal(policy->listen.address.ss_family, AF_INET6);
    assert_int_equal(policy->listen.tls, TLS_PROXY);
    assert_string_equal(policy->listen.hosts.items[0], "mcp.a.test");
    assert_string_equal(policy->listen.origins.items[0], "https://a.test");
    assert_int_equal(policy->audit.result_bytes, 4096);
    assert_true(policy->audit.sync_every_call);
    assert_string_equal(policy->servers[0].command, "/home/me/x");
    const struct policy_server *merged = policy_find_server(policy, STR("two"));
    assert_string_equal(merged->command, "y");
    assert_string_equal(merged->args.items[1], "80");
    assert_int_equal(merged->call_limit, 250 * MILLISECOND);
    assert_int_equal(merged->idle_limit, 10 * MINUTE);
    assert_true(policy_find_client(policy, STR("c"))->consent_granted);
    policy_release(&policy);
}

static void a_policy_reads_the_same_however_it_was_saved(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer windows = {0}, utf16 = {0};
    buffer_add(&windows, STR("\xEF\xBB\xBF"));
    buffer_add(&utf16, STR("\xFF\xFE"));
    for (const char *at = sample; *at; at++) {
        buffer_add(&windows, *at == '\n' ? STR("\r\n") : (struct str){at, 1});
        buffer_add(&utf16, (struct str){(char[]){*at, 0}, 2});
    }
    check_sample(str_from(sample));
    check_sample(buffer_str(&windows));
    check_sample(buffer_str(&utf16));
    expect_problem(STR("deny:\n# caf\xE9 x\n"), ":2:");
}

static void mistakes_are_named_with_their_position(void **state)
{
    (void)state;
    static const struct row rows[] = {
        {"sevrers: {}", "1:1: unknown key \"sevrers\" in the policy; did you mean \"servers\"?"},
        {"servers:\n  a: {comand: x}",
         "2:7: unknown key \"comand\" in a server; did you mean \"command\"?"},
        {"servers: {a: {url: 'https://localhost/'}}", "private: true"},
        {"servers: {a: {url: 'https://[::ffff:a00:1]/'}}", "private: true"},
        {"servers: {a: {url: 'https://0x7f.1/'}}", "no valid host"},
        {"servers: {a: {url: 'http://a.test/'}}", "plain http"},
        {"servers: {a: {url: 'http://8.8.8.8/', private: true}}", "needs https"},
        {"servers: {a: {url: 'https://u:p@a.test/'}}", "user or password"},
        {"servers: {a: {url: 'file:///a'}}", "has to start with"},
        {"servers: {a: {url: 'https://a.test', headers: {MCP-Name: x}}}", "gateway's to set"},
        {"servers: {a: {url: 'https://a.test', headers: {A: \"x\\ny\"}}}", "control character"},
        {"servers: {a: {url: 'https://a.test', headers: {A: x, a: y}}}", "repeated header"},
        {"servers: {a: {url: 'https://a.test', env: {}}}", "for a sandbox"},
        {"servers: {a: {url: 'https://a.test'}}\nscopes: {s: [{server: a, read: /x}]}",
         "for a sandbox"},
        {"servers: {a: {command: x, private: true}}", "for a server with"},
        {"servers: {a: {}}", "1:14: a server needs \"command\""},
        {"deny: []\ndeny: []", "2:1: repeated key \"deny\""},
        {"deny: []\nDeny: []", "2:1: repeated key \"deny\""},
        {"- a", "1:1: the policy has to be a mapping"},
        {"deny: []\n---\ndeny: []", "2:1: a second YAML document"},
        {"deny: [*]", "in quotes"},
        {"deny: &a [*a]", "1:11: no anchor"},
        {"deny: !x []", "tags are not supported"},
        {"listen: \"a\\0\"", "NUL"},
        {"\"\\e[2J\": 1", "\\x1b[2J"},
        {"hosts: [a,\u00a0b]", "no-break space"},
        {"deny:\u00a0[]\nhosts: []", "no-break space"},
        {"deny:\n\t- a", "not tabs"},
        {"<<: 1", "takes a mapping"},
        {"identity: {}", "1:1: this version does not support \"identity\" yet"},
        {"engine: microvm", "does not support \"engine: microvm\" yet"},
        {"engine: docker", "has to be namespace"},
        {"listen: 0.0.0.0:1", "1:9: beyond loopback"},
        {"listen: '[::]:1'", "beyond loopback"},
        {"listen: 127.0.0.1:65536", "an IP address and a port"},
        {"tls: {key: k}", "needs \"certificate\""},
        {"tls:", "has to be proxy"},
        {"hosts: [a.test:1]", "no scheme, port"},
        {"origins: ['*']", "an origin is"},
        {"max_message: 2G", "from 1K to 1024M"},
        {"audit: {results: 2M}", "to 1M"},
        {"servers: {a__b: {command: x}}", "cannot hold \"__\""},
        {"servers: {a_: {command: x}}", "or end in"},
        {"servers: {a.b: {command: x}}", "at most 32 letters"},
        {"servers: {a: {command: x}, A: {command: x}}", "differ only in letter case"},
        {"servers: {a: {command: npx -y b}}", "go in \"args\""},
        {"servers: {a: {command: x, network: []}}", "does not support \"network\" yet"},
        {"servers: {a: {command: x, warm: 65}}", "a whole number from 0 to 64"},
        {"servers: {a: {command: x, engine: host, hide: [/a]}}", "\"hide\" needs a sandbox"},
        {"servers: {a: {url: \"https://a.test\", limits: {cpu: 1}}}", "\"cpu\" needs a sandbox"},
        {"engine: host", "namespace or gvisor"},
        {"engines: {gvisor: {digest: abc}}", "64 hexadecimal digits"},
        {"servers: {a: {command: x, env: {A: {secret: b}}}}", "does not support \"secret\" yet"},
        {"servers: {a: {command: x, env: {A=B: c}}}", "a variable's name"},
        {"servers: {a: {command: x, limits: {cpu: 1e3}}}", "a number of cores"},
        {"servers: {a: {command: x, limits: {call: 5}}}", "as in 30s"},
        {"servers: {a: {command: x, limits: {call: 99999999999d}}}", "as in 30s"},
        {"servers: {a: {command: x, hide: ~}}", "write \"~\" in quotes"},
        {"servers: {a: {command: x, hide: '/a/*.pem'}}", "not patterns"},
        {"clients: {a: {scopes: [b]}}", "1:24: unknown scope \"b\""},
        {"clients: {a: {consent: yes}}", "ask or granted"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        expect_problem(str_from(rows[i].text), rows[i].want);
    expect_problem(STR("clients: 1\nengine: []"),
                   "policy.yaml:1:10: clients has to be a mapping of keys to "
                   "values\n/etc/postern/policy.yaml:2:9: ");
}

static void a_denial_that_would_miss_its_aim_is_an_error(void **state)
{
    (void)state;
    static const struct row rows[] = {
        {"server: filse, tools: a", "did you mean \"files\"?"},
        {"tools: a", "needs \"server\""},
        {"server: files, tools: []", "a denying rule needs"},
        {"server: files, tools: files__a", "did you mean \"a\"?"},
        {"server: files, tools: 'a?'", "the only wildcard"},
        {"server: files, resources: 'x:/a/../b'", "segments"},
        {"server: files, resources: a, where: {a: {min: 1}}", "a rule of their own"},
        {"server: files, tools: a, rate: 1/s", "unknown key \"rate\""},
        {"server: files, tools: a, where: {}", "takes conditions"},
        {"server: files, tools: a, where: {a: b}", "needs a condition"},
        {"server: files, tools: a, where: {a.*: {min: 1}}", "joined by dots"},
        {"server: files, tools: a, where: {'*': {min: 1}}", "no value can be"},
        {"server: files, tools: a, where: {a: {one_of: []}}", "needs a value"},
        {"server: files, tools: a, where: {a: {one_of: [a, 1]}}", "of one type"},
        {"server: files, tools: a, where: {a: {max: ten}}", "a decimal number"},
        {"server: files, tools: a, where: {a: {regex: '('}}", "invalid regex"},
        {"server: files, tools: a, where: {a: {glob: '*.{a,b}'}}", "the only wildcards"},
        {"server: files, tools: a, where: {a: {host: 'https://a.test'}}", "no scheme"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        AUTO_FREE char *text =
            format_text("servers: {files: {command: x}}\ndeny: [{%s}]", rows[i].text);
        expect_problem(str_from(text), rows[i].want);
    }
}

static void alias_bombs_and_deep_nesting_are_refused(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer lists = {0}, merges = {0}, deep = {0};
    buffer_add(&lists, STR("a0: &a0 [x]\n"));
    buffer_add(&merges, STR("a0: &a0 {x: y}\n"));
    for (int i = 0; i < 80; i++) {
        buffer_printf(&lists, "a%d: &a%d [*a%d, *a%d]\n", i + 1, i + 1, i, i);
        buffer_printf(&merges, "a%d: &a%d {<<: [*a%d, *a%d]}\n", i + 1, i + 1, i, i);
    }
    for (int i = 0; i < 100000; i++)
        buffer_add_byte(&deep, '[');
    expect_problem(buffer_str(&lists), "too large");
    expect_problem(buffer_str(&merges), "too large");
    expect_problem(buffer_str(&deep), "nested more than 32 deep");
}

static void a_mutated_policy_compiles_or_says_why_not(void **state)
{
    (void)state;
    static const char bytes[] = "[]{}:,-*&!|>'\"#~ \n\t\0\xFF"
                                "a0/.";
    size_t compiled = 0;
    for (int round = 0; round < 4000; round++) {
        char text[sizeof sample];
        memcpy(text, sample, sizeof sample);
        for (size_t left = 1 + pick(3); left > 0; left--)
            text[pick(sizeof text)] = PICK(bytes);
        AUTO_BUFFER struct buffer problems = {0};
        struct policy *policy =
            config_compile(&test_origin, (struct str){text, sizeof text - 1}, &problems);
        assert_int_equal(policy == NULL, problems.len > 0);
        if (policy && policy->client_count > 0 && policy->server_count > 0) {
            struct access *access = access_new(policy, policy->clients, policy->servers);
            json_auto_t *description = access ? access_describe(access) : NULL;
            assert_true(!access || access_within(access, description));
            access_free(&access);
            compiled++;
        }
        policy_release(&policy);
    }
    assert_true(compiled > 20);
}

static void ten_thousand_rules_each_keep_their_meaning(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer rules = {0};
    for (int i = 0; i < 10000; i++)
        buffer_printf(&rules, "{server: s, tools: [t%d_*], where: {n: {equals: %d}}},\n ", i, i);
    struct fixture fixture = fixture_new(buffer_text(&rules), "");
    assert_string_equal(ask(&fixture, SUBJECT_TOOL, "t9999_x", "{\"n\":9999}").rule,
                        "held (line 10001)");
    assert_int_equal(ask(&fixture, SUBJECT_TOOL, "t999_x", "{\"n\":9999}").ruling, RULING_REFUSED);
    fixture_free(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_policy_has_the_defaults_and_no_client),
        cmocka_unit_test(a_policy_reads_the_same_however_it_was_saved),
        cmocka_unit_test(mistakes_are_named_with_their_position),
        cmocka_unit_test(a_denial_that_would_miss_its_aim_is_an_error),
        cmocka_unit_test(alias_bombs_and_deep_nesting_are_refused),
        cmocka_unit_test(a_mutated_policy_compiles_or_says_why_not),
        cmocka_unit_test(ten_thousand_rules_each_keep_their_meaning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
