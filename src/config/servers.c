/* `servers`, and the file grants that they share with scopes. */
#include "base/clock.h"
#include "base/memory.h"
#include "config/remote.h"

#include <ctype.h>

static bool is_unconfined(const struct policy_server *server)
{
    return server->engine && strcmp(server->engine, "host") == 0;
}

static void read_grants(struct reader *reader, const struct key *key, const struct node *node,
                        void *field)
{
    struct grants *grants = field;
    struct text_list *list = key->type == &type_read    ? &grants->read
                             : key->type == &type_write ? &grants->write
                                                        : &grants->hide;
    if (reader->server && reader->server->remote.url) {
        complain(reader, node, "\"%s\" " NO_SANDBOX, key->name);
        return;
    }
    if (reader->server && is_unconfined(reader->server)) {
        complain(reader, node, "\"%s\" needs a sandbox, and \"engine: host\" is none", key->name);
        return;
    }
    *list = read_list(reader, key, node, read_path);
    if (list->count != item_count(node))
        return;
    for (size_t i = 0; i < list->count; i++) {
        const struct node *item = item_at(node, i);
        if (strchr(item->text, '*'))
            complain(reader, item, "\"%s\" takes files and folders, not patterns", key->name);
        else if (list != &grants->hide)
            mention(reader, (struct mention){list == &grants->read ? USE_READ : USE_WRITE,
                                             list->items[i], item->at, grants, reader->server});
    }
}

const struct type type_read = {"array", read_grants};
const struct type type_write = {"array", read_grants};
const struct type type_hide = {"array", read_grants};

static void read_command(struct reader *reader, const struct key *key, const struct node *node,
                         void *field)
{
    const char *text = read_text(reader, key, node), **command = field;
    if (!text)
        return;
    if (!text[0] || text[strcspn(text, " /")] == ' ')
        complain(reader, node, "\"command\" is one program; its arguments go in \"args\"");
    else if (strchr(text, '/'))
        *command = read_path(reader, key, node);
    else
        *command = policy_copy(reader->policy, str_from(text));
}

static const char *read_argument(struct reader *reader, const struct key *key,
                                 const struct node *node)
{
    const char *text = read_text(reader, key, node);
    return text ? policy_copy(reader->policy, str_from(text)) : NULL;
}

static void read_args(struct reader *reader, const struct key *key, const struct node *node,
                      void *field)
{
    if (node->kind == NODE_SCALAR && strchr(node->text, ' '))
        complain(reader, node, "\"args\" is a list, as in [--port, \"80\"]; no shell splits it");
    else
        *(struct text_list *)field = read_list(reader, key, node, read_argument);
}

static bool is_variable_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            return false;
    return name[0] && !isdigit((unsigned char)name[0]);
}

static void read_env(struct reader *reader, const struct key *key, const struct node *node,
                     void *field)
{
    struct text_list *env = field;
    if (!expect_map(reader, key->name, node))
        return;
    env->items = policy_allocate(reader->policy, node->count, sizeof *env->items);
    for (size_t i = 0; i < node->count; i++) {
        const struct node *name = node_key(node, i), *value = node_value(node, i);
        if (!is_variable_name(name->text))
            complain(reader, name,
                     "a variable's name has letters, digits and \"_\", and no digit first");
        else if (node_find(value, "secret"))
            complain(reader, value, "this version does not support \"secret\" yet");
        else if (read_text(reader, &(struct key){.name = name->text}, value))
            env->items[env->count++] =
                policy_own(reader->policy, format_text("%s=%s", name->text, value->text), free);
    }
    text_list_sort(env);
}

/* The choices are in the order of their bits. */
static void read_may_ask(struct reader *reader, const struct key *key, const struct node *node,
                         void *field)
{
    unsigned *may_ask = field;
    *may_ask = 0;
    for (size_t i = 0; i < item_count(node); i++) {
        int bit = read_choice(reader, key, item_at(node, i));
        if (bit >= 0)
            *may_ask |= 1U << bit;
    }
}

static void check_server_name(struct reader *reader, const struct node *name, struct map *folded)
{
    if (strstr(name->text, "__") || str_ends_with(str_from(name->text), STR("_")))
        complain(reader, name,
                 "a server's name cannot hold \"__\" or end in \"_\", as tools are named "
                 "server__tool");
    AUTO_FREE char *lower = copy_text(str_from(name->text));
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    const char *twin = map_put(folded, str_from(lower), name->text);
    if (twin)
        complain(reader, name, "the servers \"%s\" and \"%s\" differ only in letter case", twin,
                 name->text);
}

/* No policy may seem to promise what its server's engine cannot keep. */
static void check_enforceable(struct reader *reader, const struct node *node,
                              const struct policy_server *server)
{
    const char *const *keys = server->remote.url      ? WORDS("memory", "processes", "cpu", "tmp")
                              : is_unconfined(server) ? WORDS("tmp")
                                                      : (const char *const[]){NULL};
    for (; *keys; keys++) {
        const struct node *limits = node_find(node, "limits");
        const struct node *limit = limits ? node_find(limits, *keys) : NULL;
        if (limit)
            complain(reader, limit, "\"%s\" needs a sandbox, and this server has none", *keys);
    }
}

static void read_servers(struct reader *reader, const struct key *key, const struct node *node,
                         void *field)
{
    struct policy *policy = field;
    if (!expect_map(reader, key->name, node))
        return;
    struct map folded = {0};
    policy->servers = policy_allocate(policy, node->count, sizeof *policy->servers);
    policy->server_count = node->count;
    for (size_t i = 0; i < node->count; i++) {
        struct policy_server *server = &policy->servers[i];
        *server = (struct policy_server){
            .name = read_name(reader, node_key(node, i), "server", "-_", MAX_SERVER_NAME,
                              &policy->servers_by_name, server),
            .index = i,
            .call_limit = 5 * MINUTE,
            .idle_limit = 10 * MINUTE,
            .may_ask = MAY_ASK_ELICITATION,
            .engine = policy->engine,
        };
        check_server_name(reader, node_key(node, i), &folded);
        reader->server = server;
        read_keys(reader, "a server", key->keys, node_value(node, i), server);
        remote_check(reader, node_value(node, i), server);
        check_enforceable(reader, node_value(node, i), server);
    }
    map_clear(&folded, NULL);
}

const struct type type_servers = {"object", read_servers};
static const struct type type_command = {"string", read_command};
static const struct type type_args = {"array", read_args};
static const struct type type_env = {"object", read_env};
static const struct type type_may_ask = {"array", read_may_ask};

#define FIELD(member) offsetof(struct policy_server, member)

const struct key server_keys[] = {
    {"url", &type_url, FIELD(remote.url), .description = "Where a remote server is."},
    {"headers", &type_headers, FIELD(remote.headers), .description = "Sent with every request."},
    {"private", &type_switch, FIELD(remote.destination.may_be_private),
     "Whether its address may be one that is not public.", .choices = WORDS("false", "true")},
    {"address", &type_address, FIELD(remote.destination.address),
     .description = "The IP address to connect to, in place of a lookup."},
    {"ca", &type_tls_file, FIELD(remote.destination.ca_path),
     .description = "A PEM file of the authorities to trust, in place of the system's."},
    {"command", &type_command, FIELD(command),
     .description = "The program: a path, or a name to find on PATH."},
    {"args", &type_args, FIELD(args), .description = "The program's arguments, passed as written."},
    {"env", &type_env, FIELD(env), .description = "The program's environment variables."},
    {"engine", &type_choice, FIELD(engine), "The kind of sandbox; host is none.",
     .choices = WORDS("namespace", "gvisor", "host"), .planned_choices = PLANNED_ENGINES},
    {"read", &type_read, FIELD(grants), .description = "Files and folders that it may read."},
    {"write", &type_write, FIELD(grants), .description = "Files and folders that it may change."},
    {"hide", &type_hide, FIELD(grants), .description = "Paths that are absent from its sandbox."},
    {"limits", &type_section, 0, "Limits on its time and resources.", .keys = limit_keys},
    {"instance", &type_lifetime, FIELD(lifetime), "What gets a sandbox of its own.",
     .choices = WORDS("client", "session", "call")},
    {"warm", &type_count, FIELD(warm), "How many unused sandboxes are kept ready.", .most = 64},
    {"may_ask", &type_may_ask, FIELD(may_ask), "What it may ask of a client.",
     .choices = WORDS("elicitation", "sampling", "roots")},
    {.name = "network"},
    {.name = "auth"},
    {0},
};
