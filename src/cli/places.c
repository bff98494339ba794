#include "cli/places.h"

#include "base/memory.h"

#include <pwd.h>

#define SYSTEM_POLICY "/etc/postern/policy.yaml"

static const struct place {
    const char *option, *variable;
    const char *xdg_variable, *xdg_default, *name;
    const char *system;
} policy_place = {"--policy", "POSTERN_POLICY",      "XDG_CONFIG_HOME",
                  ".config",  "postern/policy.yaml", SYSTEM_POLICY},
  state_place = {"--state",      "POSTERN_STATE", "XDG_STATE_HOME",
                 ".local/state", "postern",       "/var/lib/postern"};

/* Empty counts as unset. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Asked once, since a command may have dropped privilege by the second time. */
static bool runs_system_service(void)
{
    static int answer = -1;
    if (answer < 0)
        answer = geteuid() == 0 && access(SYSTEM_POLICY, F_OK) == 0;
    return answer;
}

static char *usual_path(const struct place *place, const char *home)
{
    const char *base = variable(place->xdg_variable);
    if (base && base[0] == '/')
        return format_text("%s/%s", base, place->name);
    if (runs_system_service())
        return format_text("%s", place->system);
    return format_text("%s/%s/%s", home, place->xdg_default, place->name);
}

static bool find(const struct place *place, const char *given, const char *home, char **out,
                 struct error *err)
{
    const char *path = given ? given : variable(place->variable);
    if (!path || path[0] == '/') {
        *out = path ? format_text("%s", path) : usual_path(place, home);
        return true;
    }
    AUTO_FREE char *here = getcwd(NULL, 0);
    if (!here)
        return error_errno(err, "cannot find %s from the current folder", path);
    *out = format_text("%s/%s", here[1] ? here : "", path + (strncmp(path, "./", 2) ? 0 : 2));
    return true;
}

bool places_find(struct places *places, const char *policy, const char *state, struct error *err)
{
    const char *home = variable("HOME");
    if (!home || home[0] != '/') {
        const struct passwd *entry = getpwuid(geteuid());
        if (!entry || entry->pw_dir[0] != '/')
            return error_set(err, "set HOME to an absolute path");
        home = entry->pw_dir;
    }
    places->home = format_text("%s", home);
    return find(&policy_place, policy, home, &places->policy, err) &&
           find(&state_place, state, home, &places->state, err);
}

void places_free(struct places *places)
{
    free(places->policy);
    free(places->state);
    free(places->home);
}

static void add_word(struct buffer *line, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789-_./:@+,";
    if (*word && word[strspn(word, plain)] == '\0') {
        buffer_printf(line, " %s", word);
        return;
    }
    /* A backslash goes outside the quotes too: some shells read it as an escape inside them. */
    buffer_add(line, STR(" '"));
    for (; *word; word++) {
        if (*word == '\'' || *word == '\\')
            buffer_printf(line, "'\\%c'", *word);
        else
            buffer_add_byte(line, *word);
    }
    buffer_add_byte(line, '\'');
}

static void add_place(struct buffer *line, const struct place *place, const char *path,
                      const char *home)
{
    AUTO_FREE char *usual = usual_path(place, home);
    if (variable(place->variable) || strcmp(path, usual) != 0) {
        add_word(line, place->option);
        add_word(line, path);
    }
}

char *command_for(const struct config_origin *origin, const char *const *words)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_add(&line, STR("postern"));
    for (; *words; words++)
        add_word(&line, *words);
    add_place(&line, &policy_place, origin->policy_path, origin->home);
    add_place(&line, &state_place, origin->state_path, origin->home);
    return copy_text(buffer_str(&line));
}

char *command_for_consent(const struct config_origin *origin, const char *user, const char *client,
                          const char *server)
{
    /* Joined to its option, a name that starts with dashes is still a value. */
    AUTO_FREE char *joined = user[0] == '-' ? format_text("--user=%s", user) : NULL;
    return COMMAND_FOR(origin, "consent", "grant", client, server, joined ? joined : "--user",
                       joined ? NULL : user);
}
