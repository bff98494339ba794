/* Help, made from what the commands declare. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "cli/command.h"

#include <stdio.h>

/* Lists the commands whose first word is `group`, or all of them if that is NULL. */
void help_overview(FILE *stream, const char *group);
void help_command(const struct command *command);

#endif
