#include "cli/print.h"
#include "cli/request.h"

static json_t *change_request(const struct invocation *invocation, const char *action)
{
    return json_pack("{s:s, s:s, s:s, s:s*}", "action", action, "client", invocation->arguments[0],
                     "server", invocation->arguments[1], "user", option_value(invocation, "user"));
}

static void print_section(const char *heading, const json_t *lines)
{
    if (json_array_size(lines) > 0)
        print_line(stdout, "%s", heading);
    for (size_t i = 0; i < json_array_size(lines); i++)
        print_line(stdout, "  %s", json_string_value(json_array_get(lines, i)));
}

static int grant(const struct invocation *invocation)
{
    json_auto_t *consent = NULL;
    int status = request_once(invocation, change_request(invocation, "consent.grant"), &consent);
    if (status != EXIT_DONE)
        return status;
    const json_t *access = json_object_get(consent, "access");
    print_line(stdout, "%s consents to %s using %s.", member_text(consent, "user"),
               member_text(consent, "client"), member_text(consent, "server"));
    print_section("This allows:", json_object_get(access, "grants"));
    print_section("Within these limits:", json_object_get(access, "limits"));
    return EXIT_DONE;
}

static int revoke_consent(const struct invocation *invocation)
{
    json_auto_t *result = NULL;
    int status = request_once(invocation, change_request(invocation, "consent.revoke"), &result);
    if (status != EXIT_DONE)
        return status;
    const char *client = invocation->arguments[0];
    print_line(stderr, "Revoked the consent of %s to %s using %s.", member_text(result, "user"),
               client, invocation->arguments[1]);
    if (json_is_true(json_object_get(result, "granted_by_policy")))
        return command_fail("%s keeps its access while the policy says `consent: granted`", client);
    return EXIT_DONE;
}

static int list(const struct invocation *invocation)
{
    return request_listing(invocation, "consent.list",
                           WORDS("user", "client", "server", "state", "since", "granted_by"));
}

const struct command consent_list_command = {
    .name = "consent list",
    .summary = "List standing and awaited consents",
    .details = "\nStates:\n"
               "  granted    It covers what the policy gives the client today.\n"
               "  outgrown   The policy now gives more, so calls wait for a new consent.\n"
               "  unused     The policy no longer gives the client this server.\n"
               "  unknown    The policy does not load.\n"
               "  awaited    A call has asked for it.",
    .options = {{"user", "NAME", "Only this user's consents"}, JSON_OPTION},
    .run = list,
};

const struct command consent_grant_command = {
    .name = "consent grant",
    .arguments = "CLIENT SERVER",
    .summary = "Let a client use a server",
    .details = "The consent covers the access that is printed. Wider access asks again.",
    .options = {USER_OPTION},
    .run = grant,
};

const struct command consent_revoke_command = {
    .name = "consent revoke",
    .arguments = "CLIENT SERVER",
    .summary = "Withdraw a consent at once",
    .options = {USER_OPTION},
    .run = revoke_consent,
};
