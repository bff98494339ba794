/* Shows a server its own executable, and the interpreters that its #! line leads to. */
#include "sandbox/view.h"

#include "base/file.h"
#include "base/memory.h"

#include <elf.h>
#include <fcntl.h>

#define SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin"

enum { MAX_INTERPRETERS = 4, MAX_FIRST_LINE = 256 }; /* as in the kernel */

char *find_command(const char *name, struct error *err)
{
    if (name[0] == '/')
        return copy_text(str_from(name));
    const char *path = getenv("PATH");
    AUTO_FREE char *folders = copy_text(str_from(path ? path : SYSTEM_PATH));
    for (char *rest = folders; rest;) {
        const char *folder = strsep(&rest, ":");
        AUTO_FREE char *file = format_text("%s/%s", folder, name);
        struct stat status;
        if (folder[0] == '/' && stat(file, &status) == 0 && S_ISREG(status.st_mode) &&
            access(file, X_OK) == 0)
            return TAKE(file);
    }
    error_set(err, "command not found: %s", name);
    return NULL;
}

/* Puts a program's folder on the server's PATH, where `env` and the server itself will look. */
static void add_to_search_path(struct view *view, const char *program)
{
    AUTO_FREE char *entry = format_text(":%.*s:", (int)(strrchr(program, '/') - program), program);
    if (!strstr(":" SYSTEM_PATH "::", entry))
        buffer_add(&view->search_path, str_from(entry + 1));
}

/* The command that `env` would run: its first word that is no option or assignment. */
static const char *env_command(char **rest)
{
    const char *word;
    do
        word = strtok_r(NULL, " \t", rest);
    while (word && (word[0] == '-' || strchr(word, '=')));
    return word;
}

/* Leaves `start` empty if the file cannot be read. */
static void read_start(const struct place *place, char start[MAX_FIRST_LINE])
{
    AUTO_FREE char *held = format_text("/proc/self/fd/%d", place->fd);
    AUTO_CLOSE int fd = open(held, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : read(fd, start, MAX_FIRST_LINE - 1);
    start[got > 0 ? got : 0] = '\0';
}

/* Sets `out` to the interpreter's path, or leaves it NULL. */
static bool find_interpreter(struct view *view, const char *path, char *line, char **out,
                             struct error *err)
{
    char *rest;
    if (strncmp(line, "#!", 2) != 0)
        return true;
    line[strcspn(line, "\n")] = '\0';
    if (strchr(line, '\r'))
        return error_set(err, "cannot run %s: its #! line has a Windows line end", path);

    const char *word = strtok_r(line + 2, " \t", &rest);
    if (word && str_ends_with(str_from(word), STR("/bin/env")))
        word = env_command(&rest);
    if (!word)
        return true;
    /* The policy may give the server a PATH of its own, so `env` has the last word. */
    *out = find_command(word, err);
    if (*out && word[0] != '/')
        add_to_search_path(view, *out);
    return true;
}

/* The server wrote its own #! line, which must not get it a grant on a file of its choice. */
static bool check_interpreter(const struct view *view, const struct place *place, const char *start,
                              struct error *err)
{
    if (view_distrusts(view, place->path))
        return error_set(err, "the interpreter %s is in a write grant", place->path);
    bool compiled = (place->status.st_mode & S_IXUSR) && !strncmp(start, ELFMAG, SELFMAG);
    return compiled || view->unconfined || view_shows(view, str_from(place->path)) ||
           error_set(err, "the interpreter %s is no compiled program, so it needs a read grant",
                     place->path);
}

static bool show_file(struct view *view, const char *path, bool interprets, char **interpreter,
                      struct error *err)
{
    PLACE(place);
    if (!view_walk(view, path, LINKS_SHOWN, &place, err))
        return error_wrap(err, "cannot run %s", path);
    if (place.fd < 0)
        return error_set(err, "command not found: %s", path);
    if (!S_ISREG(place.status.st_mode))
        return error_set(err, "cannot run %s: it is not a file", path);
    char start[MAX_FIRST_LINE];
    read_start(&place, start);
    if (interprets && !check_interpreter(view, &place, start, err))
        return false;
    if (!view_shows(view, str_from(place.path)))
        view_grant(view, MOUNT_READ, &place);
    return find_interpreter(view, place.path, start, interpreter, err);
}

bool view_add_program(struct view *view, const char *command, struct error *err)
{
    view->program = find_command(command, err);
    if (!view->program)
        return false;
    add_to_search_path(view, view->program);

    AUTO_FREE char *next = copy_text(str_from(view->program));
    for (int i = 0; next && i <= MAX_INTERPRETERS; i++) {
        AUTO_FREE char *path = TAKE(next);
        if (!show_file(view, path, i > 0, &next, err)) {
            view->has_foreign_names = i > 0;
            return false;
        }
    }
    buffer_add(&view->search_path, STR(SYSTEM_PATH));
    buffer_text(&view->search_path);
    return true;
}
