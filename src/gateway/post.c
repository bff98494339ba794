#include "gateway/post.h"

#include "base/memory.h"
#include "gateway/audience.h"
#include "gateway/inbox.h"

static void post_free(struct post *post)
{
    if (post->audience)
        post->audience->stream = NULL;
    TAILQ_REMOVE(&post->caller.principal->posts, post, entry);
    session_release(&post->session);
    parcel_release(&post->body);
    parcel_release(&post->batch);
    free(post);
}

void refuse_exchange(struct gateway *gateway, const struct caller *caller,
                     struct exchange *exchange, struct fault *fault)
{
    struct audit_request record = {0};
    if (caller)
        record_caller(&record, caller);
    recorder_refuse(gateway->recorder, caller, &record, fault);
    if (fault->status == HTTP_UNAUTHORIZED)
        exchange_add_header(exchange, "WWW-Authenticate",
                            exchange_request(exchange)->headers[HEADER_AUTHORIZATION].data
                                ? STR("Bearer error=\"invalid_token\"")
                                : STR("Bearer realm=\"postern\""));
    AUTO_OUTGOING struct outgoing out = {0};
    fault_write(&out.writer, fault, NO_STR);
    exchange_reply(exchange, fault->status, &out);
}

void post_refuse(struct post *post, struct fault *fault)
{
    refuse_exchange(post->caller.principal->gateway, &post->caller, post->exchange, fault);
    post_free(post);
}

void post_end_stream(struct post *post)
{
    exchange_reply(post->exchange, HTTP_OK, NULL);
    post_free(post);
}

void post_drop(struct post *post)
{
    exchange_hang_up(post->exchange);
}

bool post_send(struct post *post, const struct outgoing *message)
{
    return principal_has_room(post->caller.principal, 0) && exchange_send(post->exchange, message);
}

static void answer_batch(struct post *post)
{
    struct buffer *answers = &post->batch->bytes;
    if (answers->len == 0) {
        exchange_reply(post->exchange, HTTP_ACCEPTED, NULL);
        return;
    }
    buffer_add_byte(answers, ']');
    AUTO_OUTGOING struct outgoing out = outgoing_from(post->batch);
    write_raw(&out.writer, buffer_str(answers));
    exchange_reply(post->exchange, HTTP_OK, &out);
}

void post_answer(struct post *post, unsigned status, const struct outgoing *message)
{
    if (post->batch && message) {
        buffer_add_byte(&post->batch->bytes, post->batch->bytes.len > 0 ? ',' : '[');
        outgoing_copy(message, &post->batch->bytes);
        parcel_charge(post->batch);
    }
    if (--post->unanswered > 0)
        return;
    /* A cancelled request gets no answer, and an empty stream is the way to say so. */
    bool cancelled = !post->batch && !message && status == HTTP_OK;
    if (post->batch)
        answer_batch(post);
    else if (cancelled && !exchange_send(post->exchange, NULL))
        exchange_reply(post->exchange, HTTP_ACCEPTED, NULL);
    else
        exchange_reply(post->exchange, status, message);
    post_free(post);
}

/* Makes room for a body of `total` bytes, or else refuses the post. */
static bool make_room(struct post *post, uint64_t total)
{
    const struct principal *principal = post->caller.principal;
    size_t limit = policy_of(principal->gateway)->max_message;
    struct fault fault;
    if (total <= post->body->charged)
        return true;
    if (total > limit) {
        fault_set(&fault, FAULT_INVALID_REQUEST, HTTP_TOO_LARGE,
                  "The message is larger than max_message, which is %zu bytes", limit);
    } else if (!principal_has_room(principal, total - post->body->charged)) {
        fault_set(&fault, FAULT_OVERLOADED, HTTP_TOO_MANY,
                  "This client has too many bytes in messages that are under way");
    } else {
        parcel_reserve(post->body, total);
        return true;
    }
    post_refuse(post, &fault);
    return false;
}

static void take_chunk(void *owner, struct str chunk)
{
    struct post *post = owner;
    struct parcel *body = post->body;
    if (!make_room(post, body->bytes.len + chunk.len))
        return;
    buffer_add(&body->bytes, chunk);
    if (str_starts_with(buffer_str(&body->bytes), STR(BYTE_ORDER_MARK))) {
        memset(body->bytes.data, ' ', strlen(BYTE_ORDER_MARK));
        json_scan_reset(&body->scanner);
    }
    json_scan_more(&body->scanner, buffer_str(&body->bytes));
}

static void take_end(void *post)
{
    inbox_receive(post);
}

static void take_close(void *owner)
{
    struct post *post = owner;
    TAILQ_FOREACH_SAFE (call, &post->calls, post_entry)
        call_orphan(call);
    post_free(post);
}

void post_begin(const struct caller *caller, struct exchange *exchange)
{
    static const struct exchange_listener listener = {take_chunk, take_end, take_close};
    struct principal *principal = caller->principal;
    struct post *post = NEW(struct post);
    post->caller = *caller;
    post->exchange = exchange;
    post->body = parcel_new(&principal->buffered);
    post->body->scanner.unique_keys = true;
    TAILQ_INIT(&post->calls);
    TAILQ_INSERT_TAIL(&principal->posts, post, entry);
    exchange_accept(exchange, &listener, post, &principal->buffered, &principal->open_requests);
    make_room(post, exchange_request(exchange)->length);
}

static void post_end(struct post *post, unsigned status, const char *reason)
{
    struct fault fault;
    fault_set(&fault, FAULT_REFUSED, status, "%s", reason);
    if (post->audience)
        post_end_stream(post);
    else
        post_refuse(post, &fault);
}

void posts_review(struct principal *principal)
{
    TAILQ_FOREACH_SAFE (post, &principal->posts, entry)
        if (TAILQ_EMPTY(&post->calls) && !caller_is_valid(&post->caller))
            post_end(post, HTTP_UNAUTHORIZED,
                     "The token has expired, or its access has been revoked");
}

void posts_stop(struct principal *principal)
{
    TAILQ_FOREACH_SAFE (post, &principal->posts, entry)
        post_end(post, HTTP_UNAVAILABLE, "The gateway is stopping");
}
