#include "cli/print.h"
#include "cli/request.h"
#include "sandbox/home.h"

static int wipe_failed(const char *server, const struct error *err)
{
    return command_fail("cannot wipe the HOMEs of %s: %s", server, err->message);
}

static int reset_server(struct desk *desk, json_t *request, json_t **result)
{
    struct admin_client *client = &desk->client;
    const char *server = member_text(request, "server");
    struct error err;
    AUTO_CLOSE int lock = -1;
    if (!admin_reach(client->state_fd, &client->gateway_fd, &lock, &err))
        return desk_report(desk, ADMIN_FAILED, &err);
    size_t homes;
    struct error wipe_err;
    bool wiped = homes_set_aside(client->state_fd, server, &homes, &wipe_err);
    if (!wiped && homes == 0)
        return wipe_failed(server, &wipe_err);
    json_object_set_new(request, "homes", json_integer((json_int_t)homes));

    /* With no gateway there is no instance to end first, and the request drops privilege. */
    bool gateway_runs = lock < 0;
    if (!gateway_runs)
        wiped = wiped && homes_delete(client->state_fd, server, &wipe_err);
    close_slot(&lock);
    int status = desk_report(desk, admin_send(client, request, result, &err), &err);
    if (status == EXIT_DONE && gateway_runs)
        wiped = wiped && homes_delete(client->state_fd, server, &wipe_err);
    return wiped ? status : wipe_failed(server, &wipe_err);
}

static int reset(const struct invocation *invocation)
{
    const char *server = invocation->arguments[0];
    json_auto_t *request = json_pack("{s:s, s:s}", "action", "reset", "server", server);
    json_auto_t *result = NULL;
    CLEANUP(desk_close) struct desk desk;
    int status = desk_open(&desk, invocation, request);
    if (status == EXIT_DONE)
        status = reset_server(&desk, request, &result);
    if (status != EXIT_DONE)
        return status;
    size_t instances = (size_t)json_integer_value(json_object_get(result, "instances"));
    size_t homes = (size_t)json_integer_value(json_object_get(result, "homes"));
    print_line(stderr, "Ended %zu instance%s of %s, and wiped %zu HOME%s.", instances,
               plural(instances), server, homes, plural(homes));
    return EXIT_DONE;
}

const struct command reset_command = {
    .name = "reset",
    .arguments = "SERVER",
    .summary = "End a server's instances and wipe its HOMEs",
    .details = "This covers every user and client. Files in write grants stay.",
    .run = reset,
};
