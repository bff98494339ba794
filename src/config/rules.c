/* `scopes`, `deny` and `clients`. */
#include "base/memory.h"
#include "config/keys.h"
#include "config/units.h"
#include "policy/glob.h"
#include "policy/rule.h"
#include "policy/url.h"

enum { MAX_NAME = 64, MAX_RATE_COUNT = 1000000 };

static void read_rule_server(struct reader *reader, const struct key *key, const struct node *node,
                             void *field)
{
    if (reader->rule->denies && node->kind == NODE_SCALAR && strcmp(node->text, "*") == 0)
        return;
    reader->server = read_reference(reader, key, node, "server", &reader->policy->servers_by_name);
    *(const struct policy_server **)field = reader->server;
}

/* A denying rule that could never match would fail open, so such a pattern is an error. */
static const char *read_pattern(struct reader *reader, const struct key *key,
                                const struct node *node)
{
    struct str text = str_from(read_text(reader, key, node)), server, name;
    if (!text.data)
        return NULL;
    AUTO_BUFFER struct buffer flat = {0};
    bool is_uri = strcmp(key->name, "resources") == 0;
    if (text.len == 0 || text.len > MAX_PATTERN)
        complain(reader, node, "a pattern has from 1 to %d bytes", MAX_PATTERN);
    else if (is_uri && !uri_flatten(text, &flat))
        complain(reader, node,
                 "no resource can have \".\" or \"..\" segments, or control characters");
    else if (!is_uri && strpbrk(text.data, "?[{|,"))
        complain(reader, node, "* is the only wildcard; list other names one by one, as in [a, b]");
    else if (!is_uri && reader->server && str_split(text, STR("__"), &server, &name) &&
             str_is(server, reader->server->name))
        complain(reader, node, "rules use the server's own names; did you mean \"%s\"?", name.data);
    else
        return policy_copy(reader->policy, text);
    return NULL;
}

static void read_patterns(struct reader *reader, const struct key *key, const struct node *node,
                          void *field)
{
    struct text_list *patterns = field;
    *patterns = read_list(reader, key, node, read_pattern);
    text_list_sort(patterns);
}

static void read_rate(struct reader *reader, const struct key *key, const struct node *node,
                      void *field)
{
    struct rate *rate = field;
    const char *text = read_text(reader, key, node);
    uint64_t count;
    if (!text)
        return;
    if (!units_parse_rate(str_from(text), &count, &rate->period) || count == 0 ||
        count > MAX_RATE_COUNT) {
        complain(reader, node,
                 "\"rate\" is 1 to %d calls per s, min, h, d or duration, as in 10/min",
                 MAX_RATE_COUNT);
        return;
    }
    rate->count = (uint32_t)count;
    rate->text = policy_copy(reader->policy, str_from(text));
}

/* By what the rule says rather than where it stands, so that an edit elsewhere resets no count. */
static void identify_rate(struct rule *rule, const char *scope)
{
    AUTO_BUFFER struct buffer identity = {0};
    buffer_printf(&identity, "%s %s ", scope, rule->server->name);
    rule_describe_rate(rule, &identity);
    rule->rate.key = digest_of(buffer_str(&identity));
    rule->rate.rule = rule->label;
}

static void check_rule(struct reader *reader, const struct rule *rule, const struct node *node)
{
    size_t names = 0;
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++)
        names += rule->patterns[subject].count;
    if (rule->denies && names == 0)
        complain(reader, node,
                 "a denying rule needs \"tools\", \"prompts\" or \"resources\"; [\"*\"] is all");
    if (rule->condition_count > 0 && rule->patterns[SUBJECT_RESOURCE].count > 0)
        complain(reader, node,
                 "resources have no arguments for \"where\"; give them a rule of their own");
}

static struct rule *read_rule(struct reader *reader, const struct key *key, const struct node *node,
                              const char *scope)
{
    struct rule *rule = policy_allocate(reader->policy, 1, sizeof *rule);
    rule->denies = key->type == &type_deny;
    rule->order = reader->rule_count++;
    rule->label = policy_own(reader->policy,
                             format_text("%.*s (line %u)", MAX_NAME, scope, node->at.line), free);
    reader->rule = rule;
    reader->server = NULL;
    size_t problems_before = reader->problems.found.count;
    read_keys(reader, rule->denies ? "a denying rule" : "a rule", key->keys, node, rule);
    if (reader->problems.found.count == problems_before)
        check_rule(reader, rule, node);
    if (rule->rate.count > 0 && rule->server)
        identify_rate(rule, scope);
    return rule;
}

static struct rule_list read_rules(struct reader *reader, const struct key *key,
                                   const struct node *node, const char *scope)
{
    size_t count = node_is_null(node) ? 0 : item_count(node);
    struct rule_list rules = {policy_allocate(reader->policy, count, sizeof(void *)), 0};
    for (; rules.count < count && !problems_full(&reader->problems); rules.count++)
        rules.items[rules.count] = read_rule(reader, key, item_at(node, rules.count), scope);
    return rules;
}

static void read_scopes(struct reader *reader, const struct key *key, const struct node *node,
                        void *field)
{
    struct policy *policy = field;
    if (!expect_map(reader, key->name, node))
        return;
    for (size_t i = 0; i < node->count; i++) {
        struct policy_scope *scope = policy_allocate(policy, 1, sizeof *scope);
        scope->name = read_name(reader, node_key(node, i), "scope", "-_.:/", MAX_NAME,
                                &policy->scopes_by_name, scope);
        scope->rules = read_rules(reader, key, node_value(node, i), scope->name);
    }
}

static void read_deny(struct reader *reader, const struct key *key, const struct node *node,
                      void *field)
{
    *(struct rule_list *)field = read_rules(reader, key, node, key->name);
}

static void read_held_scopes(struct reader *reader, const struct key *key, const struct node *node,
                             void *field)
{
    struct policy_client *client = field;
    struct map held = {0};
    client->scopes = policy_allocate(reader->policy, item_count(node), sizeof(void *));
    for (size_t i = 0; i < item_count(node); i++) {
        struct policy_scope *scope =
            read_reference(reader, key, item_at(node, i), "scope", &reader->policy->scopes_by_name);
        if (scope && !map_put(&held, str_from(scope->name), scope))
            client->scopes[client->scope_count++] = scope;
    }
    map_clear(&held, NULL);
}

static void read_clients(struct reader *reader, const struct key *key, const struct node *node,
                         void *field)
{
    struct policy *policy = field;
    if (!expect_map(reader, key->name, node))
        return;
    policy->clients = policy_allocate(policy, node->count, sizeof *policy->clients);
    policy->client_count = node->count;
    for (size_t i = 0; i < node->count; i++) {
        struct policy_client *client = &policy->clients[i];
        client->name = read_name(reader, node_key(node, i), "client", "-_.", MAX_NAME,
                                 &policy->clients_by_name, client);
        read_keys(reader, "a client", key->keys, node_value(node, i), client);
    }
}

const struct type type_scopes = {"object", read_scopes};
const struct type type_deny = {"array", read_deny};
const struct type type_clients = {"object", read_clients};
static const struct type type_rule_server = {"string", read_rule_server};
static const struct type type_patterns = {"array", read_patterns};
static const struct type type_rate = {"string", read_rate};
static const struct type type_held_scopes = {"array", read_held_scopes};

#define FIELD(member) offsetof(struct rule, member)

const struct key allow_keys[] = {
    {"server", &type_rule_server, FIELD(server), "The server that it is about.", .required = true},
    {"tools", &type_patterns, FIELD(patterns[SUBJECT_TOOL]), .description = "Tools to allow."},
    {"prompts", &type_patterns, FIELD(patterns[SUBJECT_PROMPT]),
     .description = "Prompts to allow."},
    {"resources", &type_patterns, FIELD(patterns[SUBJECT_RESOURCE]),
     .description = "URIs to allow."},
    {"where", &type_where, 0, "Conditions that the arguments have to meet.", .keys = test_keys},
    {"rate", &type_rate, FIELD(rate), .description = "The most calls in a period, as in 10/min."},
    {"read", &type_read, FIELD(grants), .description = "Further paths that the server may read."},
    {"write", &type_write, FIELD(grants), .description = "Further paths that it may change."},
    {"hide", &type_hide, FIELD(grants), .description = "Further paths that it cannot see."},
    {.name = "approve"},
    {.name = "network"},
    {0},
};

const struct key deny_keys[] = {
    {"server", &type_rule_server, FIELD(server), "A server, or \"*\" for all.", .required = true},
    {"tools", &type_patterns, FIELD(patterns[SUBJECT_TOOL]), .description = "Tools to deny."},
    {"prompts", &type_patterns, FIELD(patterns[SUBJECT_PROMPT]), .description = "Prompts to deny."},
    {"resources", &type_patterns, FIELD(patterns[SUBJECT_RESOURCE]),
     .description = "URIs to deny."},
    {"where", &type_where, 0, "Denies only arguments that meet these.", .keys = test_keys},
    {0},
};

const struct key client_keys[] = {
    {"scopes", &type_held_scopes, 0, .description = "The scopes that the client holds."},
    {"consent", &type_switch, offsetof(struct policy_client, consent_granted),
     "Whether a person is asked before its first call to a server.",
     .choices = WORDS("ask", "granted")},
    {"min_engine", &type_choice, offsetof(struct policy_client, min_engine),
     "The weakest kind of sandbox that its servers may run in.", ENGINE_CHOICES},
    {0},
};
