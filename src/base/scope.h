/* Ownership by scope, and the few other macros that every layer uses. */
#ifndef BASE_SCOPE_H
#define BASE_SCOPE_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof *(array))
#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Calls `release(&variable)` when the variable leaves scope. */
#define CLEANUP(release) __attribute__((cleanup(release)))
#define AUTO_FREE CLEANUP(free_slot)
#define AUTO_CLOSE CLEANUP(close_slot)

/* Hands a pointer or descriptor to a new owner, and empties its slot. */
#define TAKE(slot) take_as(slot, NULL)
#define TAKE_FD(slot) take_as(slot, -1)
#define take_as(slot, empty)                                                                       \
    __extension__({                                                                                \
        __typeof__(slot) taken = (slot);                                                           \
        (slot) = (empty);                                                                          \
        taken;                                                                                     \
    })

static inline void free_slot(void *slot)
{
    free(*(void **)slot);
}

/* Accepts an empty slot (-1), leaves the slot empty, and keeps errno. */
static inline void close_slot(int *slot)
{
    int saved = errno;
    if (*slot >= 0)
        close(*slot);
    *slot = -1;
    errno = saved;
}

#endif
