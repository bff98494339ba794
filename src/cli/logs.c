#include "base/text.h"
#include "cli/print.h"
#include "cli/request.h"

static void print_entry(const json_t *entry)
{
    const char *user = member_text(entry, "user");
    const char *client = member_text(entry, "client");
    const json_t *text = json_object_get(entry, "text");
    AUTO_BUFFER struct buffer shown = {0};
    text_add_visible(&shown, (struct str){json_string_value(text), json_string_length(text)});
    print_line(stdout, "%s %s/%s: %s", member_text(entry, "time"), user && *user ? user : "-",
               client && *client ? client : "-", buffer_text(&shown));
}

static int logs(const struct invocation *invocation)
{
    json_auto_t *entries = NULL;
    int status = request_once(
        invocation, json_pack("{s:s, s:s}", "action", "logs", "server", invocation->arguments[0]),
        &entries);
    if (status != EXIT_DONE)
        return status;
    if (option_given(invocation, "json")) {
        print_json(entries);
        return EXIT_DONE;
    }
    for (size_t i = 0; i < json_array_size(entries); i++)
        print_entry(json_array_get(entries, i));
    return EXIT_DONE;
}

const struct command logs_command = {
    .name = "logs",
    .arguments = "SERVER",
    .summary = "Show what a server has lately written to stderr",
    .details = "The running gateway keeps the newest lines in memory.",
    .options = {JSON_OPTION},
    .run = logs,
};
