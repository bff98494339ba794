#include "base/buffer.h"

#include "base/memory.h"

#include <assert.h>
#include <stdio.h>

enum { SMALLEST_CAPACITY = 256, MAX_DIGITS = 20 };

void buffer_grow(struct buffer *buffer, size_t room)
{
    assert(room <= SIZE_MAX / 2 - buffer->len);
    size_t needed = buffer->len + room;
    size_t doubled = buffer->capacity ? buffer->capacity * 2 : SMALLEST_CAPACITY;
    buffer->capacity = needed > doubled ? needed : doubled;
    buffer->data = reallocate(buffer->data, buffer->capacity, 1);
}

void buffer_add_number(struct buffer *buffer, uint64_t number)
{
    char digits[MAX_DIGITS];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    buffer_add(buffer, (struct str){digits + first, sizeof digits - first});
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
{
    va_list measured;
    va_copy(measured, args);
    int len = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    assert(len >= 0);
    vsnprintf(buffer_reserve(buffer, (size_t)len + 1), (size_t)len + 1, format, args);
    buffer->len += (size_t)len;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buffer_vprintf(buffer, format, args);
    va_end(args);
}

const char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}

void buffer_drop(struct buffer *buffer, size_t len)
{
    assert(len <= buffer->len);
    buffer->len -= len;
    if (len > 0 && buffer->len > 0)
        memmove(buffer->data, buffer->data + len, buffer->len);
}

struct buffer buffer_take(struct buffer *buffer)
{
    struct buffer taken = *buffer;
    *buffer = (struct buffer){0};
    return taken;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer_take(buffer).data);
}
