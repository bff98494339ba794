/* What a command is and what it is given. To add one, define it in a file of its own, declare it
 * below, and give it a row in cli.c. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "config/config.h"

enum exit_status {
    EXIT_DONE,
    EXIT_FAILED, /* or refused */
    EXIT_USAGE,  /* or a bad policy */
};

enum { MAX_OPTIONS = 16, MAX_ARGUMENTS = 64 };

struct command_option {
    const char *name;  /* without its dashes */
    const char *value; /* as the help shows it, such as "NAME"; NULL for a flag */
    const char *help;
};

/* clang-format off */
#define JSON_OPTION {"json", NULL, "Print JSON"}
#define USER_OPTION {"user", "NAME", "The user who acts through the client (default: you)"}
/* clang-format on */

struct invocation;

struct command {
    const char *name;      /* one word or two */
    const char *arguments; /* such as "TOOL [JSON]" or "FILE..."; their number is checked by it */
    const char *summary;   /* one line, for the list of commands */
    const char *details;   /* further lines for its own help, or NULL */
    struct command_option options[MAX_OPTIONS]; /* besides --policy, --state and --help */
    int (*run)(const struct invocation *invocation);
};

struct invocation {
    const struct command *command;
    struct config_origin origin;
    const char *arguments[MAX_ARGUMENTS]; /* NULL where left out */
    size_t argument_count;
    const char *values[MAX_OPTIONS]; /* read them with option_value */
};

/* `name` is one of the command's own options. The value is NULL if the option was not given. */
const char *option_value(const struct invocation *invocation, const char *name);
bool option_given(const struct invocation *invocation, const char *name);

/* Each says why on stderr, safely for a terminal, and returns the exit status. */
int command_fail(const char *format, ...) PRINTF_LIKE(1);
int command_misused(const struct invocation *invocation, const char *format, ...) PRINTF_LIKE(2);

extern const struct command serve_command, connect_command, init_command, check_command;
extern const struct command token_create_command, token_list_command, token_revoke_command;
extern const struct command consent_list_command, consent_grant_command, consent_revoke_command;
extern const struct command tools_command, call_command, status_command, logs_command;
extern const struct command audit_list_command, audit_tail_command, reset_command, doctor_command;

#endif
