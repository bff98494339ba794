#include "gateway/link.h"

#include "base/log.h"
#include "base/memory.h"
#include "gateway/capacity.h"
#include "gateway/lease.h"
#include "gateway/listing.h"
#include "gateway/watch.h"

#include <stdio.h>

#define FIRST_BACK_OFF (250 * MILLISECOND)
#define RETRY_EVERY SECOND
enum { MAX_DOUBLINGS = 7 };

static void tend(ON_EVENT(link))
{
    watches_tend(link);
    leases_tend(link);
}

void link_tend_after(struct link *link, int64_t delay)
{
    if (!evtimer_pending(link->timer, NULL))
        timer_start(link->timer, delay);
}

void link_retry_later(struct link *link)
{
    link_tend_after(link, RETRY_EVERY);
}

static void set_reason(char **slot, const char *reason)
{
    free(take_as(*slot, copy_text(str_from(reason))));
}

/* Lets even the calls that are already waiting try again. */
static void forgive_failures(struct link *link)
{
    link->failures = link->false_starts = 0;
    link->failed_at = link->retry_at = link->lease_retry_at = 0;
    for (enum list list = 0; list < LIST_COUNT; list++)
        link->catalogue.sections[list].failed_at = 0;
}

struct link *link_new(struct principal *principal, const char *name)
{
    struct link *link = NEW(struct link);
    link->principal = principal;
    TAILQ_INIT(&link->asks);
    TAILQ_INIT(&link->leases);
    snprintf(link->name, sizeof link->name, "%s", name);
    link->timer = evtimer_new(principal->gateway->loop, tend, link);
    return link;
}

static void free_one(struct link *link, const char *reason)
{
    if (link->instance)
        instance_end(link->instance, reason, true);
    if (link->parent) {
        lease_return(&(struct link *){link});
        TAILQ_REMOVE(&link->parent->leases, link, entry);
    } else {
        access_free(&link->access);
    }
    catalogue_clear(&link->catalogue);
    map_clear(&link->watches, free);
    event_free(link->timer);
    free(link->failure);
    free(link->lease_failure);
    free(link);
}

void link_free(struct link *link, const char *reason)
{
    TAILQ_FOREACH_SAFE (lease, &link->leases, entry)
        free_one(lease, reason);
    free_one(link, reason);
}

void link_set_access(struct link *link, const struct policy_server *server, struct access *access)
{
    access_free(&link->access);
    link->server = server;
    link->access = access;
    /* The admin may just have mended what was wrong. */
    forgive_failures(link);
    TAILQ_FOREACH_SAFE (lease, &link->leases, entry)
        forgive_failures(lease);
    link_review_consent(link);
}

void link_review_consent(struct link *link)
{
    const struct principal *principal = link->principal;
    const json_t *given = store_find_consent(principal->gateway->admin.store, principal->user,
                                             principal->client, link->name);
    bool consented =
        principal->rules->consent_granted || (given && access_within(link->access, given));
    if (consented && !link->consented) {
        link->awaited_since = 0;
        forgive_failures(link);
    }
    bool changed = take_as(link->consented, consented) != consented;
    leases_follow(link);
    if (changed)
        catalogue_consent_changed(link);
}

const struct profile *link_profile(const struct link *link, bool bare)
{
    return bare ? access_bare_profile(link->access) : access_profile(link->access);
}

unsigned link_may_ask(const struct link *link)
{
    const unsigned sampling = ABLE_SAMPLING | ABLE_SAMPLING_TOOLS;
    unsigned may_ask = link->server->may_ask;
    return (may_ask & MAY_ASK_ELICITATION ? ABLE_FORM | ABLE_URL : 0) |
           (may_ask & MAY_ASK_SAMPLING ? sampling : 0) |
           (may_ask & MAY_ASK_ROOTS ? ABLE_ROOTS | ABLE_ROOTS_CHANGES : 0);
}

unsigned link_abilities(const struct link *link)
{
    return link_may_ask(link) | ABLE_ROOTS;
}

static void review_instance(struct link *link)
{
    struct instance *instance = link->instance;
    if (instance && instance->bare == link->consented)
        instance_end(instance, link->consented ? "consent was given" : "consent was withdrawn",
                     true);
    else if (instance && !digest_equal(&instance->profile, &access_profile(link->access)->digest))
        instance_end(instance, "the policy changed its sandbox", true);
    else if (instance)
        run_soon(instance->timer); /* its idle limit may have changed */
    catalogue_review(link);
    watches_resume(link);
}

void link_review_instances(struct link *link)
{
    TAILQ_FOREACH_SAFE (lease, &link->leases, entry)
        review_instance(lease);
    review_instance(link);
    run_soon(link->timer);
}

struct instance *link_instance(struct link *link, int64_t since)
{
    if (link->instance) {
        link->instance->is_unclaimed = false;
        return link->instance;
    }
    if (link->parent && clock_steady() < link->parent->lease_retry_at) {
        set_reason(&link->failure, link->parent->lease_failure);
        link->retry_at = link->parent->lease_retry_at;
    }
    if (link->failed_at >= since || clock_steady() < link->retry_at)
        return NULL;
    struct error err;
    const char *obstacle = access_profile(link->access)->obstacle;
    if (obstacle || !capacity_make_room(link->principal, &err)) {
        set_reason(&link->failure, obstacle ? obstacle : err.message);
        if (link->parent && link->parent->false_starts == 0)
            set_reason(&link->parent->lease_failure, link->failure);
        return NULL;
    }
    link->instance = instance_start(link, !link->consented);
    return link->instance;
}

void link_explain_failure(const struct link *link, struct buffer *out)
{
    buffer_printf(out, "Server \"%s\" is unavailable: %s", link->name,
                  link->failure ? link->failure : "it has stopped");
    int64_t wait = link->retry_at - clock_steady();
    if (wait > 0)
        buffer_printf(out, "; it can be started again in %.1f s", (double)wait / SECOND);
}

char *link_consent_command(const struct link *link)
{
    const struct principal *principal = link->principal;
    const struct gateway_options *options = principal->gateway->options;
    return options->consent_command(&options->origin, principal->user, principal->client,
                                    link->name);
}

void link_await_consent(struct link *link)
{
    if (link->awaited_since)
        return;
    link->awaited_since = clock_wall();
    AUTO_FREE char *command = link_consent_command(link);
    if (!link->principal->gateway->options->transient)
        log_line("%s awaits consent to use %s; to give it, run: %s", link->principal->client,
                 link->name, command);
}

void link_instance_ready(struct link *link, struct instance *instance,
                         const struct message *greeting)
{
    free(TAKE(link->failure));
    struct link *shared = link->parent ? link->parent : link;
    free(TAKE(shared->lease_failure));
    shared->false_starts = 0;
    shared->lease_retry_at = 0;
    link->skip_probe = instance->voice.revision != STATELESS;
    catalogue_greet(link, instance, greeting);
    principal_wake(link->principal);
}

void link_instance_ended(struct link *link, struct instance *instance)
{
    if (link->instance == instance)
        link->instance = NULL;
    if (link_holds_spare(link) || link->watches.count > 0)
        link_tend_after(link, FIRST_BACK_OFF);
    principal_wake(link->principal);
}

/* A first failure costs no wait. */
static int64_t back_off(unsigned failures)
{
    unsigned doublings = failures < MAX_DOUBLINGS + 1 ? failures : MAX_DOUBLINGS + 1;
    return doublings ? FIRST_BACK_OFF << (doublings - 1) : 0;
}

/* Only a failure to start holds up other leases: a later one may be its own caller's doing. */
static void note_lease_failure(struct link *parent, const char *reason, bool at_start)
{
    if (at_start || parent->false_starts == 0)
        set_reason(&parent->lease_failure, reason);
    /* Those that were started together count as one. */
    if (at_start && clock_steady() >= parent->lease_retry_at)
        parent->lease_retry_at = clock_steady() + back_off(parent->false_starts++);
}

void link_note_failure(struct link *link, const char *reason)
{
    if (link->parent)
        note_lease_failure(link->parent, reason, link->instance->handshake != NULL);
    set_reason(&link->failure, reason);
    link->failed_at = clock_steady();
    /* A server that answers a call starts the count again. */
    int64_t wait = back_off(link->failures++);
    link->retry_at = link->failed_at + wait;
    timer_start(link->timer, wait + FIRST_BACK_OFF);
    log_line("server %s failed for %s/%s: %s; see `postern logs %s`", link->name,
             link->principal->user, link->principal->client, reason, link->name);
    /* It may need what consent would give it, and without its tools no call will ever ask. */
    if (!link->consented)
        link_await_consent(link);
}
