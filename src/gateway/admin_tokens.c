#include "base/clock.h"
#include "base/log.h"
#include "gateway/admin_handlers.h"

#define LONGEST_LIFETIME (36500 * DAY)

/* The session's end revokes a lent token. This only bounds a command that hangs. */
#define LOAN_LIFETIME HOUR

static json_t *describe(const struct token *token)
{
    return json_pack("{s:s, s:s, s:s, s:o, s:o}", "id", token->id, "user", token->user, "client",
                     token->client, "created", admin_time(token->created), "expires",
                     admin_time(token->expires));
}

static bool issue(struct admin_session *session, const char *action, struct token *token,
                  json_t **result, struct error *err)
{
    struct token_secret secret = token_mint(token);
    json_auto_t *described = describe(token);
    struct admin_change change = {action, token->id, described};
    if (!admin_record(session, &change, err))
        return false;
    if (!store_add_token(session->admin->store, token, &secret, err))
        return admin_record_failure(session, &change, err);
    admin_access_changed(session);
    json_object_set_new(described, "secret", json_string(secret.text));
    *result = TAKE(described);
    return true;
}

ADMIN_HANDLER(admin_token_create)
{
    struct token token = {.created = clock_wall()};
    const struct policy_client *client;
    if (!admin_user(session, request, &token.user, err) ||
        !admin_find_client(session->admin->policy, member_text(request, "client"), &client, err))
        return false;
    token.client = client->name;

    const json_t *lifetime = json_object_get(request, "lifetime");
    if (lifetime) {
        if (json_integer_value(lifetime) <= 0 || json_integer_value(lifetime) > LONGEST_LIFETIME)
            return error_set(err, "a token's lifetime is above zero, and at most 100 years");
        token.expires = token.created + json_integer_value(lifetime);
    }
    return issue(session, "token.create", &token, result, err);
}

ADMIN_HANDLER(admin_token_lend)
{
    const struct policy *policy = session->admin->policy;
    const char *name = member_text(request, "client");
    if (!name && policy->client_count == 1)
        name = policy->clients[0].name;

    struct token token = {.created = clock_wall(), .temporary = true};
    const struct policy_client *client;
    if (!admin_user(session, request, &token.user, err) ||
        !admin_find_client(policy, name, &client, err))
        return false;
    token.client = client->name;
    token.expires = token.created + LOAN_LIFETIME;

    admin_token_take_back(session);
    if (!issue(session, "token.lend", &token, result, err))
        return false;
    memcpy(session->lent_token, token.id, sizeof token.id);
    return true;
}

static bool revoke_token(struct admin_session *session, const char *action, const char *id,
                         json_t *described, struct error *err)
{
    struct admin_change change = {action, id, described};
    admin_record_if_possible(session, &change);
    if (!store_revoke_token(session->admin->store, id, err))
        return admin_record_failure(session, &change, err);
    admin_access_changed(session);
    return true;
}

void admin_token_take_back(struct admin_session *session)
{
    const struct token *token = store_find_token_by_id(session->admin->store, session->lent_token);
    json_auto_t *described = token ? describe(token) : NULL;
    struct error err;
    if (token && !revoke_token(session, "token.return", session->lent_token, described, &err))
        log_line("cannot take back token %s: %s", session->lent_token, err.message);
    session->lent_token[0] = '\0';
}

ADMIN_HANDLER(admin_token_revoke)
{
    const char *id = member_text(request, "id");
    const struct token *token = id ? store_find_token_by_id(session->admin->store, id) : NULL;
    /* The message leaves out what was typed, which may be the token itself. */
    if (!token)
        return error_set(err, "no token has that id; `postern token list` shows them");
    if (!admin_lists_user(request, token->user))
        return error_set(err, "token %s belongs to %s", id, token->user);

    json_auto_t *described = describe(token);
    if (!revoke_token(session, "token.revoke", id, described, err))
        return false;
    *result = TAKE(described);
    return true;
}

struct token_listing {
    const json_t *request;
    json_t *rows;
};

static void list_token(const struct token *token, void *context)
{
    const struct token_listing *listing = context;
    if (!admin_lists_user(listing->request, token->user))
        return;
    bool expired = token->expires && token->expires <= clock_wall();
    json_t *row = describe(token);
    json_object_set_new(row, "state", json_string(expired ? "expired" : "active"));
    json_array_append_new(listing->rows, row);
}

ADMIN_HANDLER(admin_token_list)
{
    (void)err;
    *result = json_array();
    store_each_token(session->admin->store, list_token, &(struct token_listing){request, *result});
    return true;
}
