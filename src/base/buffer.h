/* Bytes that grow. A zeroed buffer is empty and ready. */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include "base/str.h"

#include <stdarg.h>

struct buffer {
    char *data;
    size_t len, capacity;
};

#define AUTO_BUFFER CLEANUP(buffer_free)

void buffer_grow(struct buffer *buffer, size_t room);

/* Returns room for `room` more bytes after the content. The caller adds what it used to `len`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t room)
{
    if (!buffer->data || buffer->capacity - buffer->len < room)
        buffer_grow(buffer, room);
    return buffer->data + buffer->len;
}

static inline void buffer_add(struct buffer *buffer, struct str bytes)
{
    if (bytes.len == 0)
        return;
    memcpy(buffer_reserve(buffer, bytes.len), bytes.data, bytes.len);
    buffer->len += bytes.len;
}

static inline void buffer_add_byte(struct buffer *buffer, char byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->len++;
}

/* Valid until the buffer next changes. Never absent. */
static inline struct str buffer_str(const struct buffer *buffer)
{
    return (struct str){buffer->data ? buffer->data : "", buffer->len};
}

void buffer_add_number(struct buffer *buffer, uint64_t number);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
    __attribute__((format(printf, 2, 0)));

/* The content with a NUL after it. */
const char *buffer_text(struct buffer *buffer);

/* Removes the first `len` bytes. */
void buffer_drop(struct buffer *buffer, size_t len);

/* Hands the content to a new owner. Both leave the buffer empty. */
struct buffer buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

#endif
