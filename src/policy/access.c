#include "policy/access_private.h"

#include "base/memory.h"
#include "policy/path.h"
#include "policy/url.h"

static void hash_list(struct hasher *hasher, struct text_list list)
{
    char count[24];
    snprintf(count, sizeof count, "%zu:", list.count);
    hasher_add(hasher, str_from(count));
    for (size_t i = 0; i < list.count; i++)
        hasher_add(hasher, (struct str){list.items[i], strlen(list.items[i]) + 1});
}

static void hash_remote(struct hasher *hasher, const struct policy_remote *remote)
{
    const struct destination *to = &remote->destination;
    const char *way[] = {remote->url, to->may_be_private ? "private" : "",
                         to->address ? to->address : "", to->ca_path ? to->ca_path : ""};
    hash_list(hasher, (struct text_list){way, ARRAY_LEN(way)});
    hash_list(hasher, remote->headers);
}

static size_t rank_of(const char *engine)
{
    static const char *const ranked[] = {"host", "namespace", "gvisor"};
    size_t rank = 0;
    while (rank < ARRAY_LEN(ranked) && strcmp(ranked[rank], engine) != 0)
        rank++;
    return rank; /* a remote server runs elsewhere, so nothing outranks it */
}

static void choose_engine(struct profile *profile, const struct policy_server *server,
                          const struct policy_client *client)
{
    profile->engine = server->engine;
    if (!client->min_engine || rank_of(client->min_engine) <= rank_of(server->engine))
        return;
    if (strcmp(server->engine, "host") == 0)
        profile->obstacle = "it runs unconfined, and this client may use only confined servers";
    else
        profile->engine = client->min_engine;
}

static struct digest digest_program(const struct policy_server *server, const char *engine)
{
    struct hasher hasher;
    hasher_start(&hasher);
    if (server->remote.url)
        hash_remote(&hasher, &server->remote);
    else
        hash_list(&hasher, (struct text_list){(const char *[]){engine, server->command}, 2});
    hash_list(&hasher, server->args);
    hash_list(&hasher, server->env);
    return hasher_finish(&hasher);
}

static void append(struct text_list *list, struct text_list more)
{
    if (more.count == 0)
        return;
    list->items = reallocate(list->items, list->count + more.count, sizeof *list->items);
    memcpy(list->items + list->count, more.items, more.count * sizeof *more.items);
    list->count += more.count;
}

static void add_grants(struct profile *profile, const struct grants *grants)
{
    append(&profile->read, grants->read);
    append(&profile->write, grants->write);
    append(&profile->hide, grants->hide);
}

/* Grants add up, so a read grant must not turn part of a write grant read-only. */
static void drop_writable_reads(struct profile *profile)
{
    struct map writable = {0};
    for (size_t i = 0; i < profile->write.count; i++)
        map_put(&writable, str_from(profile->write.items[i]), profile);
    size_t kept = 0;
    for (size_t i = 0; i < profile->read.count; i++) {
        struct str folder = str_from(profile->read.items[i]);
        while (folder.data && !map_get(&writable, folder))
            folder = path_parent(folder);
        if (!folder.data)
            profile->read.items[kept++] = profile->read.items[i];
    }
    profile->read.count = kept;
    map_clear(&writable, NULL);
}

static void finish_profile(struct profile *profile, const struct policy_server *server,
                           const struct digest *program)
{
    profile->limits = server->limits;
    profile->command = server->command;
    profile->args = server->args;
    profile->env = server->env;
    add_grants(profile, &server->grants);
    drop_writable_reads(profile);

    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, digest_str(program));
    const struct policy_limits *limits = &server->limits;
    const uint64_t numbers[] = {server->may_ask, server->lifetime, profile->obstacle != NULL,
                                limits->memory,  limits->tmp,      limits->processes,
                                limits->cpu};
    hasher_add(&hasher, (struct str){(const char *)numbers, sizeof numbers});
    struct text_list *lists[] = {&profile->read, &profile->write, &profile->hide, NULL};
    for (struct text_list **list = lists; *list; list++) {
        text_list_sort(*list);
        hash_list(&hasher, **list);
    }
    /* A renewed authority needs new connections, but no new consent. */
    if (server->remote.destination.authorities)
        hasher_add(&hasher, str_from(server->remote.destination.authorities));
    profile->digest = hasher_finish(&hasher);
}

static void add_rule(struct access *access, const struct rule *rule)
{
    AUTO_BUFFER struct buffer flat = {0};
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++)
        for (size_t i = 0; i < rule->patterns[subject].count; i++) {
            struct str pattern = str_from(rule->patterns[subject].items[i]);
            if (rule->denies && subject == SUBJECT_RESOURCE) {
                uri_flatten(pattern, &flat);
                pattern = buffer_str(&flat);
            }
            index_add(&(rule->denies ? access->deny : access->allow)[subject], pattern, rule);
        }
    add_grants(&access->profile, &rule->grants);
    /* What a scope hides stays hidden before consent, too. */
    append(&access->bare_profile.hide, rule->grants.hide);
}

static void select_rules(struct buffer *selected, struct rule_list rules,
                         const struct policy_server *server)
{
    for (size_t i = 0; i < rules.count; i++)
        if (rules.items[i]->server == server || !rules.items[i]->server)
            buffer_add(selected, (struct str){(const char *)&rules.items[i], sizeof(void *)});
}

struct access *access_new(const struct policy *policy, const struct policy_client *client,
                          const struct policy_server *server)
{
    struct buffer selected = {0};
    for (size_t i = 0; i < client->scope_count; i++)
        select_rules(&selected, client->scopes[i]->rules, server);
    if (selected.len == 0)
        return NULL;
    select_rules(&selected, policy->deny, server);

    struct access *access = NEW(struct access);
    access->rules = (struct rule_list){(void *)selected.data, selected.len / sizeof(void *)};
    /* Backwards, because a search meets the last addition first. */
    for (size_t i = access->rules.count; i > 0; i--)
        add_rule(access, access->rules.items[i - 1]);
    access->server = server;
    choose_engine(&access->profile, server, client);
    choose_engine(&access->bare_profile, server, client);
    access->profile.lasting_home = server->lifetime == LIFETIME_CLIENT;
    access->program = digest_program(server, access->profile.engine);
    finish_profile(&access->profile, server, &access->program);
    finish_profile(&access->bare_profile, server, &access->program);
    return access;
}

static void free_grants(struct profile *profile)
{
    free(profile->read.items);
    free(profile->write.items);
    free(profile->hide.items);
}

void access_free(struct access **slot)
{
    AUTO_FREE struct access *access = TAKE(*slot);
    if (!access)
        return;
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        index_free(&access->allow[subject]);
        index_free(&access->deny[subject]);
    }
    free_grants(&access->profile);
    free_grants(&access->bare_profile);
    free(access->rules.items);
}

bool access_covers(const struct access *access, enum subject subject)
{
    return access->allow[subject].by_prefix.count > 0;
}

const struct profile *access_profile(const struct access *access)
{
    return &access->profile;
}

const struct profile *access_bare_profile(const struct access *access)
{
    return &access->bare_profile;
}
