#include "cli/help.h"

#include "base/memory.h"
#include "cli/arguments.h"

enum { COMMAND_WIDTH = 29, OPTION_WIDTH = 19 };

static char *with_arguments(const char *name, const char *arguments)
{
    return arguments ? format_text("%s %s", name, arguments) : format_text("%s", name);
}

static void print_options(FILE *stream, const struct command_option *options)
{
    for (size_t i = 0; i < MAX_OPTIONS && options[i].name; i++) {
        AUTO_FREE char *usage = with_arguments(options[i].name, options[i].value);
        fprintf(stream, "  --%-*s %s\n", OPTION_WIDTH, usage, options[i].help);
    }
}

static void print_shared_options(FILE *stream)
{
    print_options(stream, shared_options);
    fputs("\nThe usual places are ~/.config/postern/policy.yaml and ~/.local/state/postern.\n"
          "Exit status: 0 done, 1 refused or failed, 2 bad usage or policy.\n",
          stream);
}

void help_overview(FILE *stream, const char *group)
{
    fputs("Postern runs MCP servers in sandboxes, under one policy, on the record.\n\n"
          "Usage: postern COMMAND [OPTION...]\n\nCommands:\n",
          stream);
    for (size_t i = 0; commands[i]; i++) {
        AUTO_FREE char *usage = with_arguments(commands[i]->name, commands[i]->arguments);
        if (!group || command_in_group(commands[i], group))
            fprintf(stream, "  %-*s %s\n", COMMAND_WIDTH, usage, commands[i]->summary);
    }
    fputs("\nOptions (`postern COMMAND --help` shows a command's own):\n", stream);
    print_shared_options(stream);
}

void help_command(const struct command *command)
{
    AUTO_FREE char *usage = with_arguments(command->name, command->arguments);
    printf("Usage: postern %s [OPTION...]\n\n%s.\n", usage, command->summary);
    if (command->details)
        puts(command->details);
    puts("\nOptions:");
    print_options(stdout, command->options);
    print_shared_options(stdout);
}
