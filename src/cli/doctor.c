#include "auth/user.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/examination.h"
#include "cli/print.h"
#include "gateway/admin_handlers.h"
#include "sandbox/account.h"
#include "sandbox/limits.h"

static bool uses_engine(const struct policy *policy, const char *engine)
{
    bool used = !strcmp(policy->engine, engine);
    for (size_t i = 0; i < policy->server_count; i++)
        used = used || !strcmp(policy->servers[i].engine, engine);
    for (size_t i = 0; i < policy->client_count; i++)
        used = used || str_is(str_from(policy->clients[i].min_engine), engine);
    return used;
}

/* With a policy, every engine that it uses has to pass; without, any one. */
static bool add_engines(json_t *report, const struct policy *policy)
{
    json_t *engines = json_array();
    json_object_set_new(report, "engines", engines);
    bool any = false, all_used = true;
    for (const char *const *name = examined_engines; *name; name++) {
        json_t *engine = examine_engine(*name, policy);
        bool used = policy && uses_engine(policy, *name);
        json_object_set_new(engine, "used", json_boolean(used));
        json_array_append_new(engines, engine);
        any = any || is_set(engine, "passed");
        all_used = all_used && (!used || is_set(engine, "passed"));
    }
    return policy ? all_used : any;
}

static bool states_limit(const struct policy *policy, enum resource resource)
{
    for (size_t i = 0; policy && i < policy->server_count; i++) {
        const struct policy_limits *stated = &policy->servers[i].limits;
        if ((size_t[]){stated->memory, stated->processes, stated->cpu}[resource])
            return true;
    }
    return false;
}

/* False if the policy states a limit that cannot be enforced. */
static bool add_limits(json_t *report, const struct policy *policy)
{
    struct limit_support support[RESOURCE_COUNT];
    limits_probe(support);
    json_t *limits = json_array();
    json_object_set_new(report, "limits", limits);
    bool passed = true;
    for (enum resource i = 0; i < RESOURCE_COUNT; i++) {
        const char *fix = support[i].fix.message;
        bool enforced = !*fix, used = states_limit(policy, i);
        json_array_append_new(limits,
                              json_pack("{s:s, s:s, s:b, s:b, s:o*}", "name", support[i].name,
                                        "mechanism", support[i].mechanism, "enforced", enforced,
                                        "used", used, "fix", enforced ? NULL : json_visible(fix)));
        passed = passed && (enforced || !used);
    }
    return passed;
}

static json_t *describe_admins(const struct accounts *accounts)
{
    AUTO_FREE char *user = user_name_of(accounts->gateway.uid);
    bool apart = accounts->gateway.uid != accounts->sandbox.uid;
    AUTO_FREE char *summary =
        format_text(apart ? "root, and the gateway's own user, %s. Sandboxes run as another"
                          : "root, and every unconfined program of %s, an agent's shell tool too",
                    user);
    return json_pack("{s:s, s:o, s:s*}", "boundary", apart ? "own_user" : "shared_user", "summary",
                     json_visible(summary), "fix",
                     apart ? NULL
                           : "To keep agents out, start Postern as root or as a user that runs "
                             "nothing else.");
}

static const char *verdict(const json_t *finding)
{
    return is_set(finding, "enforced") ? "yes" : "NO";
}

static const char *usage(const json_t *finding)
{
    return is_set(finding, "used") ? ", and the policy uses it" : "";
}

static void print_limit(const json_t *limit)
{
    const char *mechanism = member_text(limit, "mechanism");
    if (!strcmp(mechanism, "rlimit"))
        mechanism = "only the default, by rlimit and not under gvisor";
    print_line(stdout, "  %-4s %s: %s%s", verdict(limit), member_text(limit, "name"), mechanism,
               usage(limit));
    print_remedy(stdout, limit);
}

static void print_engine(const json_t *engine)
{
    print_line(stdout, "%s: %s%s", member_text(engine, "name"),
               is_set(engine, "passed") ? "passes" : "FAILS", usage(engine));
    size_t i;
    const json_t *row;
    json_array_foreach (json_object_get(engine, "programs"), i, row)
        print_line(stdout, "       %s: %s", member_text(row, "path"), member_text(row, "version"));
    json_array_foreach (json_object_get(engine, "checks"), i, row) {
        print_line(stdout, "  %-4s %s", verdict(row), member_text(row, "claim"));
        print_remedy(stdout, row);
    }
    print_remedy(stdout, engine);
    json_array_foreach (json_object_get(engine, "advisories"), i, row) {
        print_line(stdout, "  !    %s: %s.", member_text(row, "id"), member_text(row, "summary"));
        print_remedy(stdout, row);
    }
    putchar('\n');
}

static void print_report(const json_t *report)
{
    size_t i;
    const json_t *row;
    json_array_foreach (json_object_get(report, "engines"), i, row)
        print_engine(row);
    print_line(stdout, "Limits:");
    json_array_foreach (json_object_get(report, "limits"), i, row)
        print_limit(row);
    putchar('\n');

    const json_t *admins = json_object_get(report, "admins");
    print_line(stdout, "Admins: %s.", member_text(admins, "summary"));
    print_remedy(stdout, admins);
    const char *policy = member_text(report, "policy");
    print_line(stdout, "Policy: %s", policy ? policy : "none");
    print_line(stdout, is_set(report, "passed") ? "Ready." : "Not ready.");
}

static int doctor(const struct invocation *invocation)
{
    struct accounts accounts;
    struct error err;
    if (!accounts_find(&accounts, &err))
        return command_fail("%s", err.message);

    const char *path = invocation->origin.policy_path;
    bool has_policy = access(path, F_OK) == 0 || errno != ENOENT;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer problems = {0};
    CLEANUP(policy_release)
    struct policy *policy = has_policy ? config_load(&invocation->origin, &text, &problems) : NULL;
    bool bad_policy = has_policy && !policy;

    json_auto_t *report = json_pack("{s:o?, s:o}", "policy", has_policy ? json_visible(path) : NULL,
                                    "admins", describe_admins(&accounts));
    bool passed = add_engines(report, policy);
    passed &= add_limits(report, policy);
    json_object_set_new(report, "passed", json_boolean(passed && !bad_policy));

    if (option_given(invocation, "json"))
        print_json(report);
    else
        print_report(report);
    if (!bad_policy)
        return passed ? EXIT_DONE : EXIT_FAILED;
    print_text(stderr, buffer_str(&problems));
    return EXIT_USAGE;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Start each engine, and show what it enforces here",
    .details =
        "Run it as the user who starts the gateway. It exits 1 if an engine or limit of the\n"
        "policy fails, or without a policy, if every engine does.",
    .options = {JSON_OPTION},
    .run = doctor,
};
