#include "cli/print.h"
#include "cli/request.h"

static void print_gateway(const json_t *status)
{
    const json_t *policy = json_object_get(status, "policy");
    const char *url = member_text(status, "url");
    const char *audit_problem = member_text(status, "audit_problem");
    struct str problems = str_from(member_text(policy, "problems"));
    print_line(stdout, "Gateway  running since %s, pid %lld", member_text(status, "started"),
               json_integer_value(json_object_get(status, "pid")));
    print_line(stdout, "URL      %s", url && *url ? url : "none; it serves one command");
    print_line(stdout, "Policy   %s, generation %lld", member_text(policy, "path"),
               json_integer_value(json_object_get(policy, "generation")));
    if (audit_problem && *audit_problem)
        print_line(stdout, "Audit    failing, so calls are refused: %s", audit_problem);
    else
        print_line(stdout, "Audit    recording");
    if (problems.len > 0) {
        puts("\nThe policy file has problems, so the last good one is still in force:");
        print_text(stdout, problems);
    }
}

static void print_instances(const json_t *instances)
{
    if (json_array_size(instances) == 0) {
        puts("\nNo sandbox is running.");
        return;
    }
    puts("\nSandboxes:");
    print_rows(instances, WORDS("server", "user", "client", "engine", "pid", "state", "calls",
                                "started", "limits"));
    for (size_t i = 0; i < json_array_size(instances); i++) {
        if (json_is_true(json_object_get(json_array_get(instances, i), "unconfined"))) {
            puts("Servers with the engine host run unconfined.");
            break;
        }
    }
}

static void print_failures(const json_t *failures)
{
    if (json_array_size(failures) == 0)
        return;
    puts("\nFailures:");
    print_rows(failures, WORDS("server", "user", "client", "reason"));
}

static void print_awaited(const json_t *awaited)
{
    if (json_array_size(awaited) > 0)
        puts("\nConsent is awaited. To give it, run:");
    for (size_t i = 0; i < json_array_size(awaited); i++)
        print_line(stdout, "  %s", member_text(json_array_get(awaited, i), "command"));
}

static int show_status(const struct invocation *invocation)
{
    json_auto_t *status = NULL;
    int exit_status = request_once(invocation, json_pack("{s:s}", "action", "status"), &status);
    if (exit_status != EXIT_DONE)
        return exit_status;

    const json_t *awaited = json_object_get(status, "awaited");
    for (size_t i = 0; i < json_array_size(awaited); i++) {
        json_t *consent = json_array_get(awaited, i);
        AUTO_FREE char *command = consent_command(invocation, consent);
        json_object_set_new(consent, "command", json_visible(command));
    }
    if (option_given(invocation, "json")) {
        print_json(status);
        return EXIT_DONE;
    }
    print_gateway(status);
    print_instances(json_object_get(status, "instances"));
    print_failures(json_object_get(status, "failures"));
    print_awaited(awaited);
    return EXIT_DONE;
}

const struct command status_command = {
    .name = "status",
    .summary = "Show the gateway, its sandboxes, and what needs attention",
    .details = "It exits 1 if no gateway is running.",
    .options = {JSON_OPTION},
    .run = show_status,
};
