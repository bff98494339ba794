#include "base/log.h"

#include "base/clock.h"
#include "base/text.h"

#include <stdio.h>

enum { MAX_LINE = 2048, LONGEST_ESCAPE = 4 };

void log_line(const char *format, ...)
{
    char message[MAX_LINE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    /* On the stack and large enough never to grow: running out of memory is logged too. */
    char storage[MAX_LINE * LONGEST_ESCAPE + sizeof(struct timestamp) + 16];
    struct buffer line = {.data = storage, .capacity = sizeof storage};
    buffer_printf(&line, "%s ", clock_format(clock_wall()).text);
    text_add_visible(&line, str_from(message));
    buffer_add_byte(&line, '\n');
    fwrite(line.data, 1, line.len, stderr);
}
