/* Policies from text, for the tests of config/ and of the decisions that it compiles. */
#ifndef TESTS_CONFIG_FIXTURE_H
#define TESTS_CONFIG_FIXTURE_H

#include "test.h"

#include "base/memory.h"
#include "config/config.h"
#include "policy/decide.h"

static const struct config_origin test_origin = {"/etc/postern/policy.yaml", "/var/lib/postern",
                                                 "/home/me"};

struct fixture {
    struct policy *policy;
    struct access *access;
};

static inline struct policy *compile_valid(const char *text)
{
    AUTO_BUFFER struct buffer problems = {0};
    struct policy *policy = config_compile(&test_origin, str_from(text), &problems);
    if (!policy)
        fail_msg("%s\n%s", text, buffer_text(&problems));
    return policy;
}

/* The access of a client that holds `rules`, on the server "s". Each is the inside of YAML
 * brackets; `server` gives the server's keys. */
static inline struct fixture fixture_with(const char *server, const char *rules, const char *deny)
{
    AUTO_FREE char *text = format_text("servers: {s: {%s}, other: {command: x}}\n"
                                       "scopes: {held: [%s], spare: [{server: s, tools: spare}]}\n"
                                       "deny: [%s]\n"
                                       "clients: {c: {scopes: [held]}}\n",
                                       server, rules, deny);
    struct policy *policy = compile_valid(text);
    return (struct fixture){policy, access_new(policy, policy_find_client(policy, STR("c")),
                                               policy_find_server(policy, STR("s")))};
}

static inline struct fixture fixture_new(const char *rules, const char *deny)
{
    return fixture_with("command: x", rules, deny);
}

static inline void fixture_free(struct fixture *fixture)
{
    access_free(&fixture->access);
    policy_release(&fixture->policy);
}

/* With no arguments, asks about a listing. */
static inline struct verdict ask(const struct fixture *fixture, enum subject subject,
                                 const char *name, const char *arguments)
{
    struct verdict verdict;
    struct question question = {subject, str_from(name), !arguments, str_from(arguments)};
    policy_decide(fixture->access, &question, &verdict);
    return verdict;
}

#endif
