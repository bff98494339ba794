#include "base/json_scan.h"
#include "base/json_span.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/print.h"
#include "cli/trial.h"
#include "mcp/mirror.h"
#include "mcp/names.h"

struct attempt {
    struct trial *trial;
    const char *endpoint; /* --server, or NULL */
    const char *server;   /* the tool's, or NULL if its name does not say */
    struct str tool, arguments;
    bool told_of_consent;
};

/* Absent if the server does not list the tool. */
static struct str find_schema(const struct attempt *attempt, struct str tools)
{
    struct span_cursor cursor = span_elements(tools);
    for (struct str tool; span_next_element(&cursor, &tool);) {
        AUTO_BUFFER struct buffer scratch = {0};
        AUTO_BUFFER struct buffer published = {0};
        struct str name = span_text(span_get(tool, "name"), &scratch);
        name_publish(&published, attempt->server, name);
        if (str_equal(attempt->tool, attempt->endpoint ? name : buffer_str(&published)))
            return span_get(tool, "inputSchema");
    }
    return NO_STR;
}

/* If the tool cannot be listed, the call goes ahead: its refusal gives the better reason. */
static void add_mirrored_headers(const struct attempt *attempt, struct curl_slist **headers)
{
    AUTO_BUFFER struct buffer tools = {0};
    CLEANUP(mirrors_free) struct mirrors mirrors = {0};
    struct error err;
    if (!attempt->server || !trial_list_tools(attempt->trial, attempt->server, &tools, &err) ||
        !mirrors_read(&mirrors, find_schema(attempt, buffer_str(&tools))))
        return;
    headers_add_mirrored(headers, &mirrors, attempt->arguments);
}

static void mention_consent(void *context)
{
    struct attempt *attempt = context;
    if (attempt->told_of_consent)
        return;
    json_auto_t *awaited = trial_status_rows(attempt->trial, "awaited");
    for (size_t i = 0; i < json_array_size(awaited); i++) {
        const json_t *consent = json_array_get(awaited, i);
        if (!str_is(str_from(attempt->server), member_text(consent, "server")))
            continue;
        AUTO_FREE char *command = consent_command(attempt->trial->desk.invocation, consent);
        print_line(stderr, "The call needs a person's consent. To give it, run:");
        print_line(stderr, "  %s", command);
        attempt->told_of_consent = true;
    }
}

static bool send_call(struct attempt *attempt, struct str *result, struct error *err)
{
    CLEANUP(headers_free) struct curl_slist *headers = NULL;
    headers_add(&headers, "Mcp-Name", attempt->tool);
    add_mirrored_headers(attempt, &headers);

    AUTO_BUFFER struct buffer fields = {0};
    buffer_add(&fields, STR("\"name\":"));
    span_quote(&fields, attempt->tool);
    buffer_add(&fields, STR(",\"arguments\":"));
    buffer_add(&fields, attempt->arguments);
    struct trial_request request = {
        .server = attempt->endpoint,
        .method = "tools/call",
        .fields = buffer_str(&fields),
        .extra = headers,
        .while_waiting = mention_consent,
        .context = attempt,
    };
    return trial_ask(attempt->trial, &request, result, err);
}

static void print_part(struct str part)
{
    struct str text = span_get(part, "text");
    if (!text.data)
        text = span_get(span_get(part, "resource"), "text");
    AUTO_BUFFER struct buffer decoded = {0};
    if (span_type(text) == SPAN_STRING) {
        span_decode(text, &decoded);
        print_text(stdout, buffer_str(&decoded));
        return;
    }
    struct str type = span_text(span_get(part, "type"), &decoded);
    print_line(stdout, "[%.*s: --json shows it]", STR_ARG(type));
}

static void print_result(struct str result)
{
    struct span_cursor cursor = span_elements(span_get(result, "content"));
    size_t count = 0;
    for (struct str part; span_next_element(&cursor, &part); count++)
        print_part(part);
    if (count == 0)
        print_text(stdout, span_get(result, "structuredContent"));
}

/* The caller frees it. */
static char *server_of(struct str tool)
{
    struct str server;
    struct str name;
    return name_split(tool, &server, &name) ? copy_text(server) : NULL;
}

static int call(const struct invocation *invocation)
{
    struct error err;
    struct str tool = str_from(invocation->arguments[0]);
    struct str arguments = str_from(invocation->arguments[1] ? invocation->arguments[1] : "{}");
    if (tool.len == 0 || !utf8_valid(tool))
        return command_misused(invocation, "a tool's name is UTF-8 text");
    if (!json_validate(arguments, &err))
        return command_misused(invocation, "the arguments are not valid JSON: %s", err.message);
    if (span_type(str_trim(arguments)) != SPAN_OBJECT)
        return command_misused(invocation, "the arguments must be a JSON object");

    CLEANUP(trial_close) struct trial trial;
    int status = trial_open(&trial, invocation);
    if (status != EXIT_DONE)
        return status;
    const char *endpoint = option_value(invocation, "server");
    AUTO_FREE char *prefix = server_of(tool);
    struct attempt attempt = {
        &trial, endpoint, endpoint ? endpoint : prefix, tool, .arguments = str_trim(arguments),
    };
    struct str result = NO_STR;
    if (!send_call(&attempt, &result, &err))
        return command_fail("%s", err.message);

    if (option_given(invocation, "json"))
        print_raw_json(result);
    else
        print_result(result);
    if (span_is(span_get(result, "resultType"), "input_required"))
        return command_fail("the tool asks for input, which this command cannot give");
    if (!str_is(span_get(result, "isError"), "true"))
        return EXIT_DONE;
    mention_consent(&attempt);
    return EXIT_FAILED;
}

const struct command call_command = {
    .name = "call",
    .arguments = "TOOL [JSON]",
    .summary = "Call a tool as a client",
    .details = "TOOL is named as `postern tools` lists it, and JSON is an object of arguments.\n"
               "The call is decided, sandboxed and recorded like an agent's. If no gateway is\n"
               "running, one is started for this command alone.",
    .options = {TRIAL_OPTIONS, {"json", NULL, "Print the whole result, as JSON"}},
    .run = call,
};
