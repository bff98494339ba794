#include "base/json_span.h"
#include "base/text.h"
#include "cli/print.h"
#include "cli/trial.h"

enum { SUMMARY_BYTES = 80 };

static void add_summary(struct table *table, struct str description)
{
    struct str line = str_trim(description);
    struct str rest;
    str_split(line, STR("\n"), &line, &rest);
    line = str_trim(line);
    table_addf(table, "%.*s%s", STR_ARG(utf8_head(line, SUMMARY_BYTES)),
               line.len > SUMMARY_BYTES ? "..." : "");
}

static void print_tools(struct str tools)
{
    AUTO_TABLE struct table table = TABLE("TOOL", "DESCRIPTION");
    AUTO_BUFFER struct buffer scratch = {0};
    struct span_cursor cursor = span_elements(tools);
    for (struct str tool; span_next_element(&cursor, &tool);) {
        table_add(&table, span_text(span_get(tool, "name"), &scratch));
        add_summary(&table, span_text(span_get(tool, "description"), &scratch));
    }
    table_print(&table);
}

/* /mcp leaves out a server that does not start. A person wants to know. */
static void mention_failures(struct trial *trial)
{
    json_auto_t *failures = trial_status_rows(trial, "failures");
    for (size_t i = 0; i < json_array_size(failures); i++) {
        const json_t *failure = json_array_get(failures, i);
        print_line(stderr, "postern: server %s has failed: %s", member_text(failure, "server"),
                   member_text(failure, "reason"));
    }
}

static int list_tools(const struct invocation *invocation)
{
    CLEANUP(trial_close) struct trial trial;
    int status = trial_open(&trial, invocation);
    if (status != EXIT_DONE)
        return status;
    const char *server = option_value(invocation, "server");
    AUTO_BUFFER struct buffer tools = {0};
    struct error err;
    if (!trial_list_tools(&trial, server, &tools, &err))
        return command_fail("%s", err.message);
    if (option_given(invocation, "json"))
        print_raw_json(buffer_str(&tools));
    else
        print_tools(buffer_str(&tools));
    if (!server)
        mention_failures(&trial);
    return EXIT_DONE;
}

const struct command tools_command = {
    .name = "tools",
    .summary = "List the tools that a client sees",
    .details = "If no gateway is running, one is started for this command alone.",
    .options = {TRIAL_OPTIONS, {"json", NULL, "Print the whole definitions, as a JSON array"}},
    .run = list_tools,
};
