#include "base/clock.h"
#include "base/memory.h"
#include "gateway/admin_handlers.h"
#include "policy/access.h"

static json_t *describe(const struct consent *consent)
{
    return json_pack("{s:s, s:s, s:s, s:s, s:o, s:O}", "user", consent->user, "client",
                     consent->client, "server", consent->server, "granted_by", consent->granted_by,
                     "since", admin_time(consent->granted), "access", consent->access);
}

ADMIN_HANDLER(admin_consent_grant)
{
    const struct policy *policy = session->admin->policy;
    const char *user;
    const struct policy_client *client;
    const struct policy_server *server;
    if (!admin_user(session, request, &user, err) ||
        !admin_find_client(policy, member_text(request, "client"), &client, err) ||
        !admin_find_server(policy, member_text(request, "server"), &server, err))
        return false;
    CLEANUP(access_free) struct access *access = access_new(policy, client, server);
    if (!access)
        return error_set(err, "no scope of %s names %s, so there is nothing to consent to",
                         client->name, server->name);

    json_auto_t *shown = access_describe(access);
    struct consent consent = {
        .user = user,
        .client = client->name,
        .server = server->name,
        .granted_by = session->actor,
        .granted = clock_wall(),
        .access = shown,
    };
    json_auto_t *described = describe(&consent);
    AUTO_FREE char *subject = format_text("%s/%s", client->name, server->name);
    struct admin_change change = {"consent.grant", subject, described};
    if (!admin_record(session, &change, err))
        return false;
    if (!store_grant_consent(session->admin->store, &consent, err))
        return admin_record_failure(session, &change, err);
    admin_access_changed(session);
    *result = TAKE(described);
    return true;
}

/* The policy may be missing, or no longer have the client or the server. */
ADMIN_HANDLER(admin_consent_revoke)
{
    struct admin *admin = session->admin;
    const char *user;
    const char *client = member_text(request, "client");
    const char *server = member_text(request, "server");
    if (!admin_user(session, request, &user, err))
        return false;
    if (!client || !server)
        return error_set(err, "name a client and a server");

    const struct policy_client *known =
        admin->policy ? policy_find_client(admin->policy, str_from(client)) : NULL;
    bool by_policy = known && known->consent_granted;
    if (!store_find_consent(admin->store, user, client, server))
        return error_set(err, "%s has given %s no consent to use %s%s", user, client, server,
                         by_policy ? "; it needs none while the policy says `consent: granted`"
                                   : "");

    json_auto_t *detail =
        json_pack("{s:s, s:s, s:s}", "user", user, "client", client, "server", server);
    AUTO_FREE char *subject = format_text("%s/%s", client, server);
    struct admin_change change = {"consent.revoke", subject, detail};
    admin_record_if_possible(session, &change);
    if (!store_revoke_consent(admin->store, user, client, server, err))
        return admin_record_failure(session, &change, err);
    admin_access_changed(session);
    *result = json_pack("{s:s, s:b}", "user", user, "granted_by_policy", by_policy);
    return true;
}

static const char *state_of(const struct consent *consent, const struct policy *policy)
{
    if (!policy)
        return "unknown";
    const struct policy_client *client = policy_find_client(policy, str_from(consent->client));
    const struct policy_server *server = policy_find_server(policy, str_from(consent->server));
    CLEANUP(access_free)
    struct access *access = client && server ? access_new(policy, client, server) : NULL;
    if (!access)
        return "unused";
    return access_within(access, consent->access) ? "granted" : "outgrown";
}

struct consent_listing {
    const json_t *request;
    const struct policy *policy;
    json_t *rows;
};

static void add_row(const struct consent_listing *listing, json_t *row, const char *state)
{
    json_object_set_new(row, "state", json_string(state));
    if (admin_lists_user(listing->request, member_text(row, "user")))
        json_array_append(listing->rows, row);
}

static void list_consent(const struct consent *consent, void *context)
{
    const struct consent_listing *listing = context;
    json_auto_t *row = describe(consent);
    add_row(listing, row, state_of(consent, listing->policy));
}

ADMIN_HANDLER(admin_consent_list)
{
    (void)err;
    struct consent_listing listing = {request, session->admin->policy, json_array()};
    store_each_consent(session->admin->store, list_consent, &listing);

    json_auto_t *awaited = admin_awaited(session->admin);
    size_t i;
    json_t *row;
    json_array_foreach (awaited, i, row)
        add_row(&listing, row, "awaited");
    *result = listing.rows;
    return true;
}
