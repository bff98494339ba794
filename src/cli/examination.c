#include "cli/examination.h"

#include "base/memory.h"
#include "cli/print.h"
#include "gateway/admin_handlers.h"
#include "sandbox/checkup.h"
#include "sandbox/diagnosis.h"
#include "sandbox/pin.h"

const char *const examined_engines[] = {"gvisor", "namespace", NULL};

static const struct {
    const char *name, *claim;
} walls[WALL_COUNT] = {
    [WALL_OUTSIDE] = {"outside", "Files outside the grants are absent"},
    [WALL_READ_ONLY] = {"read_only", "A read grant cannot be written"},
    [WALL_HIDDEN] = {"hidden", "A hidden file cannot be read"},
    [WALL_LOOPBACK] = {"loopback", "The host's loopback ports are unreachable"},
    [WALL_HOST_SOCKET] = {"host_socket", "Host sockets inside a grant are unreachable"},
    [WALL_SYSTEM_CALL] = {"system_call", "A forbidden system call fails"},
    [WALL_SETUID] = {"setuid", "No setuid file can be left"},
    [WALL_USER_NAMESPACE] = {"user_namespace", "No user namespace can be made"},
};

/* Escapes, by the engine whose program has them, and the first release without. */
static const struct advisory {
    const char *engine, *fixed_in, *id, *summary;
} advisories[] = {
    {"namespace", "0.12.0", "CVE-2026-87766",
     "bubblewrap can follow a planted symlink while it sets up, and create files on the host"},
    {"gvisor", "20260824", "CVE-2026-96812",
     "a CUSE device node in a sandbox's files leads out of gVisor; Postern makes no such node"},
};

static void set_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, json_string(text));
}

static void add_advisories(json_t *report, const char *engine, const struct engine_program *program)
{
    for (const struct advisory *at = advisories; at < advisories + ARRAY_LEN(advisories); at++) {
        if (strcmp(at->engine, engine) != 0 || !engine_program_older(program, at->fixed_in))
            continue;
        /* A backport leaves the version as it was, so this never fails an engine. */
        AUTO_FREE char *fix = format_text(
            "Upgrade to %s or later, unless your package's changelog names %s as fixed.",
            at->fixed_in, at->id);
        json_array_append_new(
            json_object_get(report, "advisories"),
            json_pack("{s:s, s:s, s:s}", "id", at->id, "summary", at->summary, "fix", fix));
    }
}

static bool add_program(json_t *report, const char *engine, struct engine_pin pinned,
                        struct error *err)
{
    struct engine_program *program =
        engine_program_find(engine, (struct pin){pinned.min_version, pinned.digest}, err);
    struct digest digest;
    if (!program || !engine_program_digest(program, &digest, err))
        return false;
    AUTO_BUFFER struct buffer hex = {0};
    hex_encode(&hex, digest_str(&digest));
    json_array_append_new(json_object_get(report, "programs"),
                          json_pack("{s:o, s:o, s:s}", "path", json_visible(program->path),
                                    "version", json_visible(program->version), "digest",
                                    buffer_text(&hex)));
    add_advisories(report, engine, program);
    return true;
}

static bool add_checks(json_t *report, const char *engine, struct error *err)
{
    bool held[WALL_COUNT];
    if (!checkup_run(engine, held, err))
        return false;
    bool passed = true;
    for (int wall = 0; wall < WALL_COUNT; wall++) {
        json_t *check = json_pack("{s:s, s:s, s:b}", "name", walls[wall].name, "claim",
                                  walls[wall].claim, "enforced", held[wall]);
        json_array_append_new(json_object_get(report, "checks"), check);
        if (held[wall])
            continue;
        if (wall == WALL_HOST_SOCKET && !strcmp(engine, "namespace"))
            set_text(check, "fix",
                     "This kernel cannot promise it. Use Linux 7.1 or later with Landlock on, or\n"
                     "`engine: gvisor`, or `hide` each socket in a granted folder.");
        else
            passed = false;
    }
    json_object_set_new(report, "passed", json_boolean(passed));
    if (!passed) {
        set_text(report, "problem", "it starts, but lets through what it must refuse");
        set_text(report, "fix", "Do not use it. Check that the programs named are the real ones.");
    }
    return true;
}

json_t *examine_engine(const char *engine, const struct policy *policy)
{
    json_t *report = json_pack("{s:s, s:b, s:[], s:[], s:[]}", "name", engine, "passed", false,
                               "programs", "checks", "advisories");
    struct policy_engines pins = policy ? policy->engines : (struct policy_engines){0};
    struct error err;
    /* gVisor runs inside bubblewrap. */
    if (add_program(report, "namespace", pins.namespace, &err) &&
        (strcmp(engine, "gvisor") != 0 || add_program(report, engine, pins.gvisor, &err)) &&
        add_checks(report, engine, &err))
        return report;

    struct host_facts host = host_facts_observe();
    const char *bwrap = member_text(json_array_get(json_object_get(report, "programs"), 0), "path");
    AUTO_FREE char *real_bwrap = bwrap ? realpath(bwrap, NULL) : NULL;
    AUTO_FREE char *fix = diagnose_failure(&host, err.message, real_bwrap);
    json_object_set_new(report, "problem", json_visible(err.message));
    set_text(report, "fix", fix);
    return report;
}

void print_remedy(FILE *stream, const json_t *finding)
{
    if (member_text(finding, "problem"))
        print_line(stream, "       Problem: %s", member_text(finding, "problem"));
    const char *label = "Fix:";
    for (struct str rest = str_from(member_text(finding, "fix")); rest.len > 0; label = "") {
        struct str line = rest;
        if (!str_split(rest, STR("\n"), &line, &rest))
            rest = NO_STR;
        print_line(stream, "       %-4s %.*s", label, STR_ARG(line));
    }
}
