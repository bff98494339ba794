/* A failure in words, owned by the caller. Every setter returns false, so that a function can
 * refuse in one line. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "base/scope.h"

struct error {
    int number; /* the errno behind it, or 0 */
    char message[512];
};

bool error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* Appends ": " and errno's text. */
bool error_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* Puts context and ": " in front of the message that `err` holds. */
bool error_wrap(struct error *err, const char *format, ...) PRINTF_LIKE(2);

#endif
