#include "gateway/audience.h"

#include "base/memory.h"
#include "gateway/lease.h"
#include "gateway/relay.h"
#include "gateway/route.h"
#include "gateway/watch.h"

#define ALL_CHANGES (OFFER_TOOL_CHANGES | OFFER_PROMPT_CHANGES | OFFER_RESOURCE_CHANGES)
#define PATIENCE (8 * SECOND)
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
        session->audience->caller.session = session->audience->session = session;
        session->audience->changes = ALL_CHANGES;
    }
    return session->audience;
}

/* `audience` may be NULL. */
static struct subscription *find(const struct audience *audience, struct str asked)
{
    if (audience)
        TAILQ_FOREACH_SAFE (subscription, &audience->subscriptions, entry)
            if (str_is(asked, subscription->asked))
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
           (audience && audience->subscription_count >= MAX_SUBSCRIPTIONS);
}

static void subscribe(struct audience *audience, struct link *link, struct str uri,
                      struct str asked, bool told)
{
    if (find(audience, asked))
        return;
    struct subscription *subscription = NEW(struct subscription);
    *subscription =
        (struct subscription){.link = link, .uri = copy_text(uri), .asked = copy_text(asked)};
    TAILQ_INSERT_TAIL(&audience->subscriptions, subscription, entry);
    audience->subscription_count++;
    link->principal->subscribed += weight_of(subscription);
    watch_add(link, uri, told);
    watches_resume(link);
}

static void unsubscribe(struct audience *audience, struct subscription *subscription)
{
    TAILQ_REMOVE(&audience->subscriptions, subscription, entry);
    audience->subscription_count--;
    audience->caller.principal->subscribed -= weight_of(subscription);
    audience->caller.principal->unsubscribed_at = clock_steady();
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
    audience_catch_up(audience);
}

/* NULL if nothing stands against it. */
static const char *obstacle_to_watch(const struct link *link, struct str uri)
{
    if (!link || !is_listable(link->access, LIST_RESOURCES, uri))
        return "the policy does not allow this resource";
    return link->consented ? NULL : "a person's consent is awaited";
}

void audience_save(const struct audience *audience, struct writer *out)
{
    WRITE(out, "[");
    if (audience) {
        TAILQ_FOREACH_SAFE (subscription, &audience->subscriptions, entry) {
            write_comma(out);
            buffer_printf(&out->text, "{\"server\":\"%s\",\"uri\":", subscription->link->name);
            write_string(out, str_from(subscription->uri));
            write_name(out, "asked");
            write_string(out, str_from(subscription->asked));
            WRITE(out, "}");
        }
    }
    WRITE(out, "]");
}

void audience_restore(struct session *session, const struct caller *caller, struct str saved)
{
    struct span_cursor elements = span_elements(saved);
    for (struct str element; span_next_element(&elements, &element);) {
        AUTO_BUFFER struct buffer first = {0};
        AUTO_BUFFER struct buffer second = {0};
        struct link *link = lease_for_session(
            session,
            principal_link(caller->principal, span_text(span_get(element, "server"), &first)));
        struct str uri = span_text(span_get(element, "uri"), &first);
        if (!obstacle_to_watch(link, uri) && !is_full(caller->principal, NULL))
            subscribe(audience_of(session, caller), link, uri,
                      span_text(span_get(element, "asked"), &second), false);
    }
}

/* Walks the first MAX_SUBSCRIPTIONS of a listen's URIs. It frees itself at the end. */
struct uri_cursor {
    struct span_cursor elements;
    size_t count;
    struct buffer scratch;
};

static bool next_uri(struct uri_cursor *cursor, struct str *uri)
{
    for (struct str value;
         cursor->count++ < MAX_SUBSCRIPTIONS && span_next_element(&cursor->elements, &value);) {
        cursor->scratch.len = 0;
        *uri = value.len <= MAX_NAME_BYTES ? span_text(value, &cursor->scratch) : NO_STR;
        if (uri->len > 0)
            return true;
    }
    buffer_free(&cursor->scratch);
    return false;
}

static bool servers_are_pending(struct call *call, struct str uris)
{
    bool pending = false;
    struct uri_cursor cursor = {.elements = span_elements(uris)};
    for (struct str asked, uri; next_uri(&cursor, &asked);) {
        pending |= route_is_pending(call, asked);
        struct link *link = route_uri(&call->caller, asked, &uri);
        pending |= !obstacle_to_watch(link, uri) &&
                   catalogue_need_greeting(link, call->arrived) == PENDING;
    }
    return pending;
}

/* The listen goes on without that URI, so the refusal gets a record of its own. */
static void record_refusal(const struct call *call, const struct link *link, struct str uri,
                           const char *reason)
{
    struct audit_request record = {.method = call->request.method_name, .tool = uri};
    record_caller(&record, &call->caller);
    if (link)
        record.server = str_from(link->name);
    struct fault fault;
    fault_set(&fault, FAULT_REFUSED, HTTP_OK, "%s", reason);
    recorder_refuse(gateway_of(call)->recorder, &call->caller, &record, &fault);
}

static bool is_within_rates(struct link *link, struct str uri)
{
    struct verdict verdict;
    int64_t wait;
    policy_decide(link->access, &(struct question){SUBJECT_RESOURCE, uri, false, NO_STR}, &verdict);
    return !rate_meter_take(&link->principal->rates, &verdict, clock_steady(), &wait);
}

static bool listen_to(struct call *call, struct str asked)
{
    struct str uri;
    struct link *link = route_uri(&call->caller, asked, &uri);
    if (link && !link->consented && is_listable(link->access, LIST_RESOURCES, uri))
        link_await_consent(link);
    const char *obstacle = obstacle_to_watch(link, uri);
    if (!obstacle && !is_within_rates(link, uri))
        obstacle = "a rate limit is reached";
    if (obstacle) {
        record_refusal(call, link, uri, obstacle);
        return false;
    }
    if (is_full(link->principal, call->audience) ||
        (link->catalogue.revision != REVISION_UNKNOWN &&
         !(link->catalogue.offers & OFFER_SUBSCRIPTIONS)))
        return false;
    subscribe(call->audience, link, uri, asked, false);
    return true;
}

/* Subscribes to those of a JSON array's URIs that are allowed, and writes them to `accepted`. */
static void listen_to_all(struct call *call, struct str uris, struct writer *accepted)
{
    struct uri_cursor cursor = {.elements = span_elements(uris)};
    for (struct str asked; next_uri(&cursor, &asked);) {
        if (listen_to(call, asked)) {
            write_comma(accepted);
            write_string(accepted, asked);
        }
    }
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
    if (servers_are_pending(call, uris) && call_wait(call, PATIENCE))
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
        listen_to_all(call, uris, &out.writer);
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
    /* Another session's unsubscribing may have reached the server after this request. */
    add_for_session(call, call->caller.principal->unsubscribed_at < call->arrived);
}

void audience_subscribe(struct call *call)
{
    const struct catalogue *catalogue = &call->link->catalogue;
    const struct audience *audience = call->session->audience;
    if (catalogue_need_greeting(call->link, call->arrived) == PENDING)
        return;
    if (is_full(call->caller.principal, audience) && !find(audience, call->request.name)) {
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
    struct subscription *subscription = find(audience, call->request.name);
    if (subscription) {
        unsubscribe(audience, subscription);
        session_save(call->session);
    }
    call_answer_with(call, STR("{}"), NULL, NULL);
}

/* A reload that changes `instance` changes which instance a session is served by. */
static void rehome(const struct audience *audience, struct subscription *subscription,
                   struct link *link)
{
    link = audience->session ? lease_for_session(audience->session, link) : link;
    if (link == subscription->link)
        return;
    watch_remove(take_as(subscription->link, link), str_from(subscription->uri));
    watch_add(link, str_from(subscription->uri), false);
}

static bool drop_disallowed(struct audience *audience)
{
    size_t before = audience->subscription_count;
    TAILQ_FOREACH_SAFE (subscription, &audience->subscriptions, entry) {
        struct link *link = caller_link(&audience->caller, str_from(subscription->link->name));
        if (obstacle_to_watch(link, str_from(subscription->uri)))
            unsubscribe(audience, subscription);
        else
            rehome(audience, subscription, link);
    }
    return audience->subscription_count < before;
}

void audiences_review(struct principal *principal)
{
    TAILQ_FOREACH_SAFE (audience, &principal->audiences, entry) {
        audience_catch_up(audience);
        if (!drop_disallowed(audience))
            continue;
        /* What a listener was acknowledged no longer holds, and only the end can tell it so. */
        if (audience->listen)
            audience_end_listen(audience->listen);
        else
            session_save(audience->session);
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
