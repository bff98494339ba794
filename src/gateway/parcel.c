#include "gateway/parcel.h"

#include "base/memory.h"

struct parcel *parcel_new(size_t *account)
{
    struct parcel *parcel = NEW(struct parcel);
    parcel->references = 1;
    parcel->account = account;
    return parcel;
}

void parcel_charge(struct parcel *parcel)
{
    *parcel->account += parcel->bytes.len - parcel->charged;
    parcel->charged = parcel->bytes.len;
}

void parcel_reserve(struct parcel *parcel, size_t total)
{
    buffer_reserve(&parcel->bytes, total - parcel->bytes.len);
    *parcel->account += total - take_as(parcel->charged, total);
}

struct parcel *parcel_copy(struct str json, size_t *account)
{
    struct parcel *parcel = parcel_new(account);
    buffer_add(&parcel->bytes, json);
    json_scan_more(&parcel->scanner, buffer_str(&parcel->bytes));
    parcel_charge(parcel);
    return parcel;
}

struct parcel *parcel_retain(struct parcel *parcel)
{
    parcel->references++;
    return parcel;
}

void parcel_release(struct parcel **slot)
{
    struct parcel *parcel = TAKE(*slot);
    if (!parcel || --parcel->references > 0)
        return;
    *parcel->account -= parcel->charged;
    buffer_free(&parcel->bytes);
    json_scan_free(&parcel->scanner);
    free(parcel);
}

struct incoming incoming_keep(const struct incoming *incoming, size_t *account)
{
    struct incoming kept = {.parcel = parcel_copy(incoming->message.text, account)};
    struct error err;
    if (!message_read(&kept.message, buffer_str(&kept.parcel->bytes), &kept.parcel->scanner, &err))
        abort(); /* the same bytes have been read once already */
    return kept;
}

struct outgoing outgoing_from(struct parcel *lender)
{
    return (struct outgoing){.writer.source = lender ? buffer_str(&lender->bytes) : NO_STR,
                             .lender = lender};
}

void outgoing_free(struct outgoing *outgoing)
{
    writer_free(&outgoing->writer);
}

static void return_loan(const void *data, size_t len, void *lender)
{
    (void)data;
    (void)len;
    parcel_release(&(struct parcel *){lender});
}

void outgoing_enqueue(const struct outgoing *outgoing, struct evbuffer *queue)
{
    const struct buffer *text = &outgoing->writer.text;
    size_t count, done = 0;
    const struct loan *loans = writer_loans(&outgoing->writer, &count);
    for (size_t i = 0; i < count; i++) {
        evbuffer_add(queue, text->data + done, loans[i].offset - done);
        evbuffer_add_reference(queue, loans[i].bytes.data, loans[i].bytes.len, return_loan,
                               parcel_retain(outgoing->lender));
        done = loans[i].offset;
    }
    evbuffer_add(queue, text->data + done, text->len - done);
}

void outgoing_copy(const struct outgoing *outgoing, struct buffer *out)
{
    struct evbuffer *queue = evbuffer_new();
    outgoing_enqueue(outgoing, queue);
    size_t len = evbuffer_get_length(queue);
    out->len += (size_t)evbuffer_remove(queue, buffer_reserve(out, len), len);
    evbuffer_free(queue);
}
