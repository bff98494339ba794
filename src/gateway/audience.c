#include "gateway/audience.h"

#include "base/memory.h"
#include "gateway/relay.h"
#include "gateway/route.h"
#include "gateway/watch.h"

#define ALL_CHANGES (OFFER_TOOL_CHANGES | OFFER_PROMPT_CHANGES | OFFER_RESOURCE_CHANGES)
#define GREETING_PATIENCE (8 * SECOND)
#define MAX_SUBSCRIBED_BYTES (4 * MIB)
enum { MAX_SUBSCRIPTIONS = 256, SUBSCRIPTION_OVERHEAD = 128 };

static struct audience *audience_new(const struct caller *caller)
{
    struct audience *audience = NEW(struct audience);
    audience->caller = *caller;
    TAILQ_INIT(&audience->subscriptions);
    TAILQ_INSERT_TAIL(&caller->principal->audiences, audience, entry);
    return audience;
}

static struct audience *audience_of(struct session *session, const struct caller *caller)
{
    if (!session->audience) {
        session->audience = audience_new(caller);
        session->audience->session = session;
        session->audience->changes = ALL_CHANGES;
    }
    return session->audience;
}

static struct subscription *find(const struct audience *audience, const struct link *link,
                                 struct str uri)
{
    TAILQ_FOREACH_SAFE (subscription, &audience->subscriptions, entry)
        if (subscription->link == link && str_is(uri, subscription->uri))
            return subscription;
    return NULL;
}

static size_t weight_of(const struct subscription *subscription)
{
    return strlen(subscription->asked) + SUBSCRIPTION_OVERHEAD;
}

/* `audience` may be NULL. */
static bool is_full(const struct principal *principal, const struct audience *audience)
{
    return principal->subscribed >= MAX_SUBSCRIBED_BYTES ||
           (audience && audience->subscription_count == MAX_SUBSCRIPTIONS);
}

static bool subscribe(struct audience *audience, struct link *link, struct str uri,
                      struct str asked, bool told)
{
    if (find(audience, link, uri))
        return true;
    if (is_full(link->principal, audience))
        return false;
    struct subscription *subscription = NEW(struct subscription);
    *subscription =
        (struct subscription){.link = link, .uri = copy_text(uri), .asked = copy_text(asked)};
    TAILQ_INSERT_TAIL(&audience->subscriptions, subscription, entry);
    audience->subscription_count++;
    link->principal->subscribed += weight_of(subscription);
    watch_add(link, uri, told);
    watches_resume(link);
    return true;
}

static void unsubscribe(struct audience *audience, struct subscription *subscription)
{
    TAILQ_REMOVE(&audience->subscriptions, subscription, entry);
    audience->subscription_count--;
    audience->caller.principal->subscribed -= weight_of(subscription);
    watch_remove(subscription->link, str_from(subscription->uri));
    free(subscription->uri);
    free(subscription->asked);
    free(subscription);
}

void audience_free(struct audience **slot)
{
    AUTO_FREE struct audience *audience = TAKE(*slot);
    if (!audience)
        return;
    if (audience->stream)
        post_end_stream(audience->stream);
    TAILQ_FOREACH_SAFE (subscription, &audience->subscriptions, entry)
        unsubscribe(audience, subscription);
    TAILQ_REMOVE(&audience->caller.principal->audiences, audience, entry);
}

void audience_open_stream(struct session *session, struct post *post)
{
    struct audience *audience = audience_of(session, &post->caller);
    if (audience->stream)
        post_end_stream(audience->stream);
    audience->stream = post;
    post->audience = audience;
    TAILQ_FOREACH_SAFE (subscription, &audience->subscriptions, entry)
        watches_resume(subscription->link);
}

static bool may_watch(const struct link *link, struct str uri)
{
    struct verdict verdict;
    policy_decide(link->access, &(struct question){SUBJECT_RESOURCE, uri, false, NO_STR}, &verdict);
    return verdict.ruling == RULING_ALLOWED && link->consented;
}

/* Subscribes to those of a JSON array's URIs that are allowed, and writes them to `accepted`. */
static void subscribe_all(struct audience *audience, struct str uris, struct writer *accepted)
{
    struct span_cursor elements = span_elements(uris);
    size_t tried = 0;
    for (struct str value; tried++ < MAX_SUBSCRIPTIONS && span_next_element(&elements, &value);) {
        AUTO_BUFFER struct buffer scratch = {0};
        struct str asked = value.len <= MAX_NAME_BYTES ? span_text(value, &scratch) : NO_STR, uri;
        if (asked.len == 0 || memchr(asked.data, '\0', asked.len))
            continue;
        struct link *link = route_uri(&audience->caller, asked, &uri);
        if (!link || !may_watch(link, uri) ||
            (link->catalogue.revision != REVISION_UNKNOWN &&
             !(link->catalogue.offers & OFFER_SUBSCRIPTIONS)))
            continue;
        if (subscribe(audience, link, uri, asked, false)) {
            write_comma(accepted);
            write_raw(accepted, value);
        }
    }
}

void audience_restore(struct session *session, const struct caller *caller, struct str uris)
{
    AUTO_WRITER struct writer ignored = {0};
    WRITE(&ignored, "[");
    if (uris.len > strlen("[]"))
        subscribe_all(audience_of(session, caller), uris, &ignored);
}

static bool greetings_are_pending(struct call *call)
{
    bool pending = false;
    TAILQ_FOREACH_SAFE (link, &call->caller.principal->links, entry)
        pending |= caller_reaches(&call->caller, link) &&
                   catalogue_need_greeting(link, call->arrived) == PENDING;
    return pending;
}

static void write_subscription_id(struct writer *writer, const struct call *call)
{
    write_optional(writer, "_meta", STR("{"));
    write_optional(writer, META_SUBSCRIPTION, call->request.message.id);
    WRITE(writer, "}");
}

void audience_listen(struct call *call)
{
    struct str filter = message_field(&call->request.message, "notifications");
    struct str uris = span_get(filter, "resourceSubscriptions");
    if (span_type(filter) != SPAN_OBJECT) {
        call_fail(call, "error", FAULT_INVALID_PARAMS, "\"notifications\" must be an object");
        return;
    }
    if (uris.data && greetings_are_pending(call) && call_wait(call, GREETING_PATIENCE))
        return;
    event_del(&call->timer);
    call->stage = STAGE_RUNNING;
    call->audience = audience_new(&call->caller);
    call->audience->listen = call;

    AUTO_OUTGOING struct outgoing out = {0};
    message_begin_request(&out.writer, NO_STR, "notifications/subscriptions/acknowledged");
    WRITE(&out.writer, "{\"notifications\":{");
    for (enum list list = LIST_TOOLS; list <= LIST_RESOURCES; list++) {
        if (str_is(span_get(filter, list_kinds[list].filter), "true")) {
            call->audience->changes |= list_kinds[list].offer_changes;
            write_optional(&out.writer, list_kinds[list].filter, STR("true"));
        }
    }
    if (uris.data) {
        write_optional(&out.writer, "resourceSubscriptions", STR("["));
        subscribe_all(call->audience, uris, &out.writer);
        WRITE(&out.writer, "]");
    }
    WRITE(&out.writer, "}");
    write_subscription_id(&out.writer, call);
    WRITE(&out.writer, "}}");
    if (!call_send(call, &out))
        call_fail(call, "error", FAULT_INVALID_REQUEST, "A listener must accept text/event-stream");
}

void audience_end_listen(struct call *call)
{
    AUTO_WRITER struct writer result = {0};
    WRITE(&result, "{\"resultType\":\"complete\"");
    write_subscription_id(&result, call);
    WRITE(&result, "}");
    call_answer_with(call, buffer_str(&result.text), NULL, NULL);
}

static void add_for_session(struct call *call, bool told)
{
    subscribe(audience_of(call->session, &call->caller), call->link, call->name, call->request.name,
              told);
    session_save(call->session);
}

void audience_add_subscription(struct call *call)
{
    add_for_session(call, true);
}

void audience_subscribe(struct call *call)
{
    const struct catalogue *catalogue = &call->link->catalogue;
    const struct audience *audience = call->session->audience;
    if (catalogue_need_greeting(call->link, call->arrived) == PENDING)
        return;
    if (is_full(call->caller.principal, audience)) {
        call_fail(call, "error", FAULT_OVERLOADED,
                  "A session may have at most %d subscriptions, and a client 4 MiB of them",
                  MAX_SUBSCRIPTIONS);
    } else if (catalogue->revision != STATELESS) {
        relay_start(call);
    } else if (!(catalogue->offers & OFFER_SUBSCRIPTIONS)) {
        call_fail(call, "error", FAULT_UNKNOWN_METHOD, "Server \"%s\" offers no subscriptions",
                  call->link->name);
    } else {
        add_for_session(call, false);
        call_answer_with(call, STR("{}"), NULL, NULL);
    }
}

void audience_unsubscribe(struct call *call)
{
    struct audience *audience = call->session->audience;
    struct subscription *subscription = audience ? find(audience, call->link, call->name) : NULL;
    if (subscription) {
        unsubscribe(audience, subscription);
        session_save(call->session);
    }
    call_answer_with(call, STR("{}"), NULL, NULL);
}

void audiences_review(struct principal *principal, bool policy_changed)
{
    TAILQ_FOREACH_SAFE (audience, &principal->audiences, entry) {
        TAILQ_FOREACH_SAFE (subscription, &audience->subscriptions, entry) {
            const struct link *link = subscription->link;
            if (principal_link(principal, str_from(link->name)) != link ||
                !may_watch(link, str_from(subscription->uri)))
                unsubscribe(audience, subscription);
        }
        for (enum list list = LIST_TOOLS; policy_changed && list <= LIST_RESOURCES; list++)
            audience_announce(audience, list);
    }
}

bool audiences_await(const struct link *link)
{
    TAILQ_FOREACH_SAFE (audience, &link->principal->audiences, entry)
        TAILQ_FOREACH_SAFE (subscription, &audience->subscriptions, entry)
            if (subscription->link == link && (audience->stream || audience->listen))
                return true;
    return false;
}
