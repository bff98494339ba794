#include "gateway/capacity.h"

#include "gateway/lease.h"
#include "gateway/watch.h"

/* The lowest gives way first. A "lesser" principal has no more instances than the one in need. */
enum worth {
    WORTH_GIVEN_UP,
    WORTH_SPARE,
    WORTH_IDLE,
    WORTH_WATCHED,
    WORTH_LESSERS_IDLE,
    WORTH_LESSERS_WATCHED,
    WORTH_BUSY,
};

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

static enum worth worth_of(const struct instance *instance, const struct principal *in_need)
{
    const struct link *link = instance->link;
    if (link->parent && link->tenure != TENURE_TAKEN)
        return link->tenure == TENURE_OVER ? WORTH_GIVEN_UP : WORTH_SPARE;
    bool is_watched = watches_are_live(link);
    bool is_at_work = instance->busy > 0 || instance->handshake;
    if (!is_watched && (link_holds_spare(link) || link_only_lists(link)) &&
        (instance->is_unclaimed || !is_at_work))
        return WORTH_SPARE;
    /* A call's own is needed for as long as the call lasts. */
    if (is_at_work || link->ask_count > 0 || (link->parent && !link->session))
        return WORTH_BUSY;
    if (link->principal != in_need && link->principal->instance_count <= in_need->instance_count)
        return is_watched ? WORTH_LESSERS_WATCHED : WORTH_LESSERS_IDLE;
    return is_watched ? WORTH_WATCHED : WORTH_IDLE;
}

/* Of those that are worth less than `limit`. Among equals, the one that has been idle longest. */
static struct instance *find_least_worth(const struct principal *principal, enum worth limit)
{
    struct instance *least = NULL;
    bool own_only = principal_is_full(principal);
    TAILQ_FOREACH_SAFE (instance, &principal->gateway->instances, entry) {
        if (own_only && instance->link->principal != principal)
            continue;
        enum worth worth = worth_of(instance, principal);
        if (worth < limit || (least && worth == limit && instance->last_used < least->last_used)) {
            least = instance;
            limit = worth;
        }
    }
    return least;
}

static bool make_room(const struct principal *principal, enum worth limit)
{
    while (!capacity_has_room(principal)) {
        struct instance *least = find_least_worth(principal, limit);
        if (!least)
            return false;
        instance_end(least, "it was idle, and another needed its place", true);
    }
    return true;
}

bool capacity_make_room(struct principal *principal, struct error *err)
{
    if (make_room(principal, WORTH_BUSY))
        return true;
    if (principal_is_full(principal))
        return error_set(
            err, "this client's %zu instances are all busy, which is as many as it may have",
            principal->instance_count);
    return error_set(err, "the gateway runs as many instances as it may, and all are busy");
}

bool capacity_make_room_from_spares(struct principal *principal)
{
    return make_room(principal, WORTH_IDLE);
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
