/* Allocation that cannot fail: a process that is out of memory stops, which opens no access and
 * loses no record. Sizes that come from outside are checked against a limit before they get here.
 */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include "base/str.h"

#include <jansson.h>

#define NEW(type) ((type *)allocate(1, sizeof(type)))

/* Zeroed. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *reallocate(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));

/* Both return a NUL-terminated string that the caller frees. */
char *copy_text(struct str text) __attribute__((returns_nonnull));
char *format_text(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* Makes jansson allocate this way too. */
void memory_setup(void);

#endif
