#include "cli/cli.h"

#include "base/memory.h"
#include "cli/arguments.h"
#include "cli/help.h"
#include "cli/places.h"

#include <fcntl.h>
#include <stdio.h>

/* In the order of the help. */
/* clang-format off */
const struct command *const commands[] = {
    &init_command,
    &check_command,
    &doctor_command,
    &serve_command,
    &connect_command,
    &status_command,
    &logs_command,
    &reset_command,
    &token_create_command,
    &token_list_command,
    &token_revoke_command,
    &consent_list_command,
    &consent_grant_command,
    &consent_revoke_command,
    &tools_command,
    &call_command,
    &audit_list_command,
    &audit_tail_command,
    NULL,
};
/* clang-format on */

/* Otherwise a database could be opened as descriptor 2, and be written over by a message. */
static bool fill_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
            return false;
    return true;
}

static int run(char **words)
{
    struct command_line line = {0};
    struct error err;
    if (!command_line_read(&line, words, &err))
        return command_misused(&line.invocation, "%s", err.message);
    if (line.shared[SHARED_VERSION]) {
        puts("postern " POSTERN_VERSION);
        return EXIT_DONE;
    }
    const struct command *command = line.invocation.command;
    if (!command) {
        bool asked = line.shared[SHARED_HELP] != NULL;
        help_overview(asked ? stdout : stderr, line.group);
        return asked ? EXIT_DONE : EXIT_USAGE;
    }
    if (line.shared[SHARED_HELP]) {
        help_command(command);
        return EXIT_DONE;
    }

    CLEANUP(places_free) struct places places = {0};
    if (!places_find(&places, line.shared[SHARED_POLICY], line.shared[SHARED_STATE], &err))
        return command_misused(&line.invocation, "%s", err.message);
    line.invocation.origin = (struct config_origin){places.policy, places.state, places.home};
    return command->run(&line.invocation);
}

int cli_main(int argc, char **argv)
{
    if (argc < 1 || !fill_standard_streams())
        return EXIT_FAILED;
    memory_setup();
    int status = run(argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout))
        return command_fail("cannot write the output");
    return status;
}
