#include "gateway/listing.h"

#include "base/memory.h"
#include "gateway/greeting.h"
#include "gateway/lease.h"
#include "gateway/route.h"
#include "mcp/to_client.h"

/* One slow server does not hold up the others' tools for longer than this. */
#define PATIENCE (8 * SECOND)

struct listing {
    struct parcel *result;
    struct digest digest;
};

static void listing_free(void *context)
{
    struct listing *listing = context;
    parcel_release(&listing->result);
    free(listing);
}

void listings_forget(struct principal *principal)
{
    map_clear(&principal->listings, listing_free);
}

/* Resources come and go without notice, so they are always asked for. */
static int64_t wanted_age(const struct call *call, const struct link *link)
{
    enum list list = call->request.method->list;
    return list >= LIST_RESOURCES ? call->arrived : catalogue_current(link, list, call->arrived);
}

static enum readiness need(const struct call *call, struct link *link)
{
    return catalogue_need(link, call->request.method->list, wanted_age(call, link), call->arrived);
}

static void write_items(struct writer *result, const struct call *call, const struct link *link)
{
    enum list list = call->request.method->list;
    const struct shelf *shelf = &link->catalogue.sections[list].shelf;
    struct delivery delivery = {link->catalogue.revision, call->request.revision,
                                call->caller.server[0] ? NULL : link->name, NO_STR};
    for (size_t i = 0; i < shelf->count; i++) {
        const struct definition *item = &shelf->items[i];
        if (!is_listable(link->access, list, item->name) ||
            (item->bad_mirrors && delivery.to == STATELESS))
            continue;
        write_comma(result);
        write_definition(result, list, item->json, item->name, &delivery);
    }
}

/* Returns false, and says why, if the server has to be left out. */
static bool can_list(const struct call *call, struct link *link, struct buffer *why)
{
    enum list list = call->request.method->list;
    struct section *section = &link->catalogue.sections[list];
    enum readiness readiness = need(call, link);
    if (catalogue_withholds(link, list)) {
        /* With nothing listed, no read would ever ask. */
        link_await_consent(link);
        buffer_printf(why, "Server \"%s\" lists its resources once a person has consented",
                      link->name);
    } else if (readiness == FAILED) {
        catalogue_explain_failure(link, list, why);
    } else if (readiness == PENDING && !section->known) {
        buffer_printf(why, "Server \"%s\" has not answered yet", link->name);
    } else {
        /* Without its last answer, a server that is always slow would never be listed. */
        section->served_stale |= readiness == PENDING;
        return true;
    }
    section->missed = true;
    return false;
}

static struct listing *listing_new(const struct call *call)
{
    enum list list = call->request.method->list;
    AUTO_WRITER struct writer result = {0};
    AUTO_WRITER struct writer missing = {0};
    WRITE(&missing, "{\"postern/unavailable\":{");
    size_t none_missing = missing.text.len;
    WRITE(&result, "{");
    write_optional(&result, list_kinds[list].field, STR("["));
    TAILQ_FOREACH_SAFE (shared, &call->caller.principal->links, entry) {
        struct link *link = lease_or_link(call->session, shared);
        if (!caller_reaches(&call->caller, link))
            continue;
        AUTO_BUFFER struct buffer why = {0};
        if (can_list(call, link, &why)) {
            write_items(&result, call, link);
        } else {
            write_name(&missing, link->name);
            write_string(&missing, buffer_str(&why));
        }
    }
    WRITE(&result, "]");
    struct str meta = NO_STR;
    if (missing.text.len > none_missing) {
        WRITE(&missing, "}}");
        meta = buffer_str(&missing.text);
    }
    if (call->request.revision == STATELESS)
        write_stateless_fields(&result, meta, greeting_server_info(&call->caller));
    else
        write_optional(&result, "_meta", meta);
    WRITE(&result, "}");

    struct listing *listing = NEW(struct listing);
    listing->digest = digest_of(buffer_str(&result.text));
    listing->result = parcel_new(&call->caller.principal->buffered);
    listing->result->bytes = buffer_take(&result.text);
    return listing;
}

/* Returns false if the call waits or has failed. */
static bool await_servers(struct call *call, bool *complete)
{
    *complete = true;
    if (call->caller.server[0]) {
        call->link = caller_link(&call->caller, str_from(call->caller.server));
        return await_list(call, call->request.method->list, wanted_age(call, call->link));
    }
    bool pending = false;
    TAILQ_FOREACH_SAFE (shared, &call->caller.principal->links, entry) {
        struct link *link = lease_or_link(call->session, shared);
        enum readiness readiness = need(call, link);
        pending |= readiness == PENDING;
        *complete &= readiness == READY;
    }
    return !pending || !call_wait(call, PATIENCE);
}

void listing_answer(struct call *call)
{
    const struct request *request = &call->request;
    struct str cursor = message_field(&request->message, "cursor");
    bool complete;
    if (span_type(cursor) > SPAN_NULL && !span_is(cursor, "")) {
        call_fail(call, "error", FAULT_INVALID_PARAMS,
                  "Invalid cursor: every list is a single page");
        return;
    }
    if (!await_servers(call, &complete))
        return;

    /* What is kept serves all of a principal's sessions. */
    complete &= !call->session || call->session->lease_count == 0;
    struct map *kept = &call->caller.principal->listings;
    char key[sizeof call->caller.server + 2] = {(char)request->method->list,
                                                (char)request->revision};
    memcpy(key + 2, call->caller.server, strlen(call->caller.server));
    struct listing *listing = complete ? map_get(kept, (struct str){key, sizeof key}) : NULL;
    if (!listing)
        listing = listing_new(call);
    if (complete)
        map_put(kept, (struct str){key, sizeof key}, listing);
    call_answer_with(call, buffer_str(&listing->result->bytes), listing->result, &listing->digest);
    if (!complete)
        listing_free(listing);
}
