#include "gateway/fetch.h"

#include "base/memory.h"
#include "base/text.h"
#include "gateway/link.h"
#include "gateway/pulse.h"

#define MAX_LIST_BYTES (32 * MIB)
#define TIME_LIMIT MINUTE
enum { MAX_PAGES = 5000, QUOTED_BYTES = 200 };

struct fetch {
    struct query query;
    struct link *link;
    enum list list;
    int64_t as_of;
    size_t pages, count;
    struct writer items;
    struct buffer cursor; /* a JSON string */
    struct event *timer;
};

void fetch_cancel(struct fetch *fetch)
{
    if (!fetch)
        return;
    query_cancel(&fetch->query, "no longer needed");
    writer_free(&fetch->items);
    buffer_free(&fetch->cursor);
    event_free(fetch->timer);
    free(fetch);
}

static void write_page_request(struct query *query, struct str id, struct outgoing *out)
{
    struct fetch *fetch = (struct fetch *)query;
    if (fetch->pages++ == 0) {
        fetch->as_of = clock_steady();
        timer_start(fetch->timer, TIME_LIMIT);
    }
    AUTO_BUFFER struct buffer fields = {0};
    if (fetch->cursor.len > 0)
        buffer_printf(&fields, "\"cursor\":%s", buffer_text(&fetch->cursor));
    write_own_request(&out->writer, query->instance->voice, id, list_kinds[fetch->list].method,
                      buffer_str(&fields));
}

static void fail(struct query *query, const char *reason)
{
    struct fetch *fetch = (struct fetch *)query;
    catalogue_fetch_failed(fetch->link, fetch->list, reason);
    fetch_cancel(fetch);
}

static void finish(struct fetch *fetch)
{
    WRITE(&fetch->items, "]");
    catalogue_fetched(fetch->link, fetch->list, fetch->as_of, buffer_take(&fetch->items.text));
    fetch_cancel(fetch);
}

static void take_error(struct fetch *fetch, const struct message *reply)
{
    bool offered = fetch->link->catalogue.offers & list_kinds[fetch->list].offer;
    if (fetch->pages == 1 && (!offered || message_error_code(reply) == FAULT_UNKNOWN_METHOD)) {
        finish(fetch);
        return;
    }
    struct error err;
    error_set(&err, "it answered with the error %.*s",
              STR_ARG(utf8_head(message_field(reply, "message"), QUOTED_BYTES)));
    fail(&fetch->query, err.message);
}

static void take_page(struct query *query, const struct incoming *incoming)
{
    struct fetch *fetch = (struct fetch *)query;
    const struct message *reply = &incoming->message;
    if (reply->kind == MESSAGE_ERROR) {
        take_error(fetch, reply);
        return;
    }
    struct str page = message_field(reply, list_kinds[fetch->list].field);
    struct span_cursor elements = span_elements(page);
    bool fits = fetch->items.text.len + page.len <= MAX_LIST_BYTES && fetch->pages <= MAX_PAGES;
    for (struct str element; fits && span_next_element(&elements, &element);) {
        write_comma(&fetch->items);
        write_raw(&fetch->items, element);
        fits = ++fetch->count <= MAX_DEFINITIONS;
    }
    /* The empty string is a cursor like any other, but some servers end with it, and would then
     * give their first page for ever. So the same cursor twice running ends the list. */
    struct str cursor = message_field(reply, "nextCursor");
    if (!fits) {
        fail(query, "the list has more than 32 MiB, 50000 items or 5000 pages");
    } else if (span_type(cursor) != SPAN_STRING || str_equal(buffer_str(&fetch->cursor), cursor)) {
        finish(fetch);
    } else {
        fetch->cursor.len = 0;
        buffer_add(&fetch->cursor, cursor);
        instance_submit(fetch->link->instance, query);
    }
}

static void time_out(ON_EVENT(context))
{
    struct fetch *fetch = context;
    struct instance *instance = fetch->query.instance;
    fail(&fetch->query, "it took more than a minute");
    pulse_check(instance);
}

struct fetch *fetch_start(struct instance *instance, enum list list)
{
    static const struct query_handler handler = {write_page_request, take_page, fail};
    struct fetch *fetch = NEW(struct fetch);
    fetch->query.handler = &handler;
    fetch->link = instance->link;
    fetch->list = list;
    fetch->timer = evtimer_new(instance->gateway->loop, time_out, fetch);
    WRITE(&fetch->items, "[");
    instance_submit(instance, &fetch->query);
    return fetch;
}
