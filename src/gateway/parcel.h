/* Messages in memory. A large one is read once, shared by reference, and written from where it
 * lies. */
#ifndef GATEWAY_PARCEL_H
#define GATEWAY_PARCEL_H

#include "mcp/message.h"

#include <event2/buffer.h>

struct parcel {
    struct buffer bytes;
    struct json_scanner scanner;
    unsigned references;
    size_t *account; /* a principal's buffered bytes */
    size_t charged;
};

struct parcel *parcel_new(size_t *account);

/* Brings the account up to date with the size of `bytes`. */
void parcel_charge(struct parcel *parcel);

/* Makes room for `total` bytes in all, and charges for them before they come. */
void parcel_reserve(struct parcel *parcel, size_t total);

/* Copies and scans JSON. Its outline may be used only if json_scan_finish accepts it. */
struct parcel *parcel_copy(struct str json, size_t *account);

struct parcel *parcel_retain(struct parcel *parcel);
void parcel_release(struct parcel **slot);

/* A message that has arrived. Without a parcel, it is valid only during the callback. */
struct incoming {
    struct message message;
    struct parcel *parcel;
};

/* Makes a copy that lasts until its parcel is released. */
struct incoming incoming_keep(const struct incoming *incoming, size_t *account);

/* A message being written, which may borrow from `lender`. */
struct outgoing {
    struct writer writer;
    struct parcel *lender;
};

#define AUTO_OUTGOING CLEANUP(outgoing_free)

/* `lender` may be NULL. */
struct outgoing outgoing_from(struct parcel *lender);
void outgoing_free(struct outgoing *outgoing);

/* Appends a copy of the whole message. */
void outgoing_copy(const struct outgoing *outgoing, struct buffer *out);

/* Appends the message to a queue, which keeps the lender alive for as long as it needs it. */
void outgoing_enqueue(const struct outgoing *outgoing, struct evbuffer *queue);

#endif
