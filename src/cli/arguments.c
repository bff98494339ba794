#include "cli/arguments.h"

#include "base/memory.h"
#include "config/problems.h"

const struct command_option shared_options[MAX_OPTIONS] = {
    [SHARED_POLICY] = {"policy", "FILE", "The policy (default: $POSTERN_POLICY, or see below)"},
    [SHARED_STATE] = {"state", "DIR", "The state folder (default: $POSTERN_STATE, or see below)"},
    [SHARED_HELP] = {"help", NULL, "Show help"},
    [SHARED_VERSION] = {"version", NULL, "Show the version"},
};

/* The line in two lists, since an option's meaning depends on a command that may come after it. */
struct sorted_line {
    const char *words[MAX_ARGUMENTS];
    size_t word_count;
    struct given_option {
        struct str name;
        const char *value;
    } options[MAX_ARGUMENTS];
    size_t option_count;
};

const char *command_in_group(const struct command *command, const char *group)
{
    size_t len = strlen(group);
    bool inside = strncmp(command->name, group, len) == 0 && command->name[len] == ' ';
    return inside ? command->name + len + 1 : NULL;
}

static const struct command_option *find_option(const struct command_option *options,
                                                struct str name)
{
    for (size_t i = 0; i < MAX_OPTIONS && options[i].name; i++)
        if (str_is(name, options[i].name))
            return &options[i];
    return NULL;
}

/* Commands that share an option's name agree on this. */
static bool takes_value(struct str name)
{
    const struct command_option *option = find_option(shared_options, name);
    for (size_t i = 0; commands[i] && !option; i++)
        option = find_option(commands[i]->options, name);
    return option && option->value;
}

static bool sort_line(char **words, struct sorted_line *sorted, struct error *err)
{
    for (bool options_ended = false; *words; words++) {
        const char *word = !options_ended && strcmp(*words, "-h") == 0 ? "--help" : *words;
        if (sorted->word_count + sorted->option_count == MAX_ARGUMENTS)
            return error_set(err, "more than %d arguments", MAX_ARGUMENTS);
        if (options_ended || word[0] != '-' || word[1] == '\0') {
            sorted->words[sorted->word_count++] = word;
        } else if (word[1] != '-') {
            return error_set(err, "unknown option %s; options start with two dashes", word);
        } else if (word[2] == '\0') {
            options_ended = true;
        } else {
            struct given_option *option = &sorted->options[sorted->option_count++];
            const char *end = strchrnul(word, '=');
            option->name = (struct str){word + 2, (size_t)(end - word) - 2};
            if (*end)
                option->value = end + 1;
            else if (takes_value(option->name) && words[1] && strncmp(words[1], "--", 2) != 0)
                option->value = *++words;
        }
    }
    return true;
}

static bool unknown_command(const char *const *words, size_t count, struct error *err)
{
    AUTO_FREE char *both = count > 1 ? format_text("%s %s", words[0], words[1]) : NULL;
    struct guess pair = {.wrong = both};
    struct guess single = {.wrong = words[0]};
    bool in_group = false;
    for (size_t i = 0; commands[i]; i++) {
        struct str name = str_from(commands[i]->name);
        struct str second;
        if (both && strchr(name.data, ' '))
            guess_consider(&pair, name);
        str_split(name, STR(" "), &name, &second);
        guess_consider(&single, name);
        in_group = in_group || command_in_group(commands[i], words[0]);
    }
    const struct guess *best = in_group || pair.hint[0] ? &pair : &single;
    return error_set(err, "unknown command \"%s\"%s", best->wrong, best->hint);
}

/* Takes the command's name from the words, and leaves the rest as its arguments. */
static bool find_command(struct command_line *line, const char *const *words, size_t count,
                         struct error *err)
{
    for (size_t i = 0; commands[i] && count > 0; i++) {
        const char *second = command_in_group(commands[i], words[0]);
        size_t used = second ? 2 : 1;
        if (count < used) {
            line->group = words[0];
        } else if (strcmp(words[used - 1], second ? second : commands[i]->name) == 0) {
            line->invocation.command = commands[i];
            line->invocation.argument_count = count - used;
            memcpy(line->invocation.arguments, words + used, (count - used) * sizeof *words);
            return true;
        }
    }
    return count == 0 || line->group || unknown_command(words, count, err);
}

static bool unknown_option(const struct command *command, struct str name, struct error *err)
{
    AUTO_FREE char *typed = copy_text(name);
    struct guess guess = {.wrong = typed};
    for (size_t i = 0; i < MAX_OPTIONS; i++) {
        if (shared_options[i].name)
            guess_consider(&guess, str_from(shared_options[i].name));
        if (command && command->options[i].name)
            guess_consider(&guess, str_from(command->options[i].name));
    }
    return error_set(err, "unknown option --%s%s", typed, guess.hint);
}

static bool set_option(struct command_line *line, struct given_option given, struct error *err)
{
    const struct command *command = line->invocation.command;
    const struct command_option *option = find_option(shared_options, given.name);
    const char **slot;
    if (option)
        slot = &line->shared[option - shared_options];
    else if (command && (option = find_option(command->options, given.name)))
        slot = &line->invocation.values[option - command->options];
    else
        return unknown_option(command, given.name, err);

    if (option->value && (!given.value || !*given.value))
        return error_set(err, "--%s needs a value: --%s %s", option->name, option->name,
                         option->value);
    if (!option->value && given.value)
        return error_set(err, "--%s takes no value", option->name);
    if (option->value && *slot)
        return error_set(err, "--%s is given twice", option->name);
    *slot = option->value ? given.value : "";
    return true;
}

static bool check_arguments(const struct invocation *invocation, struct error *err)
{
    const struct command *command = invocation->command;
    size_t allowed = 0;
    for (struct str rest = str_from(command->arguments); rest.len > 0; allowed++) {
        struct str name = rest;
        if (!str_split(rest, STR(" "), &name, &rest))
            rest = NO_STR;
        if (allowed >= invocation->argument_count && name.data[0] != '[')
            return error_set(err, "%.*s is missing: postern %s %s", STR_ARG(name), command->name,
                             command->arguments);
        if (str_contains(name, STR("...")))
            return true;
    }
    return invocation->argument_count <= allowed ||
           error_set(err, "unexpected argument \"%s\"", invocation->arguments[allowed]);
}

bool command_line_read(struct command_line *line, char **words, struct error *err)
{
    struct sorted_line sorted = {0};
    if (!sort_line(words, &sorted, err))
        return false;
    size_t skipped = sorted.word_count > 0 && strcmp(sorted.words[0], "help") == 0;
    if (skipped)
        line->shared[SHARED_HELP] = "";
    if (!find_command(line, sorted.words + skipped, sorted.word_count - skipped, err))
        return false;
    for (size_t i = 0; i < sorted.option_count; i++)
        if (!set_option(line, sorted.options[i], err))
            return false;
    bool runs =
        line->invocation.command && !line->shared[SHARED_HELP] && !line->shared[SHARED_VERSION];
    return !runs || check_arguments(&line->invocation, err);
}
