/* Reads the command line. Options may stand anywhere before "--". */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "base/error.h"
#include "cli/command.h"

/* Ends in NULL. */
extern const struct command *const commands[];

enum shared_option { SHARED_POLICY, SHARED_STATE, SHARED_HELP, SHARED_VERSION };
extern const struct command_option shared_options[MAX_OPTIONS];

struct command_line {
    struct invocation invocation; /* without its origin; the command is NULL if none was named */
    const char *group;            /* the first word of a two-word command, if that was all */
    const char *shared[MAX_OPTIONS];
};

/* `line` is zeroed, and comes to borrow from `words`, which ends in NULL. */
MUST_CHECK bool command_line_read(struct command_line *line, char **words, struct error *err);

/* The second word of the command's name, if the first is `group`; otherwise NULL. */
const char *command_in_group(const struct command *command, const char *group);

#endif
