#include "cli/command.h"
#include "cli/places.h"
#include "cli/transient.h"
#include "gateway/gateway.h"
#include "launcher/privilege.h"

/* If this fails, the gateway meets the same fault and reports it. */
static void let_transient_finish(const char *state_path)
{
    AUTO_CLOSE int state_fd = -1;
    AUTO_CLOSE int turn_fd = -1;
    struct error err;
    if (!state_folder_open(state_path, false, &state_fd, &err) ||
        !transient_await_turn(state_fd, &turn_fd, &err))
        return;
}

static int serve(const struct invocation *invocation)
{
    let_transient_finish(invocation->origin.state_path);
    return gateway_run(&(struct gateway_options){
        .origin = invocation->origin, .consent_command = command_for_consent, .ready_fd = -1});
}

const struct command serve_command = {
    .name = "serve",
    .summary = "Run the gateway",
    .details =
        "It reloads the policy on SIGHUP and when the file changes; a bad policy leaves the\n"
        "old one in force. SIGTERM or SIGINT stops it.",
    .run = serve,
};
