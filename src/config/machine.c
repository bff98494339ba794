#include "config/machine.h"

#include "base/memory.h"
#include "policy/path.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

enum { MAX_LINKS = 40 };

/* The paths that no write grant may be, each with what it would let a server replace. */
struct guard {
    struct map paths;
    const char *what;
    int links_left;
};

/* Resolves `path` into `real` as the kernel would, and guards every step of the way: whoever can
 * replace a folder or link on it decides where it leads. Missing parts are taken as written. */
static void follow(struct guard *guard, struct str path, struct buffer *real)
{
    if (path_is_absolute(path))
        real->len = 0;
    for (struct str name; path_next(&path, &name);) {
        if (str_is(name, ".."))
            while (real->len > 0 && real->data[--real->len] != '/')
                continue;
        if (name.len == 0 || str_is(name, ".") || str_is(name, ".."))
            continue;
        size_t parent_len = real->len;
        buffer_printf(real, "/%.*s", STR_ARG(name));
        if (guard->what && !map_get(&guard->paths, buffer_str(real)))
            map_put(&guard->paths, buffer_str(real), copy_text(str_from(guard->what)));
        char target[PATH_MAX];
        ssize_t len = readlink(buffer_text(real), target, sizeof target);
        if (len > 0 && guard->links_left-- > 0) {
            real->len = parent_len;
            follow(guard, (struct str){target, (size_t)len}, real);
        }
    }
}

static char *protect(struct guard *guard, const char *path, const char *what)
{
    AUTO_BUFFER struct buffer real = {0};
    guard->what = what;
    guard->links_left = MAX_LINKS;
    follow(guard, str_from(path), &real);
    return copy_text(real.len ? buffer_str(&real) : STR("/"));
}

static char *resolve(const char *path)
{
    return protect(&(struct guard){0}, path, NULL);
}

/* Guards every place that is tried, as a new file in an earlier one would be run instead. */
static void protect_on_path(struct guard *guard, const char *name, const char *what)
{
    const char *path = getenv("PATH");
    AUTO_FREE char *folders = copy_text(str_from(path ? path : "/usr/local/bin:/usr/bin:/bin"));
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        if (folder[0] != '/')
            continue;
        AUTO_FREE char *candidate = format_text("%s/%s", folder, name);
        free(protect(guard, candidate, what));
        if (access(candidate, X_OK) == 0)
            return;
    }
}

static bool is_among(struct str text, const char *const *words)
{
    while (*words && !str_is(text, *words))
        words++;
    return *words;
}

static bool is_interpreter(const char *command)
{
    struct str name = str_from(basename(command));
    while (name.len > 0 && strchr("0123456789.", name.data[name.len - 1]))
        name.len--;
    return is_among(name, WORDS("node", "nodejs", "deno", "bun", "tsx", "ts-node", "python", "pypy",
                                "uv", "ruby", "perl", "php", "lua", "java", "dotnet", "sh", "bash",
                                "dash", "zsh", "env"));
}

/* An interpreter's code is its first operand, and the values of the options that load more. The
 * arguments after it are the server's own, and may well name what it is meant to write. */
static void protect_scripts(struct guard *guard, const struct policy_server *server,
                            const char *policy_path, const char *what)
{
    bool is_value = false;
    for (size_t i = 0; i < server->args.count; i++) {
        struct str word = str_from(server->args.items[i]), option, value = word;
        if (is_among(word, WORDS("-c", "-e", "-m", "--eval")))
            return;
        bool is_option = str_starts_with(word, STR("-"));
        if (is_option && !str_split(word, STR("="), &option, &value))
            value = NO_STR;
        if (value.len > 0) {
            AUTO_FREE char *path =
                path_is_absolute(value)
                    ? copy_text(value)
                    : format_text("%.*s/%s", STR_ARG(path_parent(str_from(policy_path))),
                                  value.data);
            struct stat status;
            if (!is_option || (stat(path, &status) == 0 && S_ISREG(status.st_mode)))
                free(protect(guard, path, what));
        }
        if (!is_option && !is_value && !str_is(word, "run") && !is_interpreter(word.data))
            return;
        is_value = is_among(word, WORDS("-r", "--require", "--import", "--loader", "-W", "-X", "-I",
                                        "-cp", "--directory", "--project", "--with"));
    }
}

static void protect_code(struct guard *guard, const struct policy_server *server,
                         const char *policy_path)
{
    if (!server->command)
        return;
    AUTO_FREE char *what = format_text("the code of the server \"%s\"", server->name);
    if (server->command[0] == '/')
        free(protect(guard, server->command, what));
    else
        protect_on_path(guard, server->command, what);
    if (is_interpreter(server->command))
        protect_scripts(guard, server, policy_path, what);
}

static bool covers(const char *folder, const char *path)
{
    return path_under(str_from(path), str_from(folder));
}

static bool hides(const struct grants *grants, const char *real)
{
    bool hidden = false;
    for (size_t i = 0; i < grants->hide.count && !hidden; i++) {
        AUTO_FREE char *folder = resolve(grants->hide.items[i]);
        hidden = covers(folder, real);
    }
    return hidden;
}

struct machine {
    struct guard guard;
    char *state, *key; /* resolved; `key` may be NULL */
};

static bool check_grant(struct reader *reader, const struct machine *machine,
                        const struct mention *grant)
{
    struct problems *problems = &reader->problems;
    AUTO_FREE char *real = resolve(grant->path);
    if (covers(real, "/run"))
        return problem(problems, grant->at, "%s covers /run, where the host's control sockets are",
                       grant->path);
    for (const char *const *folder = WORDS("/proc", "/sys", "/dev"); *folder; folder++)
        if (covers(*folder, real) || covers(*folder, grant->path))
            return problem(problems, grant->at, "%s is in %s, which cannot be granted", grant->path,
                           *folder);
    if (covers(machine->state, real))
        return problem(problems, grant->at, "%s is in the state folder, which no server may see",
                       grant->path);
    const char *exposed = map_get(&machine->guard.paths, str_from(real));
    if (exposed && grant->use == USE_WRITE)
        return problem(problems, grant->at, "a write grant on %s covers %s", grant->path, exposed);
    if (machine->key && covers(real, machine->key) && !hides(grant->grants, machine->key) &&
        !(grant->server && hides(&grant->server->grants, machine->key)))
        return problem(problems, grant->at, "%s exposes the TLS key; move the key, or hide it",
                       grant->path);
    if (access(grant->path, F_OK) != 0)
        return problem(problems, grant->at, "cannot grant %s: %s", grant->path,
                       errno == ENOENT ? "it does not exist" : strerror(errno));
    return true;
}

static bool check_readable(struct reader *reader, const struct mention *file)
{
    AUTO_CLOSE int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return problem(&reader->problems, file->at, "cannot read %s: %s", file->path,
                       strerror(errno));
    return S_ISREG(status.st_mode) ||
           problem(&reader->problems, file->at, "cannot read %s: it is not a file", file->path);
}

void machine_check(struct reader *reader)
{
    const struct policy *policy = reader->policy;
    struct machine machine = {.state = resolve(reader->origin->state_path)};
    free(protect(&machine.guard, reader->origin->policy_path, "the policy file"));
    if (policy->listen.key_path)
        machine.key = protect(&machine.guard, policy->listen.key_path, "the TLS key");
    if (policy->listen.certificate_path)
        free(protect(&machine.guard, policy->listen.certificate_path, "the TLS certificate"));
    for (size_t i = 0; i < policy->server_count; i++) {
        const char *ca_path = policy->servers[i].remote.destination.ca_path;
        protect_code(&machine.guard, &policy->servers[i], reader->origin->policy_path);
        if (ca_path)
            free(protect(&machine.guard, ca_path, "the \"ca\" file of a remote server"));
    }
    /* These run outside every sandbox. */
    protect_on_path(&machine.guard, "bwrap", "a place on PATH where bwrap is looked for");
    protect_on_path(&machine.guard, "runsc", "a place on PATH where runsc is looked for");
    AUTO_FREE char *self = resolve("/proc/self/exe");
    free(protect(&machine.guard, self, "Postern's own program"));

    const struct mention *mentions = (const void *)reader->mentions.data;
    for (size_t i = 0; i < reader->mentions.len / sizeof *mentions; i++)
        if (mentions[i].use != USE_TLS)
            check_grant(reader, &machine, &mentions[i]);
        else
            check_readable(reader, &mentions[i]);
    map_clear(&machine.guard.paths, free);
    free(machine.state);
    free(machine.key);
}
