#include "cli/request.h"

#include "auth/user.h"
#include "base/memory.h"
#include "cli/places.h"
#include "cli/print.h"
#include "launcher/privilege.h"

int desk_open(struct desk *desk, const struct invocation *invocation, const json_t *request)
{
    *desk = (struct desk){
        .invocation = invocation,
        .client = {.state_fd = -1, .gateway_fd = -1, .actor = user_name_of(geteuid())},
    };
    struct error err;
    if (!request)
        return command_misused(invocation, "an argument is not UTF-8 text");
    const char *user = member_text(request, "user");
    if (user && !user_name_check(str_from(user), &err))
        return command_misused(invocation, "%s", err.message);

    AUTO_BUFFER struct buffer text = {0};
    desk->client.policy = config_load(&invocation->origin, &text, &desk->problems);

    /* A request that is bound to fail leaves no new folder behind. */
    const struct admin_handler *handler = admin_find_handler(request);
    bool lacks_policy = handler->needs_policy && !desk->client.policy;
    bool create = !lacks_policy && (handler->needs_policy || !handler->needs_gateway);
    if (state_folder_open(invocation->origin.state_path, create, &desk->client.state_fd, &err))
        return EXIT_DONE;
    if (create || err.number != ENOENT)
        return desk_report(desk, ADMIN_FAILED, &err);
    return desk_report(desk, lacks_policy ? ADMIN_NEEDS_POLICY : ADMIN_NEEDS_GATEWAY, &err);
}

void desk_close(struct desk *desk)
{
    close_slot(&desk->client.gateway_fd);
    close_slot(&desk->client.state_fd);
    policy_release(&desk->client.policy);
    free(TAKE(desk->client.actor));
    buffer_free(&desk->problems);
}

int desk_report(const struct desk *desk, enum admin_outcome outcome, const struct error *err)
{
    switch (outcome) {
    case ADMIN_DONE:
        return EXIT_DONE;
    case ADMIN_NEEDS_POLICY:
        print_text(stderr, buffer_str(&desk->problems));
        return EXIT_USAGE;
    case ADMIN_NEEDS_GATEWAY:
        return command_fail("the gateway is not running (state folder: %s)",
                            desk->invocation->origin.state_path);
    case ADMIN_FAILED:
        break;
    }
    return command_fail("%s", err->message);
}

int request_once(const struct invocation *invocation, json_t *request, json_t **result)
{
    json_auto_t *owned = request;
    CLEANUP(desk_close) struct desk desk;
    int status = desk_open(&desk, invocation, owned);
    if (status != EXIT_DONE)
        return status;
    struct error err;
    status = desk_report(&desk, admin_send(&desk.client, owned, result, &err), &err);

    if (status == EXIT_DONE && !desk.client.policy && desk.client.gateway_fd >= 0 &&
        admin_find_handler(owned)->needs_policy)
        print_line(stderr, "The policy file does not load, so the gateway's policy was used.");
    return status;
}

int request_listing(const struct invocation *invocation, const char *action,
                    const char *const *members)
{
    json_t *request =
        json_pack("{s:s, s:s*}", "action", action, "user", option_value(invocation, "user"));
    json_auto_t *rows = NULL;
    int status = request_once(invocation, request, &rows);
    if (status != EXIT_DONE)
        return status;
    if (option_given(invocation, "json"))
        print_json(rows);
    else
        print_rows(rows, members);
    return EXIT_DONE;
}

char *consent_command(const struct invocation *invocation, const json_t *awaited)
{
    return command_for_consent(&invocation->origin, member_text(awaited, "user"),
                               member_text(awaited, "client"), member_text(awaited, "server"));
}
