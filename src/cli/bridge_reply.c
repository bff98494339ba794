#include "cli/bridge.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/starter.h"
#include "mcp/to_server.h"

#define MAX_BACKLOG (4 * MIB)
#define RETRY_PAUSE (50 * MILLISECOND)

/* A restart gets this long before a gateway is started in its place. */
#define RESTART_GRACE (5 * SECOND)
#define PATIENCE (30 * SECOND)

enum { HTTP_BAD_GATEWAY = 502 };

bool bridge_has_room(const struct bridge *bridge)
{
    return pipes_backlog(&bridge->pipes) < MAX_BACKLOG;
}

void bridge_write_fault(struct bridge *bridge, const struct fault *fault, struct str id)
{
    AUTO_WRITER struct writer out = {0};
    fault_write(&out, fault, id);
    pipes_write(&bridge->pipes, buffer_str(&out.text));
    run_soon(bridge->advance);
}

static void write_refusal(struct writer *out, struct str id, struct str error)
{
    WRITE(out, "{\"jsonrpc\":\"2.0\"");
    write_optional(out, "id", id);
    write_optional(out, "error", error);
    WRITE(out, "}");
}

/* Writes nothing if the batch holds no request. */
static void refuse_batch(struct writer *out, struct str batch, struct str error)
{
    struct span_cursor elements = span_elements(str_trim(batch));
    for (struct str element; span_next_element(&elements, &element);) {
        struct str id = span_get(element, "id");
        if (span_get(element, "method").data && is_identifier(id)) {
            buffer_add_byte(&out->text, out->text.len ? ',' : '[');
            write_refusal(out, id, error);
        }
    }
    if (out->text.len)
        WRITE(out, "]");
}

void errand_refuse(struct errand *errand)
{
    const struct message *message = &errand->request.message;
    struct str error = buffer_str(&errand->refusal);
    AUTO_WRITER struct writer out = {0};
    if (errand->kind == ERRAND_BATCH)
        refuse_batch(&out, buffer_str(&errand->text), error);
    else if (errand->number && message->kind == MESSAGE_REQUEST && message->id.data)
        write_refusal(&out, message->id, error);
    if (out.text.len)
        pipes_write(&errand->bridge->pipes, buffer_str(&out.text));
    else if (!errand->bridge->closing)
        log_line("a message to the gateway failed: %.*s", STR_ARG(utf8_head(error, KIB)));
    errand_free(errand);
}

PRINTF_LIKE(3)
static void fail(struct errand *errand, enum fault_code code, const char *format, ...)
{
    AUTO_BUFFER struct buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    errand->refusal.len = 0;
    buffer_printf(&errand->refusal, "{\"code\":%d,\"message\":", code);
    span_quote(&errand->refusal, buffer_str(&text));
    buffer_add_byte(&errand->refusal, '}');
    errand_refuse(errand);
}

/* Any list may have changed while a stream was closed. */
static void announce_changes(struct bridge *bridge, unsigned offers, struct str subscription)
{
    for (enum list list = LIST_TOOLS; list <= LIST_RESOURCES; list++) {
        if (!(offers & list_kinds[list].offer_changes))
            continue;
        AUTO_WRITER struct writer out = {0};
        message_begin_request(&out, NO_STR, list_kinds[list].changed);
        if (subscription.data)
            buffer_printf(&out.text, "{\"_meta\":{\"" META_SUBSCRIPTION "\":%.*s}}}",
                          STR_ARG(subscription));
        else
            WRITE(&out, "{}}");
        pipes_write(&bridge->pipes, buffer_str(&out.text));
    }
}

static void on_stream_opened(void *owner)
{
    struct errand *errand = owner;
    errand->bridge->down_since = 0;
    if (errand->kind != ERRAND_STREAM)
        return;
    errand->renewed = false;
    if (take_as(errand->streamed, true))
        announce_changes(errand->bridge, errand->bridge->session.offers, NO_STR);
}

/* These three return whether the client is to see the message. */

static bool take_notice(struct errand *errand, const struct message *notice)
{
    struct bridge *bridge = errand->bridge;
    if (notice->kind == MESSAGE_REQUEST) {
        map_put(&bridge->asked, notice->id, bridge);
        run_soon(bridge->advance);
    } else if (span_is(notice->method, "notifications/cancelled")) {
        map_remove(&bridge->asked, message_field(notice, "requestId"));
    } else if (span_is(notice->method, "notifications/subscriptions/acknowledged") &&
               take_as(errand->streamed, true)) {
        struct str filter = message_field(notice, "notifications");
        for (enum list list = LIST_TOOLS; list <= LIST_RESOURCES; list++)
            if (str_is(span_get(filter, list_kinds[list].filter), "true"))
                announce_changes(bridge, list_kinds[list].offer_changes,
                                 errand->request.message.id);
        return false;
    }
    return true;
}

static bool take_result(struct errand *errand, const struct message *result)
{
    const struct method *method = errand->request.method;
    /* The gateway ends a listen when it stops, and the client wants it to go on. */
    if (errand->kind == ERRAND_LISTEN)
        return false;
    errand->answered = true;
    if (errand->kind == ERRAND_INITIALIZE)
        bridge_session_opened(errand, result);
    else if (method && errand->request.revision != STATELESS)
        bridge_session_remember(errand);
    else if (method && method->action == ACTION_LIST && method->list == LIST_TOOLS)
        mirrors_learn(&errand->bridge->mirrors, message_field(result, "tools"));
    return errand->number && !errand->cancelled;
}

static bool may_mirror_better(const struct errand *errand, int code)
{
    return code == FAULT_HEADER_MISMATCH && errand->request.revision == STATELESS &&
           errand->request.name.data && errand->request.list == LIST_TOOLS && !errand->mismatched;
}

static bool session_has_ended(const struct errand *errand, unsigned status)
{
    return status == HTTP_NOT_FOUND && errand->request.revision != STATELESS &&
           errand->bridge->session.id && errand->kind != ERRAND_INITIALIZE && errand->number &&
           !errand->renewed;
}

static bool take_error(struct errand *errand, const struct message *error)
{
    unsigned status = trip_status(errand->trip);
    errand->refusal_code = message_error_code(error);
    errand->answered =
        error->id.data && errand->number && errand->kind != ERRAND_NOTE &&
        !session_has_ended(errand, status) &&
        !(status == HTTP_BAD_REQUEST && may_mirror_better(errand, errand->refusal_code)) &&
        !(errand->streamed && errand->refusal_code == FAULT_OVERLOADED);
    if (!errand->answered) {
        errand->refusal.len = 0;
        buffer_add(&errand->refusal, error->body);
    }
    return errand->answered && !errand->cancelled;
}

static void on_message(void *owner, struct str text)
{
    struct errand *errand = owner;
    struct bridge *bridge = errand->bridge;
    struct message message;
    struct error err;
    json_scan_reset(&bridge->scanner);
    text = str_trim(text);
    if (!json_scan_finish(&bridge->scanner, text, &err))
        return;
    AUTO_BUFFER struct buffer flat = {0};
    if (bridge->scanner.multiline) {
        buffer_add(&flat, text);
        flatten_json(flat.data, flat.len);
        text = buffer_str(&flat);
    }

    bool passes = false;
    if (errand->kind == ERRAND_BATCH && span_type(text) == SPAN_ARRAY)
        passes = errand->answered = true;
    else if (message_read(&message, text, &bridge->scanner, &err))
        passes = message.kind == MESSAGE_RESULT  ? take_result(errand, &message)
                 : message.kind == MESSAGE_ERROR ? take_error(errand, &message)
                                                 : take_notice(errand, &message);
    if (passes)
        pipes_write(&bridge->pipes, text);
}

/* A stream waits for ever, but starts no gateway: an admin may have stopped it on purpose. */
static void await_gateway(struct errand *errand, const char *problem)
{
    struct bridge *bridge = errand->bridge;
    int64_t now = clock_steady();
    bridge->down_since = bridge->down_since ? bridge->down_since : now;
    bool overdue = now - bridge->down_since > RESTART_GRACE;
    if (errand_is_stream(errand)) {
        errand_wait(errand, overdue ? SECOND : RETRY_PAUSE);
        return;
    }
    if (bridge->closing || (bridge->pipes.ended && errand->kind == ERRAND_NOTE)) {
        errand_free(errand);
        return;
    }
    if (now - bridge->down_since > PATIENCE && now - errand->arrived > PATIENCE) {
        fail(errand, FAULT_OVERLOADED, "The gateway cannot be reached, so nothing was sent: %s",
             problem);
        return;
    }
    if (overdue && bridge->starter_fd >= 0 && now - bridge->last_start > RESTART_GRACE) {
        bridge->last_start = now;
        starter_ask(bridge->starter_fd);
    }
    errand_wait(errand, RETRY_PAUSE);
}

/* The client has not listed the tool through us, or its definition has changed since. */
static void list_tools_first(struct errand *errand)
{
    AUTO_WRITER struct writer list = {0};
    write_own_request(&list, (struct voice){STATELESS, 0}, STR("0"), "tools/list", NO_STR);
    if (!errand->bridge->barrier || errand->bridge->barrier->number)
        bridge_ask(errand->bridge, buffer_str(&list.text));
    errand->mismatched = true;
    errand_wait(errand, 0);
}

/* The gateway has answered, but not with what the client is waiting for. Each refusal that leads to
 * another try is one that the gateway gives before any server sees the request. */
static void settle_refusal(struct errand *errand, unsigned status)
{
    bool refused = errand->refusal.len > 0;
    if (session_has_ended(errand, status)) {
        bridge_session_renew(errand);
        errand->renewed = true;
        if (errand->kind == ERRAND_NOTE)
            errand_free(errand);
        else
            errand_wait(errand, 0);
    } else if (refused && may_mirror_better(errand, errand->refusal_code)) {
        list_tools_first(errand);
    } else if (errand_is_stream(errand) && (errand->streamed || errand->kind == ERRAND_STREAM) &&
               (refused ? errand->refusal_code == FAULT_OVERLOADED
                        : status == HTTP_OK || status >= HTTP_BAD_GATEWAY)) {
        errand_wait(errand, status == HTTP_OK ? RETRY_PAUSE : SECOND);
    } else if (refused && status == HTTP_UNAVAILABLE && errand->refusal_code == FAULT_OVERLOADED &&
               errand->number && clock_steady() - errand->arrived < PATIENCE) {
        errand_wait(errand, RETRY_PAUSE); /* the gateway stopped before it had read the id */
    } else if (refused) {
        errand_refuse(errand);
    } else if (status / 100 == 2 && (errand->kind == ERRAND_NOTE || errand->kind == ERRAND_BATCH)) {
        errand_free(errand);
    } else {
        fail(errand, FAULT_SERVER_FAILED, "The gateway gave HTTP status %u, and no answer", status);
    }
}

static void on_ended(void *owner, enum trip_end end, unsigned status, const char *problem)
{
    struct errand *errand = owner;
    errand->trip = NULL;
    if (end == TRIP_COMPLETE)
        errand->bridge->down_since = 0;
    if (errand->opened_session)
        bridge_session_follow(errand->bridge);

    if (errand->answered || errand->cancelled)
        errand_free(errand);
    else if (end == TRIP_COMPLETE || errand->refusal.len > 0)
        settle_refusal(errand, status);
    else if (end == TRIP_UNSENT && !errand->streamed)
        fail(errand, FAULT_REFUSED, "Nothing was sent to the gateway: %s", problem);
    else if (end == TRIP_UNREACHED || errand_is_stream(errand))
        await_gateway(errand, problem);
    else
        fail(errand, FAULT_SERVER_FAILED,
             "The connection to the gateway was lost (%s). The request may have been carried out, "
             "so it was not sent again",
             problem);
}

static bool has_room(void *errand)
{
    return bridge_has_room(((struct errand *)errand)->bridge);
}

const struct trip_listener bridge_listener = {has_room, on_stream_opened, on_message, on_ended};
