#include "cli/command.h"

#include "cli/print.h"

#include <assert.h>

const char *option_value(const struct invocation *invocation, const char *name)
{
    const struct command_option *options = invocation->command->options;
    size_t i = 0;
    while (i < MAX_OPTIONS && !str_is(str_from(options[i].name), name))
        i++;
    assert(i < MAX_OPTIONS);
    return invocation->values[i];
}

bool option_given(const struct invocation *invocation, const char *name)
{
    return option_value(invocation, name) != NULL;
}

__attribute__((format(printf, 1, 0))) static void complain(const char *format, va_list args)
{
    AUTO_BUFFER struct buffer message = {0};
    buffer_vprintf(&message, format, args);
    print_line(stderr, "postern: %s", buffer_text(&message));
}

int command_fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    complain(format, args);
    va_end(args);
    return EXIT_FAILED;
}

int command_misused(const struct invocation *invocation, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    complain(format, args);
    va_end(args);
    if (invocation->command)
        print_line(stderr, "See `postern %s --help`.", invocation->command->name);
    else
        print_line(stderr, "See `postern --help`.");
    return EXIT_USAGE;
}
