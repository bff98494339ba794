#include "gateway/principal.h"

#include "base/memory.h"
#include "gateway/audience.h"
#include "gateway/deliberation.h"
#include "gateway/lease.h"
#include "gateway/listing.h"

#define SMALLEST_BUFFER_BUDGET (256 * MIB)
enum { MESSAGES_IN_BUDGET = 4 };

struct link *principal_link(const struct principal *principal, struct str server)
{
    return map_get(&principal->links_by_server, server);
}

/* Moves to `lost` the links that the policy no longer gives, which calls may still point to. */
static void update_links(struct principal *principal, struct link_list *lost)
{
    const struct policy *policy = policy_of(principal->gateway);
    TAILQ_CONCAT(lost, &principal->links, entry);
    struct map before = take_as(principal->links_by_server, (struct map){0});

    principal->rules = policy_find_client(policy, str_from(principal->client));
    for (size_t i = 0; principal->rules && i < policy->server_count; i++) {
        const struct policy_server *server = &policy->servers[i];
        struct access *access = access_new(policy, principal->rules, server);
        if (!access)
            continue;
        struct link *link = map_get(&before, str_from(server->name));
        if (link)
            TAILQ_REMOVE(lost, link, entry);
        else
            link = link_new(principal, server->name);
        catalogue_foresee(link, access);
        link_set_access(link, server, access);
        TAILQ_INSERT_TAIL(&principal->links, link, entry);
        map_put(&principal->links_by_server, str_from(link->name), link);
    }
    TAILQ_FOREACH_SAFE (link, lost, entry)
        catalogue_foresee(link, NULL);
    map_clear(&before, NULL);
}

static void wake_calls(ON_EVENT(principal))
{
    calls_wake(principal);
}

struct principal *principal_get(struct gateway *gateway, const char *user, const char *client)
{
    AUTO_BUFFER struct buffer key = {0};
    buffer_add(&key, (struct str){user, strlen(user) + 1});
    buffer_add(&key, str_from(client));
    struct principal *principal = map_get(&gateway->principals_by_name, buffer_str(&key));
    if (principal)
        return principal;

    principal = NEW(struct principal);
    principal->gateway = gateway;
    principal->user = copy_text(str_from(user));
    principal->client = copy_text(str_from(client));
    principal->wake_timer = evtimer_new(gateway->loop, wake_calls, principal);
    TAILQ_INIT(&principal->links);
    TAILQ_INIT(&principal->posts);
    TAILQ_INIT(&principal->calls);
    TAILQ_INIT(&principal->audiences);
    TAILQ_INIT(&principal->sessions);
    map_put(&gateway->principals_by_name, buffer_str(&key), principal);
    TAILQ_INSERT_TAIL(&gateway->principals, principal, entry);
    struct link_list lost = TAILQ_HEAD_INITIALIZER(lost);
    update_links(principal, &lost);
    return principal;
}

void principal_wake(struct principal *principal)
{
    run_soon(principal->wake_timer);
}

bool principal_has_room(const struct principal *principal, size_t more)
{
    size_t budget = policy_of(principal->gateway)->max_message * MESSAGES_IN_BUDGET;
    budget = budget > SMALLEST_BUFFER_BUDGET ? budget : SMALLEST_BUFFER_BUDGET;
    return more <= budget && principal->buffered <= budget - more;
}

bool caller_is_valid(const struct caller *caller)
{
    struct principal *principal = caller->principal;
    const struct token *token =
        store_find_token_by_id(principal->gateway->admin.store, caller->token_id);
    if (!token || (token->expires && token->expires <= clock_wall()))
        return false;
    principals_review_at(principal->gateway, token->expires);
    return principal->rules &&
           (!caller->server[0] || principal_link(principal, str_from(caller->server)));
}

struct link *caller_link(const struct caller *caller, struct str server)
{
    return lease_or_link(caller->session, principal_link(caller->principal, server));
}

bool caller_reaches(const struct caller *caller, const struct link *link)
{
    return (!caller->server[0] || strcmp(caller->server, link->name) == 0) &&
           (!link->parent || (link->session && link->session == caller->session));
}

static void review(struct principal *principal, bool policy_changed)
{
    struct link_list lost = TAILQ_HEAD_INITIALIZER(lost);
    if (policy_changed) {
        update_links(principal, &lost);
        listings_forget(principal);
    }
    TAILQ_FOREACH_SAFE (link, &principal->links, entry)
        link_review_consent(link);
    calls_review(principal);
    audiences_review(principal);
    posts_review(principal);
    TAILQ_FOREACH_SAFE (link, &principal->links, entry)
        link_review_instances(link);
    TAILQ_FOREACH_SAFE (link, &lost, entry)
        link_free(link, "the policy no longer allows it");
    principal_wake(principal);
}

static void note_token(const struct token *token, void *gateway)
{
    if (token->expires && token->expires <= clock_wall())
        return;
    struct principal *principal = principal_get(gateway, token->user, token->client);
    principals_review_at(gateway, token->expires);
    if (take_as(principal->has_token, true))
        return;
    TAILQ_FOREACH_SAFE (link, &principal->links, entry)
        run_soon(link->timer);
}

/* Spares are started ahead of a first request, for whoever could make one. */
static void find_token_holders(struct gateway *gateway)
{
    const struct policy *policy = policy_of(gateway);
    for (size_t i = 0; i < policy->server_count; i++) {
        if (policy->servers[i].warm > 0) {
            store_each_token(gateway->admin.store, note_token, gateway);
            return;
        }
    }
}

void principals_review(struct gateway *gateway, bool policy_changed)
{
    gateway->next_expiry = 0;
    TAILQ_FOREACH_SAFE (principal, &gateway->principals, entry) {
        principal->has_token = false;
        review(principal, policy_changed);
    }
    find_token_holders(gateway);
}

void principals_review_at(struct gateway *gateway, int64_t expires)
{
    if (expires && (!gateway->next_expiry || expires < gateway->next_expiry)) {
        gateway->next_expiry = expires;
        timer_start(gateway->expiry_timer, expires - clock_wall());
    }
}

void principals_stop(struct gateway *gateway)
{
    TAILQ_FOREACH_SAFE (principal, &gateway->principals, entry)
        calls_stop(principal);
    deliberations_stop(gateway);
    TAILQ_FOREACH_SAFE (instance, &gateway->instances, entry)
        instance_end(instance, "the gateway stopped", true);
    TAILQ_FOREACH_SAFE (principal, &gateway->principals, entry) {
        posts_stop(principal);
        sessions_free(principal);
        listings_forget(principal);
        map_clear(&principal->links_by_server, NULL);
        TAILQ_FOREACH_SAFE (link, &principal->links, entry)
            link_free(link, "the gateway stopped");
        TAILQ_INIT(&principal->links);
        recorder_settle(gateway->recorder, &principal->ledger);
    }
}

void principals_free(struct gateway *gateway)
{
    map_clear(&gateway->principals_by_name, NULL);
    TAILQ_FOREACH_SAFE (principal, &gateway->principals, entry) {
        rate_meter_free(&principal->rates);
        event_free(principal->wake_timer);
        free(principal->user);
        free(principal->client);
        free(principal);
    }
}
