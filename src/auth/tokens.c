/* Tokens are looked up by their hash, so neither the file nor a lookup's timing gives one away. */
#include "auth/store_parts.h"
#include "base/memory.h"

#include <stdio.h>

enum { ID_BYTES = 6, SECRET_BYTES = 32 };

struct held_token {
    struct token token;
    struct digest hash;
    char *user, *client;
};

static void random_hex(char *out, size_t size, const char *prefix, size_t bytes)
{
    char drawn[SECRET_BYTES];
    random_bytes(drawn, bytes);
    AUTO_BUFFER struct buffer hex = {0};
    hex_encode(&hex, (struct str){drawn, bytes});
    snprintf(out, size, "%s%s", prefix, buffer_text(&hex));
}

struct token_secret token_mint(struct token *token)
{
    struct token_secret secret;
    random_hex(token->id, sizeof token->id, "", ID_BYTES);
    random_hex(secret.text, sizeof secret.text, TOKEN_PREFIX, SECRET_BYTES);
    return secret;
}

static void release(void *value)
{
    struct held_token *held = value;
    free(held->user);
    free(held->client);
    free(held);
}

static void hold(struct store *store, const struct token *token, const struct digest *hash)
{
    struct held_token *held = NEW(struct held_token);
    held->token = *token;
    held->hash = *hash;
    held->token.user = held->user = copy_text(str_from(token->user));
    held->token.client = held->client = copy_text(str_from(token->client));
    map_put(&store->tokens_by_id, str_from(token->id), held);
    map_put(&store->tokens_by_hash, digest_str(hash), held);
}

static bool read_token(struct store *store, sqlite3_stmt *row, struct error *err)
{
    struct token token = {
        .user = statement_text(row, 2).data,
        .client = statement_text(row, 3).data,
        .created = sqlite3_column_int64(row, 4),
        .expires = sqlite3_column_int64(row, 5),
    };
    snprintf(token.id, sizeof token.id, "%s", statement_text(row, 0).data);
    struct digest hash;
    if (!statement_digest(row, 1, &hash, err))
        return false;
    hold(store, &token, &hash);
    return true;
}

bool tokens_load(struct store *store, struct error *err)
{
    return store_each_row(store, "SELECT id, hash, user, client, created, expires FROM tokens",
                          read_token, err);
}

void tokens_unload(struct store *store)
{
    map_clear(&store->tokens_by_hash, NULL);
    map_clear(&store->tokens_by_id, release);
}

const struct token *store_find_token(const struct store *store, struct str presented)
{
    struct digest hash = digest_of(presented);
    const struct held_token *held = map_get(&store->tokens_by_hash, digest_str(&hash));
    return held ? &held->token : NULL;
}

const struct token *store_find_token_by_id(const struct store *store, const char *id)
{
    const struct held_token *held = map_get(&store->tokens_by_id, str_from(id));
    return held ? &held->token : NULL;
}

static bool insert_token(struct store *store, const struct token *token, const struct digest *hash,
                         struct error *err)
{
    CLEANUP(statement_free) sqlite3_stmt *insert = NULL;
    if (!database_prepare(store->db, "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?)", &insert, err))
        return false;
    statement_bind_text(insert, 1, str_from(token->id));
    statement_bind_bytes(insert, 2, digest_str(hash));
    statement_bind_text(insert, 3, str_from(token->user));
    statement_bind_text(insert, 4, str_from(token->client));
    sqlite3_bind_int64(insert, 5, token->created);
    sqlite3_bind_int64(insert, 6, token->expires);
    return store_commit(store, insert, err);
}

bool store_add_token(struct store *store, const struct token *token,
                     const struct token_secret *secret, struct error *err)
{
    if (store_find_token_by_id(store, token->id))
        return error_set(err, "token id %s is taken", token->id);
    struct digest hash = digest_of(str_from(secret->text));
    if (!token->temporary && !insert_token(store, token, &hash, err))
        return false;
    hold(store, token, &hash);
    return true;
}

static bool delete_token(struct store *store, const char *id, struct error *err)
{
    CLEANUP(statement_free) sqlite3_stmt *delete = NULL;
    if (!database_prepare(store->db, "DELETE FROM tokens WHERE id = ?", &delete, err))
        return false;
    statement_bind_text(delete, 1, str_from(id));
    return store_commit_revocation(store, delete, err);
}

bool store_revoke_token(struct store *store, const char *id, struct error *err)
{
    struct held_token *held = map_get(&store->tokens_by_id, str_from(id));
    if (!held)
        return true;
    if (!held->token.temporary && !delete_token(store, id, err))
        return false;
    map_remove(&store->tokens_by_hash, digest_str(&held->hash));
    release(map_remove(&store->tokens_by_id, str_from(id)));
    return true;
}

struct token_visitor {
    void (*visit)(const struct token *token, void *context);
    void *context;
};

static void visit_token(struct str id, void *value, void *context)
{
    (void)id;
    const struct held_token *held = value;
    const struct token_visitor *visitor = context;
    if (!held->token.temporary)
        visitor->visit(&held->token, visitor->context);
}

void store_each_token(const struct store *store,
                      void (*visit)(const struct token *token, void *context), void *context)
{
    map_each(&store->tokens_by_id, visit_token, &(struct token_visitor){visit, context});
}
