#include "base/file.h"
#include "base/folder.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/examination.h"
#include "cli/places.h"
#include "cli/print.h"

#include <fcntl.h>
#include <libgen.h>

static const char policy_head[] =
    "# Postern's policy. Whatever it does not allow is refused.\n"
    "# `postern check` validates it, and a running gateway picks up each change.\n"
    "# Relative paths start at this file's folder; ~ is the home folder.\n"
    "listen: 127.0.0.1:8640\n"
    "\n"
    "# What makes the sandboxes. gvisor gives each its own kernel; namespace is faster.\n"
    "# `postern doctor` shows what each enforces on this machine.\n"
    "engine: ";

static const char policy_tail[] =
    "\n\n"
    "# The MCP servers. Each runs in a sandbox with no network, and sees only the\n"
    "# system's programs and the files that are granted here or in a scope.\n"
    "servers:\n"
    "#  files:\n"
    "#    command: mcp-server-filesystem\n"
    "#    args: [/srv/project]\n"
    "#    read: [/srv/project]\n"
    "#    hide: [/srv/project/.env]\n"
    "\n"
    "# Named sets of rules: which tools may be called, with what, and on which files.\n"
    "scopes:\n"
    "#  files:read:\n"
    "#    - {server: files, tools: [read_*, list_*]}\n"
    "#  files:write:\n"
    "#    - server: files\n"
    "#      tools: [write_file, edit_file]\n"
    "#      where: {path: {under: /srv/project/src}}\n"
    "#      write: [/srv/project/src]\n"
    "\n"
    "# The agents. `postern token create agent` makes this one's bearer token.\n"
    "clients:\n"
    "  agent:\n"
    "    scopes: []      # such as [files:read, files:write]\n"
    "    consent: ask    # its first call to each server waits for a person\n";

/* NULL if none passes. `weakest` gets the last report. */
static const char *strongest_engine(json_t **weakest)
{
    const char *const *name = examined_engines;
    for (; *name; name++) {
        json_decref(*weakest);
        *weakest = examine_engine(*name, NULL);
        if (is_set(*weakest, "passed"))
            break;
    }
    return *name;
}

static bool write_policy(const char *path, const char *engine, struct error *err)
{
    AUTO_FREE char *first_policy = format_text("%s%s%s", policy_head, engine, policy_tail);
    AUTO_FREE char *copy = format_text("%s", path);
    if (!folder_create(dirname(copy), err))
        return false;
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0 && errno == EEXIST)
        return error_set(err, "%s already exists, and is left as it is", path);
    if (fd < 0)
        return error_errno(err, "cannot create %s", path);
    if (fd_write_all(fd, str_from(first_policy), err))
        return true;
    unlink(path);
    return error_wrap(err, "%s", path);
}

static int init(const struct invocation *invocation)
{
    struct error err;
    json_auto_t *report = NULL;
    const char *engine = strongest_engine(&report);
    if (!write_policy(invocation->origin.policy_path, engine ? engine : "namespace", &err))
        return command_fail("%s", err.message);
    AUTO_FREE char *serve = COMMAND_FOR(&invocation->origin, "serve");
    print_line(stdout, "%s", invocation->origin.policy_path);
    if (!engine) {
        print_line(stderr, "No engine works here, so no local server can start. The policy names "
                           "namespace:");
        print_remedy(stderr, report);
        return EXIT_FAILED;
    }
    print_line(stderr, "Its engine is %s, the strongest that passes `postern doctor` here.",
               engine);
    print_line(stderr, "That policy allows nothing yet. Add a server and a scope, then run:");
    print_line(stderr, "  %s", serve);
    return EXIT_DONE;
}

const struct command init_command = {
    .name = "init",
    .summary = "Write a first policy",
    .details = "It names the strongest engine that works here, prints the file's path, and never\n"
               "overwrites one.",
    .run = init,
};
