#include "gateway/route.h"

#include "mcp/names.h"

/* A name that is not listed makes the gateway ask again, but no more often than this. */
#define RECENT SECOND
#define SEARCH_LIMIT (10 * SECOND)

bool await_list(struct call *call, enum list list, int64_t as_of)
{
    enum readiness readiness = catalogue_need(call->link, list, as_of, call->arrived);
    if (readiness != FAILED)
        return readiness == READY;
    AUTO_BUFFER struct buffer why = {0};
    catalogue_explain_failure(call->link, list, &why);
    return call_fail(call, "failed", FAULT_SERVER_FAILED, "%s", buffer_text(&why));
}

bool await_definition(struct call *call, const struct map *index, struct str key,
                      const struct definition **found)
{
    enum list list = call->request.list;
    int64_t current = catalogue_current(call->link, list, call->arrived);
    if (!await_list(call, list, current))
        return false;
    *found = map_get(index, key);
    return *found || await_list(call, list, call->arrived - RECENT);
}

static bool route_name(struct call *call)
{
    struct str name;
    if (!name_split(call->request.name, &call->asked_server, &name))
        return true;
    call->link = caller_link(&call->caller, call->asked_server);
    call->name = name;
    call->qualified = true;
    if (!call->link || !name_is_shortened(name))
        return true;

    const struct shelf *shelf = &call->link->catalogue.sections[call->request.list].shelf;
    const struct definition *definition;
    if (!await_definition(call, &shelf->by_short_name, name, &definition))
        return false;
    if (definition) {
        call->name_storage.len = 0;
        buffer_add(&call->name_storage, definition->name);
        call->name = buffer_str(&call->name_storage);
    } else {
        call->link = NULL;
    }
    return true;
}

static bool may_serve(const struct link *link, struct str uri)
{
    return is_listable(link->access, LIST_RESOURCES, uri) &&
           (link->catalogue.revision == REVISION_UNKNOWN ||
            (link->catalogue.offers & OFFER_RESOURCES));
}

/* How strongly a server lays claim to a URI. */
enum claim { CLAIM_NONE, CLAIM_TEMPLATE, CLAIM_LISTED };

static enum claim claim_of(const struct link *link, struct str uri)
{
    const struct section *sections = link->catalogue.sections;
    const struct shelf *templates = &sections[LIST_TEMPLATES].shelf;
    if (map_get(&sections[LIST_RESOURCES].shelf.by_name, uri) || map_get(&templates->by_name, uri))
        return CLAIM_LISTED;
    for (size_t i = 0; i < templates->count; i++) {
        struct str fixed, rest;
        if (str_split(templates->items[i].name, STR("{"), &fixed, &rest) && fixed.len > 0 &&
            str_starts_with(uri, fixed))
            return CLAIM_TEMPLATE;
    }
    return CLAIM_NONE;
}

/* The servers that may have a URI. */
struct candidates {
    size_t count;
    enum claim strongest;
    struct link *winner; /* NULL if several make that claim */
};

static struct candidates find_candidates(const struct principal *principal, struct str uri)
{
    struct candidates found = {0};
    TAILQ_FOREACH_SAFE (link, &principal->links, entry) {
        if (!may_serve(link, uri))
            continue;
        enum claim claim = claim_of(link, uri);
        if (found.count++ == 0 || claim > found.strongest) {
            found.strongest = claim;
            found.winner = link;
        } else if (claim == found.strongest) {
            found.winner = NULL;
        }
    }
    return found;
}

struct link *route_uri(const struct caller *caller, struct str uri, struct str *own)
{
    struct str server = str_from(caller->server);
    *own = uri;
    if (server.len > 0 || uri_split(uri, &server, own))
        return principal_link(caller->principal, server);
    return find_candidates(caller->principal, uri).winner;
}

/* Every candidate is heard, so that a quick server cannot take over a slower one's URI. */
bool route_is_pending(const struct call *call, struct str uri)
{
    struct str ignored;
    if (call->caller.server[0] || uri_split(uri, &ignored, &ignored) ||
        find_candidates(call->caller.principal, uri).count < 2)
        return false;
    bool pending = false;
    TAILQ_FOREACH_SAFE (link, &call->caller.principal->links, entry)
        for (enum list list = LIST_RESOURCES; list <= LIST_TEMPLATES; list++)
            pending |= may_serve(link, uri) &&
                       catalogue_need(link, list, call->arrived - RECENT, call->arrived) == PENDING;
    return pending;
}

/* A URI that a model took from a text does not name its server. */
static bool route_plain_uri(struct call *call)
{
    const struct principal *principal = call->caller.principal;
    struct str uri = call->request.name;
    if (route_is_pending(call, uri))
        return call_wait(call, SEARCH_LIMIT)
                   ? false
                   : call_fail(call, "timeout", FAULT_TIMEOUT,
                               "Not every server that may have this resource has answered; name "
                               "one by adding #postern=SERVER to the URI");
    call->link = route_uri(&call->caller, uri, &call->name);
    if (!call->link && find_candidates(principal, uri).strongest != CLAIM_NONE)
        return call_fail(call, "failed", FAULT_INVALID_PARAMS,
                         "Several servers have this resource; name one by adding #postern=SERVER "
                         "to the URI, as resources/list does");
    return true;
}

bool route(struct call *call)
{
    const struct request *request = &call->request;
    call->link = NULL;
    if (call->caller.server[0]) {
        call->link = caller_link(&call->caller, str_from(call->caller.server));
        call->name = request->name;
        return true;
    }
    if (request->list < LIST_RESOURCES)
        return route_name(call);
    call->qualified = uri_split(request->name, &call->asked_server, &call->name);
    if (!call->qualified)
        return route_plain_uri(call);
    call->link = caller_link(&call->caller, call->asked_server);
    return true;
}
