#include "sandbox/pin.h"

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/view.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#define DIGITS "0123456789"

enum { VERSION_PATIENCE_MS = 10000, DATE_DIGITS = 8 };

static struct known {
    const char *engine, *command, *product;
    bool dated; /* its versions are dates */
    struct engine_program program;
} known[] = {
    {"namespace", "bwrap", "bubblewrap", false, {.fd = -1}},
    {"gvisor", "runsc", "gVisor", true, {.fd = -1}},
};

/* False once the program has been upgraded, or changed in place. */
static bool is_current(const struct engine_program *program)
{
    const struct stat *then = &program->status;
    struct stat now;
    return program->fd >= 0 && stat(program->path, &now) == 0 && now.st_dev == then->st_dev &&
           now.st_ino == then->st_ino && now.st_size == then->st_size &&
           now.st_ctim.tv_sec == then->st_ctim.tv_sec &&
           now.st_ctim.tv_nsec == then->st_ctim.tv_nsec;
}

static bool open_program(struct known *entry, struct error *err)
{
    struct engine_program *program = &entry->program;
    close_slot(&program->fd);
    free(program->path);
    *program = (struct engine_program){.path = find_command(entry->command, err), .fd = -1};
    if (!program->path)
        return error_set(err, "%s is not installed: there is no %s on PATH", entry->product,
                         entry->command);
    program->fd = open(program->path, O_PATH | O_CLOEXEC);
    return (program->fd >= 0 && fstat(program->fd, &program->status) == 0) ||
           error_errno(err, "%s", program->path);
}

static struct fd_path held_path(const struct engine_program *program)
{
    struct fd_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", program->fd);
    return path;
}

bool engine_program_digest(struct engine_program *program, struct digest *out, struct error *err)
{
    if (!program->digested) {
        AUTO_BUFFER struct buffer bytes = {0};
        if (!file_read(AT_FDCWD, held_path(program).text, 1024 * MIB, &bytes, err))
            return error_wrap(err, "cannot read %s", program->path);
        program->digest = digest_of(buffer_str(&bytes));
        program->digested = true;
    }
    *out = program->digest;
    return true;
}

static bool ask_version(const struct engine_program *program, int output, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    int failure = posix_spawn(child, held_path(program).text, &actions, NULL,
                              (char *[]){program->path, "--version", NULL}, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return !failure;
}

static bool read_version(struct known *entry, struct error *err)
{
    struct engine_program *program = &entry->program;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_errno(err, "cannot make a pipe");
    AUTO_CLOSE int reader = ends[0], writer = ends[1];
    pid_t child;
    if (!ask_version(program, writer, &child))
        return error_errno(err, "cannot run %s", program->path);
    close_slot(&writer);
    poll(&(struct pollfd){.fd = reader}, 1, VERSION_PATIENCE_MS); /* until it hangs up */
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);

    char line[sizeof program->version] = "";
    if (read(reader, line, sizeof line - 1) <= 0 ||
        !(str_starts_with(str_from(line), str_from(entry->command)) ||
          str_starts_with(str_from(line), str_from(entry->product))))
        return error_set(err, "%s is broken: it does not say its version", program->path);
    line[strcspn(line, "\n")] = '\0';
    memcpy(program->version, line, sizeof line);
    return true;
}

static unsigned long next_number(const char **text)
{
    if (!strspn(*text, DIGITS))
        return 0;
    char *rest;
    unsigned long number = strtoul(*text, &rest, 10);
    *text = *rest == '.' ? rest + 1 : "";
    return number;
}

bool engine_program_older(const struct engine_program *program, const char *least)
{
    /* Debian's runsc says 0.0~20240729.0 where gVisor's own says release-20240729.0. */
    const char *tilde = strchr(program->version, '~');
    const char *found = strpbrk(tilde ? tilde : program->version, DIGITS);
    if (!found)
        return true;
    while (strspn(least, DIGITS)) {
        unsigned long have = next_number(&found), want = next_number(&least);
        if (have != want)
            return have < want;
    }
    return false;
}

static bool check_digest(struct known *entry, const struct digest *pinned, struct error *err)
{
    struct digest found;
    if (!engine_program_digest(&entry->program, &found, err))
        return false;
    if (digest_equal(&found, pinned))
        return true;
    AUTO_BUFFER struct buffer hex = {0};
    hex_encode(&hex, digest_str(&found));
    return error_set(err, "%s has the digest %s, which is not engines.%s.digest",
                     entry->program.path, buffer_text(&hex), entry->engine);
}

static bool check_version(const struct known *entry, const char *least, struct error *err)
{
    const struct engine_program *program = &entry->program;
    /* Every date would pass for newer than 2024.07 or 0.0.20240729. */
    if (entry->dated && strspn(least, DIGITS) != DATE_DIGITS)
        return error_set(err, "engines.%s.min_version must be a date, such as 20240729",
                         entry->engine);
    return !engine_program_older(program, least) ||
           error_set(err, "%s is %s, and engines.%s.min_version asks for %s", program->path,
                     program->version, entry->engine, least);
}

struct engine_program *engine_program_find(const char *engine, struct pin pin, struct error *err)
{
    for (struct known *entry = known; entry < known + ARRAY_LEN(known); entry++) {
        if (strcmp(entry->engine, engine) != 0)
            continue;
        bool usable = (is_current(&entry->program) || open_program(entry, err)) &&
                      (!pin.digest || check_digest(entry, pin.digest, err)) &&
                      (entry->program.version[0] || read_version(entry, err)) &&
                      (!pin.min_version || check_version(entry, pin.min_version, err));
        return usable ? &entry->program : NULL;
    }
    error_set(err, "the engine %s has no program", engine);
    return NULL;
}
