#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 4, 0))) static void fill(struct error *err, int number,
                                                       const char *cause, const char *format,
                                                       va_list args)
{
    err->number = number;
    vsnprintf(err->message, sizeof err->message, format, args);
    size_t used = strlen(err->message);
    if (cause)
        snprintf(err->message + used, sizeof err->message - used, ": %s", cause);
}

bool error_set(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fill(err, 0, NULL, format, args);
    va_end(args);
    return false;
}

bool error_errno(struct error *err, const char *format, ...)
{
    int number = errno;
    va_list args;
    va_start(args, format);
    fill(err, number, strerror(number), format, args);
    va_end(args);
    return false;
}

bool error_wrap(struct error *err, const char *format, ...)
{
    struct error cause = *err;
    va_list args;
    va_start(args, format);
    fill(err, cause.number, cause.message, format, args);
    va_end(args);
    return false;
}
