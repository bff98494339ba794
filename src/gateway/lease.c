#include "gateway/lease.h"

#include "gateway/capacity.h"

/* The call that took a spare gets the processor before its replacement does. */
#define RESTOCK_AFTER (50 * MILLISECOND)

static struct str key_of(const struct session *session)
{
    return str_from(session->id);
}

static void follow(struct link *lease)
{
    lease->server = lease->parent->server;
    lease->access = lease->parent->access;
    lease->consented = lease->parent->consented;
}

static struct link *lease_new(struct link *link)
{
    struct link *lease = link_new(link->principal, link->name);
    lease->parent = link;
    lease->skip_probe = link->skip_probe;
    follow(lease);
    TAILQ_INSERT_TAIL(&link->leases, lease, entry);
    return lease;
}

static struct link *take(struct link *link)
{
    struct link *taken = NULL;
    TAILQ_FOREACH_SAFE (lease, &link->leases, entry)
        if (!taken && lease->tenure == TENURE_SPARE && lease->instance)
            taken = lease;
    taken = taken ? taken : lease_new(link);
    taken->tenure = TENURE_TAKEN;
    if (link->server->warm > 0)
        link_tend_after(link, RESTOCK_AFTER);
    return taken;
}

struct link *lease_or_link(const struct session *session, struct link *link)
{
    struct link *lease =
        session && link ? map_get(&link->leases_by_session, key_of(session)) : NULL;
    return lease ? lease : link;
}

struct link *lease_for_session(struct session *session, struct link *link)
{
    link = lease_or_link(session, link);
    if (!link || link->parent || !link->consented || link->server->lifetime != LIFETIME_SESSION)
        return link;
    struct link *lease = take(link);
    lease->session = session;
    lease->is_used = true;
    session->lease_count++;
    map_put(&link->leases_by_session, key_of(session), lease);
    return lease;
}

/* A stateless client has no session, so nothing says which of its calls belong together. */
static bool is_due_own_lease(const struct call *call)
{
    enum lifetime lifetime = call->link->server->lifetime;
    enum action action = call->request.method->action;
    return call->link->consented && (action == ACTION_USE || action == ACTION_COMPLETE) &&
           (lifetime == LIFETIME_CALL || (lifetime == LIFETIME_SESSION && !call->session));
}

static bool may_keep_lease(const struct call *call)
{
    return call->lease && call->lease->parent == call->link && is_due_own_lease(call);
}

void lease_for_call(struct call *call)
{
    if (!may_keep_lease(call))
        lease_return(&call->lease);
    if (is_due_own_lease(call))
        call->link = call->lease = call->lease ? call->lease : take(call->link);
    else if (call->session)
        call->link = lease_for_session(call->session, call->link);
}

void lease_review_call(struct call *call)
{
    if (call->link)
        call->link = caller_link(&call->caller, str_from(call->link->name));
    if (call->link && may_keep_lease(call))
        call->link = call->lease;
    else if (!call->relay)
        lease_return(&call->lease);
}

void lease_return(struct link **slot)
{
    struct link *lease = TAKE(*slot);
    if (!lease)
        return;
    struct session *session = TAKE(lease->session);
    if (session) {
        map_remove(&lease->parent->leases_by_session, key_of(session));
        session->lease_count--;
    }
    bool will_do = !lease->is_used && lease->instance && lease->server->warm > 0;
    lease->tenure = will_do ? TENURE_SPARE : TENURE_OVER;
    run_soon(lease->parent->timer);
}

void leases_return_session(struct session *session)
{
    TAILQ_FOREACH_SAFE (link, &session->principal->links, entry) {
        struct link *lease = session->lease_count > 0 ? lease_or_link(session, link) : link;
        if (lease != link)
            lease_return(&lease);
    }
}

bool leases_run_for(const struct session *session)
{
    TAILQ_FOREACH_SAFE (link, &session->principal->links, entry) {
        const struct link *lease = lease_or_link(session, link);
        if (lease != link && lease->instance)
            return true;
    }
    return false;
}

void leases_follow(struct link *link)
{
    TAILQ_FOREACH_SAFE (lease, &link->leases, entry) {
        follow(lease);
        if (lease->session && (!link->consented || link->server->lifetime != LIFETIME_SESSION))
            lease_return(&(struct link *){lease});
    }
}

static unsigned spares_due(const struct link *link)
{
    const struct principal *principal = link->principal;
    return link->consented && principal->has_token && !principal->gateway->options->transient
               ? link->server->warm
               : 0;
}

bool link_only_lists(const struct link *link)
{
    return !link->consented || (!link->parent && link->server->lifetime != LIFETIME_CLIENT);
}

bool link_holds_spare(const struct link *link)
{
    if (link->parent)
        return link->tenure == TENURE_SPARE;
    return link->server->lifetime == LIFETIME_CLIENT && spares_due(link) > 0 &&
           (!link->instance || link->instance->calls == 0);
}

static void start_spare(struct link *link)
{
    if (link->instance)
        return;
    if (capacity_has_room(link->principal) && link_instance(link, clock_steady()))
        link->instance->is_unclaimed = true;
    else
        link_retry_later(link);
}

void leases_tend(struct link *link)
{
    if (link_holds_spare(link))
        start_spare(link);
    if (link->parent)
        return;
    unsigned due = link->server->lifetime == LIFETIME_CLIENT ? 0 : spares_due(link);
    TAILQ_FOREACH_SAFE (lease, &link->leases, entry) {
        if (lease->tenure == TENURE_SPARE && due > 0) {
            due--;
            start_spare(lease);
        } else if (lease->tenure != TENURE_TAKEN) {
            link_free(lease, lease->tenure == TENURE_SPARE ? "it is not needed as a spare"
                                                           : "its session or call is over");
        }
    }
    for (; due > 0; due--)
        start_spare(lease_new(link));
}
