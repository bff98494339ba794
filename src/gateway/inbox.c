#include "gateway/inbox.h"

#include "auth/token_text.h"
#include "gateway/ask.h"
#include "gateway/audience.h"

enum { MAX_BATCH = 100 };

static struct str header(const struct post *post, enum header name)
{
    return exchange_request(post->exchange)->headers[name];
}

/* A server that the caller may not use looks like one that does not exist. */
static bool check_endpoint(const struct post *post, struct fault *fault)
{
    const char *server = post->caller.server;
    return !server[0] || principal_link(post->caller.principal, str_from(server)) ||
           fault_set(fault, FAULT_REFUSED, HTTP_NOT_FOUND, "Unknown server: %s", server);
}

static bool find_session(struct post *post, struct fault *fault)
{
    struct str id = header(post, HEADER_MCP_SESSION), version = header(post, HEADER_MCP_VERSION);
    if (post->session)
        return true;
    if (version.data && revision_find(version) == REVISION_UNKNOWN)
        return fault_set(fault, FAULT_INVALID_REQUEST, HTTP_BAD_REQUEST,
                         "The MCP-Protocol-Version header names no known revision");
    if (!id.data)
        return fault_set(fault, FAULT_INVALID_REQUEST, HTTP_BAD_REQUEST,
                         "A request needs the Mcp-Session-Id header from `initialize`, or else the "
                         "\"_meta\" of a stateless request");
    post->caller.session = post->session = session_find(&post->caller, id);
    return post->session || fault_set(fault, FAULT_INVALID_REQUEST, HTTP_NOT_FOUND,
                                      "The session has ended or is unknown; initialize again");
}

/* Any era's headers must be true, since a proxy may have acted on them; only the new era needs
 * them. */
static bool check_mirrored(const struct post *post, enum header name, const char *label,
                           struct str text, const struct request *request, struct fault *fault)
{
    struct str value = header(post, name);
    bool agrees = name == HEADER_MCP_METHOD ? str_equal(value, text) : header_carries(value, text);
    return agrees || (!value.data && request->revision != STATELESS) ||
           fault_set(fault, FAULT_HEADER_MISMATCH, HTTP_BAD_REQUEST,
                     "The %s header is missing, or does not match the body", label);
}

static bool read_era(struct post *post, struct call *call, struct fault *fault)
{
    struct request *request = &call->request;
    struct str version = header(post, HEADER_MCP_VERSION);
    bool opens = str_is(request->method_name, "initialize");
    bool stateless = request_is_stateless(request, version);
    if (post->batch && (opens || stateless))
        return fault_set(fault, FAULT_INVALID_REQUEST, HTTP_BAD_REQUEST,
                         "This request may not be part of a batch");
    if (stateless)
        return request_read_stateless(request, version, fault);
    request->revision = NEWEST_HANDSHAKE;
    if (opens) {
        /* The session's id goes in a header, so no stream may open first. */
        exchange_keep_headers_open(post->exchange);
        return true;
    }
    if (!find_session(post, fault))
        return false;
    call->caller.session = call->session = session_retain(post->session);
    request->revision = call->session->revision;
    request->abilities = call->session->abilities;
    request->log_level = call->session->log_level;
    return true;
}

static bool check_no_token(const struct post *post, const struct message *message,
                           struct fault *fault)
{
    return !token_is_in(post->caller.principal->gateway->admin.store, message->text) ||
           fault_set(fault, FAULT_REFUSED,
                     message->kind == MESSAGE_REQUEST ? HTTP_OK : HTTP_FORBIDDEN,
                     "The request holds a token for this gateway, which no server may see");
}

static bool read_request(struct post *post, struct call *call, struct fault *fault)
{
    struct request *request = &call->request;
    return request_open(request, fault) && check_endpoint(post, fault) &&
           read_era(post, call, fault) &&
           check_mirrored(post, HEADER_MCP_METHOD, "Mcp-Method", request->method_name, request,
                          fault) &&
           request_read_method(request, fault) &&
           (request->method->action != ACTION_USE ||
            check_mirrored(post, HEADER_MCP_NAME, "Mcp-Name", request->name, request, fault)) &&
           check_no_token(post, &request->message, fault);
}

static void cancel(const struct post *post, struct str id)
{
    TAILQ_FOREACH_SAFE (call, &post->caller.principal->calls, entry) {
        if (call->session == post->session && call->stage != STAGE_SEALING &&
            str_equal(call->request.message.id, id)) {
            call_cancel(call, "The client cancelled it");
            return;
        }
    }
}

/* Notifications and responses. A stateless client has no use for either. */
static bool take_note(struct post *post, const struct incoming *incoming, struct fault *fault)
{
    const struct message *message = &incoming->message;
    if (!check_endpoint(post, fault))
        return false;
    if (revision_find(header(post, HEADER_MCP_VERSION)) == STATELESS)
        return message->kind == MESSAGE_NOTIFICATION ||
               fault_set(fault, FAULT_INVALID_REQUEST, HTTP_BAD_REQUEST,
                         "A stateless client sends no responses");
    if (!find_session(post, fault) || !check_no_token(post, message, fault))
        return false;
    if (span_is(message->method, "notifications/cancelled"))
        cancel(post, message_field(message, "requestId"));
    else if (span_is(message->method, "notifications/roots/list_changed"))
        ask_roots_changed(&post->caller);
    else if (message->kind != MESSAGE_NOTIFICATION)
        ask_take_response(post->session, message);
    return true;
}

static void take_message(struct post *post, struct parcel *parcel)
{
    struct refusal refusal = {0};
    struct incoming incoming = {.parcel = parcel};
    struct error err;
    struct str text = buffer_str(&parcel->bytes);
    /* An element of a valid batch can still have too many keys for an outline of its own. */
    bool valid = (json_scan_finish(&parcel->scanner, text, &err) &&
                  message_read(&incoming.message, text, &parcel->scanner, &err)) ||
                 fault_set(&refusal.fault, FAULT_INVALID_REQUEST, HTTP_BAD_REQUEST,
                           "Invalid request: %s", err.message);
    post->unanswered++;
    if (valid && incoming.message.kind != MESSAGE_REQUEST) {
        valid = take_note(post, &incoming, &refusal.fault);
        if (valid) {
            post_answer(post, HTTP_ACCEPTED, NULL);
            return;
        }
    }
    struct call *call = call_new(post, parcel);
    call->request.message = incoming.message;
    if (incoming.message.kind > MESSAGE_NOTIFICATION)
        call->request.message.id =
            NO_STR; /* it is the gateway's own, and the client's mean others */
    if (valid && read_request(post, call, &refusal.fault))
        call_start(call);
    else
        call_refuse(call, &refusal, "failed");
}

static bool check_batch(struct post *post, struct str batch, struct fault *fault)
{
    size_t count = 0;
    struct span_cursor elements = span_elements(batch);
    for (struct str element; count <= MAX_BATCH && span_next_element(&elements, &element);)
        count++;
    if (count == 0 || count > MAX_BATCH)
        return fault_set(fault, FAULT_INVALID_REQUEST, HTTP_BAD_REQUEST,
                         "A batch must hold 1 to %d messages", MAX_BATCH);
    if (!check_endpoint(post, fault) || !find_session(post, fault))
        return false;
    return post->session->revision <= REVISION_2025_03_26 ||
           fault_set(fault, FAULT_INVALID_REQUEST, HTTP_BAD_REQUEST, "Revision %s has no batches",
                     revision_name(post->session->revision));
}

/* Each element is judged and recorded as a request of its own. */
static void take_batch(struct post *post, struct str batch)
{
    size_t *account = &post->caller.principal->buffered;
    post->batch = parcel_new(account);
    post->unanswered++; /* keeps the post until every element has been read */
    struct span_cursor elements = span_elements(batch);
    for (struct str element; span_next_element(&elements, &element);) {
        CLEANUP(parcel_release) struct parcel *parcel = parcel_copy(element, account);
        take_message(post, parcel);
    }
    post_answer(post, HTTP_ACCEPTED, NULL);
}

static bool take_body(struct post *post, struct fault *fault)
{
    struct parcel *body = post->body;
    struct error err;
    if (!json_scan_finish(&body->scanner, buffer_str(&body->bytes), &err))
        return fault_set(fault, FAULT_PARSE, HTTP_BAD_REQUEST, "Invalid JSON: %s", err.message);
    if (body->scanner.multiline)
        flatten_json(body->bytes.data, body->bytes.len);
    struct str text = str_trim(buffer_str(&body->bytes));
    if (span_type(text) != SPAN_ARRAY)
        take_message(post, body);
    else if (check_batch(post, text, fault))
        take_batch(post, text);
    else
        return false;
    return true;
}

/* GET opens a session's stream, and DELETE ends the session. */
static bool take_session_request(struct post *post, bool opens_stream, struct fault *fault)
{
    if (!header(post, HEADER_MCP_SESSION).data) {
        exchange_add_header(post->exchange, "Allow", STR("POST"));
        return fault_set(fault, FAULT_INVALID_REQUEST, HTTP_NOT_ALLOWED,
                         "Without a session, only POST is allowed");
    }
    if (!check_endpoint(post, fault) || !find_session(post, fault))
        return false;
    if (!opens_stream) {
        session_end(post->session);
        post_end_stream(post);
    } else if (exchange_send(post->exchange, NULL)) {
        audience_open_stream(post->session, post);
    } else {
        return fault_set(fault, FAULT_INVALID_REQUEST, HTTP_NOT_ACCEPTABLE,
                         "A GET must accept text/event-stream");
    }
    return true;
}

void inbox_receive(struct post *post)
{
    const char *method = exchange_request(post->exchange)->method;
    struct fault fault;
    if (!(strcmp(method, "POST") == 0
              ? take_body(post, &fault)
              : take_session_request(post, strcmp(method, "GET") == 0, &fault)))
        post_refuse(post, &fault);
}
