#include "cli/bridge.h"

#define CANCELLED "notifications/cancelled"
enum { MAX_CANCELLATIONS = 50 };

/* A request that the gateway will refuse is sent all the same, so that the refusal is on record. */
static void read_request(struct errand *errand)
{
    struct request *request = &errand->request;
    struct fault ignored;
    bool readable = request_open(request, &ignored);
    request->revision = request_is_stateless(request, NO_STR) ? STATELESS : NEWEST_HANDSHAKE;
    if (!readable || !request_read_method(request, &ignored))
        request->name = NO_STR;
    if (request->revision != STATELESS && str_is(request->method_name, "initialize"))
        errand->kind = ERRAND_INITIALIZE;
    else if (request->method && request->method->action == ACTION_LISTEN)
        errand->kind = ERRAND_LISTEN;
}

struct errand *bridge_ask(struct bridge *bridge, struct str request)
{
    struct errand *errand = errand_new(bridge, ERRAND_REQUEST, request, true);
    CLEANUP(json_scan_free) struct json_scanner scanner = {0};
    struct str text = buffer_str(&errand->text);
    struct error err;
    if (json_scan_finish(&scanner, text, &err) &&
        message_read(&errand->request.message, text, &scanner, &err))
        read_request(errand);
    return errand;
}

static struct errand *find(const struct errands *errands, struct str id)
{
    TAILQ_FOREACH_SAFE (errand, errands, entry)
        if (id.data && errand->number && errand->kind != ERRAND_NOTE &&
            errand->kind != ERRAND_INITIALIZE && str_equal(errand->request.message.id, id))
            return errand;
    return NULL;
}

/* Returns false if the gateway must be told. A stateless request is cancelled by closing it. */
static bool cancel_here(struct bridge *bridge, struct str id)
{
    struct errand *errand = find(&bridge->running, id);
    if (errand && errand->request.revision != STATELESS) {
        errand->cancelled = true;
        bridge_tick_later(bridge);
        return false;
    }
    errand = errand ? errand : find(&bridge->waiting, id);
    if (errand)
        errand_free(errand);
    return errand != NULL;
}

/* A cancellation has a connection of its own, and so may have overtaken its request. */
void bridge_repeat_cancellations(struct bridge *bridge)
{
    TAILQ_FOREACH_SAFE (errand, &bridge->running, entry) {
        if (!errand->cancelled)
            continue;
        bridge_tick_later(bridge);
        if (++errand->cancellations > MAX_CANCELLATIONS) {
            errand_free(errand);
            continue;
        }
        AUTO_WRITER struct writer note = {0};
        message_begin_request(&note, NO_STR, CANCELLED);
        buffer_printf(&note.text, "{\"requestId\":%.*s}}", STR_ARG(errand->request.message.id));
        errand_new(bridge, ERRAND_NOTE, buffer_str(&note.text), false);
    }
}

static void decline(struct str id, void *value, void *bridge)
{
    (void)value;
    struct fault fault;
    fault_set(&fault, FAULT_INTERNAL, HTTP_OK, "The client has gone");
    AUTO_WRITER struct writer response = {0};
    fault_write(&response, &fault, id);
    errand_new(bridge, ERRAND_NOTE, buffer_str(&response.text), false);
}

/* Once the input has ended, a call that waits for the client would wait in vain. */
void bridge_decline_requests(struct bridge *bridge)
{
    map_each(&bridge->asked, decline, bridge);
    map_clear(&bridge->asked, NULL);
}

/* Returns false if the note goes no further. Without a session, the gateway has no use for any. */
static bool read_note(struct errand *errand)
{
    struct bridge *bridge = errand->bridge;
    const struct message *message = &errand->request.message;
    errand->kind = ERRAND_NOTE;
    if (message->id.data)
        map_remove(&bridge->asked, message->id);
    if (span_is(message->method, CANCELLED) &&
        cancel_here(bridge, message_field(message, "requestId")))
        return false;
    return bridge->shakes_hands;
}

/* A client would wait for ever for an answer without its id, so the id is looked for even in a line
 * that is nested too deep, or is not UTF-8. A response's id is not the client's own. */
static struct str salvage_id(struct str line)
{
    struct str text = str_trim(line), id = NO_STR;
    struct span_cursor members = span_members(text.len >= strlen("{}") ? text : NO_STR);
    for (struct str key, value; span_next_member(&members, &key, &value);) {
        if (str_is(key, "\"result\"") || str_is(key, "\"error\""))
            return NO_STR;
        id = str_is(key, "\"id\"") ? value : id;
    }
    struct error err;
    return is_identifier(id) && json_validate(id, &err) ? id : NO_STR;
}

void bridge_take_line(void *context, struct str line, const char *problem)
{
    struct bridge *bridge = context;
    struct fault fault;
    if (problem) {
        fault_set(&fault, FAULT_PARSE, HTTP_BAD_REQUEST, "Invalid JSON: %s", problem);
        bridge_write_fault(bridge, &fault, salvage_id(line));
        return;
    }
    bool is_batch = span_type(str_trim(line)) == SPAN_ARRAY;
    struct errand *errand =
        errand_new(bridge, is_batch ? ERRAND_BATCH : ERRAND_REQUEST, line, false);
    struct message *message = &errand->request.message;
    struct error err;
    if (is_batch)
        return;
    if (!message_read(message, buffer_str(&errand->text), &bridge->pipes.lines.scanner, &err)) {
        fault_set(&fault, FAULT_INVALID_REQUEST, HTTP_BAD_REQUEST, "Invalid request: %s",
                  err.message);
        bridge_write_fault(bridge, &fault, salvage_id(line));
        errand_free(errand);
    } else if (message->kind == MESSAGE_REQUEST) {
        read_request(errand);
        bridge->shakes_hands |= errand->kind == ERRAND_INITIALIZE;
    } else if (!read_note(errand)) {
        errand_free(errand);
    }
}
