/* The process's log, on stderr. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include "base/scope.h"

/* Writes one time-stamped line, made safe for a terminal. Any thread may call it. */
void log_line(const char *format, ...) PRINTF_LIKE(1);

#endif
