#include "gateway/watch.h"

#include "base/memory.h"
#include "gateway/audience.h"
#include "gateway/capacity.h"
#include "gateway/pulse.h"

#define PAUSE_BEFORE_RELISTEN SECOND

struct listen {
    struct query query;
    struct instance *instance;
};

static struct instance *ready_instance(const struct link *link)
{
    struct instance *instance = link->instance;
    bool ready = instance && instance->transport && !instance->handshake && !instance->bare;
    return ready ? instance : NULL;
}

static void write_uri(struct str uri, void *count, void *writer)
{
    (void)count;
    write_comma(writer);
    write_string(writer, uri);
}

static void write_listen(struct query *query, struct str id, struct outgoing *out)
{
    const struct instance *instance = query->instance;
    AUTO_WRITER struct writer fields = {0};
    WRITE(&fields, "\"notifications\":{");
    for (enum list list = LIST_TOOLS; list <= LIST_RESOURCES; list++)
        if (instance->offers & list_kinds[list].offer_changes)
            write_optional(&fields, list_kinds[list].filter, STR("true"));
    if (instance->link->watches.count > 0) {
        write_optional(&fields, "resourceSubscriptions", STR("["));
        map_each(&instance->link->watches, write_uri, &fields);
        WRITE(&fields, "]");
    }
    WRITE(&fields, "}");
    write_own_request(&out->writer, instance->voice, id, "subscriptions/listen",
                      buffer_str(&fields.text));
}

static void listen_failed(struct query *query, const char *reason)
{
    (void)reason;
    free(TAKE(((struct listen *)query)->instance->listen));
}

static void listen_ended(struct query *query, const struct incoming *reply)
{
    if (reply->message.kind == MESSAGE_RESULT)
        timer_start(((struct listen *)query)->instance->listen_timer, PAUSE_BEFORE_RELISTEN);
    listen_failed(query, NULL);
}

/* A stateless server's subscription cannot be changed, only replaced. The new one comes first,
 * so that no change falls between the two. */
static void listen_anew(struct instance *instance)
{
    static const struct query_handler handler = {write_listen, listen_ended, listen_failed};
    const unsigned changes =
        OFFER_TOOL_CHANGES | OFFER_PROMPT_CHANGES | OFFER_RESOURCE_CHANGES | OFFER_SUBSCRIPTIONS;
    if (!(instance->offers & changes))
        return;
    AUTO_FREE struct query *replaced = instance->listen;
    struct listen *listen = NEW(struct listen);
    *listen = (struct listen){{.handler = &handler, .in_background = true}, instance};
    instance->listen = &listen->query;
    instance_send_query(instance, instance->listen);
    if (replaced)
        query_cancel(replaced, "replaced");
}

void watches_take_cancellation(struct instance *instance, struct str id)
{
    if (!instance->listen || instance_find_query(instance, id) != instance->listen)
        return;
    query_fail(instance->listen, "the server cancelled it");
    timer_start(instance->listen_timer, PAUSE_BEFORE_RELISTEN);
}

static void tell_of(struct instance *instance, const char *method, struct str uri)
{
    AUTO_BUFFER struct buffer fields = {0};
    buffer_add(&fields, STR("\"uri\":"));
    span_quote(&fields, uri);
    instance_run_errand(instance, method, buffer_str(&fields));
}

static void tell_change(struct link *link, const char *method, struct str uri)
{
    struct instance *instance = ready_instance(link);
    if (!instance)
        return;
    /* Changes would pile up for ever before a server that does not read. */
    if (instance_is_behind(instance))
        pulse_check(instance);
    if (instance->voice.revision == STATELESS)
        run_soon(instance->listen_timer);
    else
        tell_of(instance, method, uri);
}

void watches_renew(struct instance *instance)
{
    if (ready_instance(instance->link))
        listen_anew(instance);
}

void watch_add(struct link *link, struct str uri, bool told)
{
    size_t *count = map_get(&link->watches, uri);
    if (!count) {
        count = NEW(size_t);
        map_put(&link->watches, uri, count);
        if (!told)
            tell_change(link, "resources/subscribe", uri);
    }
    ++*count;
}

void watch_remove(struct link *link, struct str uri)
{
    size_t *count = map_get(&link->watches, uri);
    if (count && --*count == 0) {
        free(map_remove(&link->watches, uri));
        tell_change(link, "resources/unsubscribe", uri);
    }
}

bool watches_are_live(const struct link *link)
{
    return link->watches.count > 0 && audiences_await(link);
}

static bool lack_instance(const struct link *link)
{
    return !link->instance && link->consented && watches_are_live(link);
}

void watches_resume(struct link *link)
{
    if (lack_instance(link) && !link_instance(link, clock_steady()))
        link_retry_later(link);
}

void watches_tend(struct link *link)
{
    if (lack_instance(link) && !capacity_make_room_from_spares(link->principal))
        link_retry_later(link);
    else
        watches_resume(link);
}

static void subscribe_again(struct str uri, void *count, void *instance)
{
    (void)count;
    tell_of(instance, "resources/subscribe", uri);
}

void watches_restore(struct instance *instance)
{
    if (instance->voice.revision == STATELESS)
        listen_anew(instance);
    else
        map_each(&instance->link->watches, subscribe_again, instance);
}
