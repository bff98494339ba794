#include "auth/store_parts.h"
#include "base/memory.h"

struct held_consent {
    struct consent consent;
    struct buffer names; /* what the consent's strings point into */
};

/* Names hold no NUL, so one after each keeps them apart. */
static size_t add_name(struct buffer *out, const char *name)
{
    size_t offset = out->len;
    buffer_add(out, (struct str){name, strlen(name) + 1});
    return offset;
}

static struct buffer key_of(const char *user, const char *client, const char *server)
{
    struct buffer key = {0};
    add_name(&key, user);
    add_name(&key, client);
    add_name(&key, server);
    return key;
}

static void release(void *value)
{
    struct held_consent *held = value;
    if (!held)
        return;
    json_decref(held->consent.access);
    buffer_free(&held->names);
    free(held);
}

static void hold(struct store *store, const struct consent *consent)
{
    struct held_consent *held = NEW(struct held_consent);
    size_t user = add_name(&held->names, consent->user);
    size_t client = add_name(&held->names, consent->client);
    size_t server = add_name(&held->names, consent->server);
    size_t granted_by = add_name(&held->names, consent->granted_by);
    held->consent = (struct consent){
        .user = held->names.data + user,
        .client = held->names.data + client,
        .server = held->names.data + server,
        .granted_by = held->names.data + granted_by,
        .granted = consent->granted,
        .access = json_incref(consent->access),
    };
    AUTO_BUFFER struct buffer key = key_of(consent->user, consent->client, consent->server);
    release(map_put(&store->consents, buffer_str(&key), held));
}

static bool read_consent(struct store *store, sqlite3_stmt *row, struct error *err)
{
    struct str text = statement_text(row, 5);
    json_auto_t *access = json_loadb(text.data, text.len, JSON_ALLOW_NUL, NULL);
    if (!access)
        return error_set(err, "a stored consent is damaged");
    hold(store, &(struct consent){
                    .user = statement_text(row, 0).data,
                    .client = statement_text(row, 1).data,
                    .server = statement_text(row, 2).data,
                    .granted_by = statement_text(row, 3).data,
                    .granted = sqlite3_column_int64(row, 4),
                    .access = access,
                });
    return true;
}

bool consents_load(struct store *store, struct error *err)
{
    return store_each_row(store,
                          "SELECT user, client, server, granted_by, granted, access FROM consents",
                          read_consent, err);
}

void consents_unload(struct store *store)
{
    map_clear(&store->consents, release);
}

const json_t *store_find_consent(const struct store *store, const char *user, const char *client,
                                 const char *server)
{
    AUTO_BUFFER struct buffer key = key_of(user, client, server);
    const struct held_consent *held = map_get(&store->consents, buffer_str(&key));
    return held ? held->consent.access : NULL;
}

static void bind_names(sqlite3_stmt *statement, const char *user, const char *client,
                       const char *server)
{
    statement_bind_text(statement, 1, str_from(user));
    statement_bind_text(statement, 2, str_from(client));
    statement_bind_text(statement, 3, str_from(server));
}

bool store_grant_consent(struct store *store, const struct consent *consent, struct error *err)
{
    AUTO_FREE char *access = json_dumps(consent->access, JSON_COMPACT);
    CLEANUP(statement_free) sqlite3_stmt *replace = NULL;
    if (!database_prepare(store->db, "REPLACE INTO consents VALUES (?, ?, ?, ?, ?, ?)", &replace,
                          err))
        return false;
    bind_names(replace, consent->user, consent->client, consent->server);
    statement_bind_text(replace, 4, str_from(consent->granted_by));
    sqlite3_bind_int64(replace, 5, consent->granted);
    statement_bind_text(replace, 6, str_from(access));
    if (!store_commit(store, replace, err))
        return false;
    hold(store, consent);
    return true;
}

bool store_revoke_consent(struct store *store, const char *user, const char *client,
                          const char *server, struct error *err)
{
    CLEANUP(statement_free) sqlite3_stmt *delete = NULL;
    if (!database_prepare(store->db,
                          "DELETE FROM consents WHERE user = ? AND client = ? AND server = ?",
                          &delete, err))
        return false;
    bind_names(delete, user, client, server);
    if (!store_commit_revocation(store, delete, err))
        return false;
    AUTO_BUFFER struct buffer key = key_of(user, client, server);
    release(map_remove(&store->consents, buffer_str(&key)));
    return true;
}

struct consent_visitor {
    void (*visit)(const struct consent *consent, void *context);
    void *context;
};

static void visit_consent(struct str key, void *value, void *context)
{
    (void)key;
    const struct consent_visitor *visitor = context;
    visitor->visit(&((const struct held_consent *)value)->consent, visitor->context);
}

void store_each_consent(const struct store *store,
                        void (*visit)(const struct consent *consent, void *context), void *context)
{
    map_each(&store->consents, visit_consent, &(struct consent_visitor){visit, context});
}
