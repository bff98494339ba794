#include "gateway/capacity.h"

#include "gateway/lease.h"

static bool principal_is_full(const struct principal *principal)
{
    return principal->instance_count >= policy_of(principal->gateway)->instances.per_principal;
}

bool capacity_has_room(const struct principal *principal)
{
    const struct gateway *gateway = principal->gateway;
    return !principal_is_full(principal) &&
           gateway->instance_count < policy_of(gateway)->instances.total;
}

/* Lowest first: what has been given up, then what holds no state, then what has been idle longest.
 */
static int64_t worth_of(const struct instance *instance)
{
    const struct link *link = instance->link;
    if (link->parent && link->tenure == TENURE_OVER)
        return 0;
    if (link_holds_spare(link) && instance->calls == 0 && (link->parent || instance->busy == 0))
        return 1;
    if (link_only_lists(link) && instance->busy == 0 && !instance->handshake)
        return 1;
    /* One that has yet to serve anything was started for a call that still waits for it. */
    bool is_awaited =
        instance->handshake || (link->parent && instance->calls == 0 && !link->session);
    return instance->busy > 0 || link->ask_count > 0 || is_awaited ? INT64_MAX
                                                                   : instance->last_used;
}

static struct instance *find_least_worth(const struct principal *principal)
{
    struct instance *least = NULL;
    int64_t least_worth = INT64_MAX;
    bool own_only = principal_is_full(principal);
    TAILQ_FOREACH_SAFE (instance, &principal->gateway->instances, entry) {
        int64_t worth =
            !own_only || instance->link->principal == principal ? worth_of(instance) : INT64_MAX;
        if (worth < least_worth) {
            least = instance;
            least_worth = worth;
        }
    }
    return least;
}

bool capacity_make_room(struct principal *principal, struct error *err)
{
    while (!capacity_has_room(principal)) {
        struct instance *least = find_least_worth(principal);
        if (!least && principal_is_full(principal))
            return error_set(
                err, "this client's %zu instances are all busy, which is as many as it may have",
                principal->instance_count);
        if (!least)
            return error_set(err, "the gateway runs as many instances as it may, and all are busy");
        instance_end(least, "it was idle, and another needed its place", true);
    }
    return true;
}

size_t capacity_end_server(struct gateway *gateway, struct str server, const char *reason)
{
    size_t count = 0;
    TAILQ_FOREACH_SAFE (instance, &gateway->instances, entry) {
        if (str_is(server, instance->link->name)) {
            instance_end(instance, reason, true);
            count++;
        }
    }
    return count;
}
