#include "cli/command.h"
#include "cli/print.h"
#include "launcher/limits.h"

static int check(const struct invocation *invocation)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer problems = {0};
    CLEANUP(policy_release)
    struct policy *policy = config_load(&invocation->origin, &text, &problems);
    if (!policy) {
        print_text(stderr, buffer_str(&problems));
        return EXIT_USAGE;
    }
    launcher_foresee_limits(policy);
    print_line(stdout, "%s is valid: %zu server%s, %zu client%s.", invocation->origin.policy_path,
               policy->server_count, plural(policy->server_count), policy->client_count,
               plural(policy->client_count));
    return EXIT_DONE;
}

const struct command check_command = {
    .name = "check",
    .summary = "Validate the policy",
    .details = "Every problem is reported, as FILE:LINE:COLUMN: message.",
    .run = check,
};
