#include "cli/print.h"
#include "cli/request.h"
#include "config/units.h"

static int create(const struct invocation *invocation)
{
    const char *expires = option_value(invocation, "expires");
    int64_t lifetime = 0;
    if (expires && (!units_parse_duration(str_from(expires), &lifetime) || lifetime == 0))
        return command_misused(invocation, "--expires takes a duration such as 30m, 12h or 90d");

    json_auto_t *token = NULL;
    int status =
        request_once(invocation,
                     json_pack("{s:s, s:s, s:s*, s:o*}", "action", "token.create", "client",
                               invocation->arguments[0], "user", option_value(invocation, "user"),
                               "lifetime", expires ? json_integer(lifetime) : NULL),
                     &token);
    if (status != EXIT_DONE)
        return status;
    print_line(stdout, "%s", member_text(token, "secret"));
    print_line(stderr, "Token %s lets %s act for %s until %s. It cannot be shown again.",
               member_text(token, "id"), member_text(token, "client"), member_text(token, "user"),
               expires ? member_text(token, "expires") : "it is revoked");
    return EXIT_DONE;
}

static int list(const struct invocation *invocation)
{
    return request_listing(invocation, "token.list",
                           WORDS("id", "user", "client", "state", "created", "expires"));
}

static int revoke_token(const struct invocation *invocation)
{
    json_auto_t *token = NULL;
    int status =
        request_once(invocation,
                     json_pack("{s:s, s:s, s:s*}", "action", "token.revoke", "id",
                               invocation->arguments[0], "user", option_value(invocation, "user")),
                     &token);
    if (status == EXIT_DONE)
        print_line(stderr, "Revoked token %s, which let %s act for %s.", member_text(token, "id"),
                   member_text(token, "client"), member_text(token, "user"));
    return status;
}

const struct command token_create_command = {
    .name = "token create",
    .arguments = "CLIENT",
    .summary = "Make a bearer token for a client of the policy",
    .details = "Only the token goes to stdout. Postern keeps its hash, so it is shown only once.",
    .options = {{"expires", "DURATION",
                 "How long it lasts, such as 12h or 90d (default: for ever)"},
                USER_OPTION},
    .run = create,
};

const struct command token_list_command = {
    .name = "token list",
    .summary = "List tokens",
    .options = {{"user", "NAME", "Only this user's tokens"}, JSON_OPTION},
    .run = list,
};

const struct command token_revoke_command = {
    .name = "token revoke",
    .arguments = "ID",
    .summary = "End a token at once",
    .options = {{"user", "NAME", "Only if it is this user's"}},
    .run = revoke_token,
};
