/* A description holds lines for a person, and the same as "terms" for within.c:
 *   version, program, may_ask as its bits, and read, write and hide as {PATH: true};
 *   allow, deny and rates as {LINE: TERM}.
 * A TERM has "names" ({SUBJECT: [PATTERN...]}), "where" ({ARGUMENT: {TEST: [VALUE...]}}) and, for a
 * rate, "count" and "period". A VALUE is a string: a quote and its text, or else its JSON. */
#include "base/memory.h"
#include "base/text.h"
#include "policy/access_private.h"

struct description {
    struct map grants, limits; /* sets of lines, which keeps them sorted */
    json_t *terms;
    struct buffer line;
};

static void begin_line(struct description *description, const char *words, const char *quoted)
{
    description->line.len = 0;
    buffer_printf(&description->line, "%s ", words);
    span_quote(&description->line, str_from(quoted));
}

static void end_line(struct description *description, struct map *lines)
{
    map_put(lines, buffer_str(&description->line), description);
}

/* Takes `value`. A path from the machine need not be UTF-8, so keys are made so. */
static void add_term(struct description *description, const char *kind, const char *key,
                     json_t *value)
{
    AUTO_BUFFER struct buffer visible = {0};
    if (!utf8_valid(str_from(key))) {
        text_add_visible(&visible, str_from(key));
        key = buffer_text(&visible);
    }
    json_object_set_new(json_object_get(description->terms, kind), key, value);
}

static json_t *operand_terms(const struct operand_list *operands)
{
    json_t *values = json_array();
    for (size_t i = 0; i < operands->count; i++) {
        const struct operand *operand = &operands->items[i];
        json_array_append_new(values,
                              json_sprintf("%s%.*s", operand->type == SPAN_STRING ? "\"" : "",
                                           STR_ARG(operand->text)));
    }
    return values;
}

static json_t *condition_terms(const struct rule *rule)
{
    static const char *const names[TEST_COUNT] = {
        [TEST_EQUALS] = "equals", [TEST_ONE_OF] = "one_of", [TEST_GLOB] = "glob",
        [TEST_REGEX] = "regex",   [TEST_UNDER] = "under",   [TEST_HOST] = "host",
        [TEST_MIN] = "min",       [TEST_MAX] = "max",       [TEST_MAX_LENGTH] = "max_length",
    };
    json_t *where = json_object();
    for (size_t i = 0; i < rule->condition_count; i++) {
        const struct condition *condition = &rule->conditions[i];
        json_t *tests = json_object();
        for (enum test test = 0; test < TEST_COUNT; test++)
            if (condition->tests[test].count > 0)
                json_object_set_new(tests, names[test], operand_terms(&condition->tests[test]));
        json_object_set_new(where, condition->argument, tests);
    }
    return where;
}

static void describe_pattern(struct description *description, const struct rule *rule,
                             enum subject subject, const char *pattern, json_t *where)
{
    char words[32];
    snprintf(words, sizeof words, "%s %s", rule->denies ? "never use" : "use",
             subject_name(subject));
    begin_line(description, words, pattern);
    rule_describe_conditions(rule, &description->line);
    end_line(description, rule->denies ? &description->limits : &description->grants);
    add_term(description, rule->denies ? "deny" : "allow", buffer_text(&description->line),
             json_pack("{s{s[s]}sO}", "names", subject_name(subject), pattern, "where", where));
}

static void describe_rule(struct description *description, const struct rule *rule)
{
    json_auto_t *where = condition_terms(rule);
    json_auto_t *names = json_object();
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        json_t *patterns = json_array();
        for (size_t i = 0; i < rule->patterns[subject].count; i++) {
            describe_pattern(description, rule, subject, rule->patterns[subject].items[i], where);
            json_array_append_new(patterns, json_string(rule->patterns[subject].items[i]));
        }
        json_object_set_new(names, subject_name(subject), patterns);
    }
    if (rule->rate.count == 0)
        return;
    description->line.len = 0;
    rule_describe_rate(rule, &description->line);
    end_line(description, &description->limits);
    add_term(description, "rates", buffer_text(&description->line),
             json_pack("{sOsOsIsI}", "names", names, "where", where, "count",
                       (json_int_t)rule->rate.count, "period", (json_int_t)rule->rate.period));
}

static void describe_paths(struct description *description, const char *kind, const char *words,
                           struct text_list paths, struct map *lines)
{
    for (size_t i = 0; i < paths.count; i++) {
        begin_line(description, words, paths.items[i]);
        end_line(description, lines);
        add_term(description, kind, paths.items[i], json_true());
    }
}

static void describe_program(struct description *description, const struct profile *profile)
{
    begin_line(description, "run", profile->command);
    for (size_t i = 0; i < profile->args.count; i++) {
        buffer_add_byte(&description->line, ' ');
        span_quote(&description->line, str_from(profile->args.items[i]));
    }
    if (strcmp(profile->engine, "host") == 0)
        buffer_add(&description->line,
                   STR(" UNCONFINED, with all the files and network of its Unix user"));
    else
        buffer_printf(&description->line, " in a %s sandbox", profile->engine);
    for (size_t i = 0; i < profile->env.count; i++)
        buffer_printf(&description->line, "%s %.*s", i == 0 ? ", setting" : ",",
                      (int)strcspn(profile->env.items[i], "="), profile->env.items[i]);
    end_line(description, &description->grants);
}

/* A query or a header's value may be a credential. */
static void describe_remote(struct description *description, const struct policy_remote *remote)
{
    AUTO_FREE char *place = copy_text((struct str){remote->url, strcspn(remote->url, "?")});
    begin_line(description, "send requests to", place);
    if (remote->destination.address)
        buffer_printf(&description->line, " at %s", remote->destination.address);
    else if (remote->destination.may_be_private)
        buffer_add(&description->line, STR(", which may be on a private network"));
    for (size_t i = 0; i < remote->headers.count; i++)
        buffer_printf(&description->line, "%s %.*s", i == 0 ? ", with the headers" : ",",
                      (int)strcspn(remote->headers.items[i], ":"), remote->headers.items[i]);
    end_line(description, &description->grants);
}

static void describe_asking(struct description *description, unsigned may_ask)
{
    static const char *const lines[] = {
        "let the server ask you questions (elicitation)",
        "let the server use the client's model (sampling)",
        "let the server ask for the client's folders (roots)",
    };
    for (unsigned bit = 0; bit < ARRAY_LEN(lines); bit++)
        if (may_ask & 1U << bit)
            map_put(&description->grants, str_from(lines[bit]), description);
    json_object_set_new(description->terms, "may_ask", json_integer(may_ask));
}

static void append_line(struct str line, void *unused, void *array)
{
    (void)unused;
    AUTO_BUFFER struct buffer visible = {0};
    text_add_visible(&visible, line);
    json_array_append_new(array, json_string(buffer_text(&visible)));
}

static json_t *take_lines(struct map *lines)
{
    json_t *array = json_array();
    map_each(lines, append_line, array);
    map_clear(lines, NULL);
    return array;
}

json_t *access_describe(const struct access *access)
{
    AUTO_BUFFER struct buffer program = {0};
    hex_encode(&program, digest_str(&access->program));
    struct description description = {
        .terms =
            json_pack("{sisss{}s{}s{}s{}s{}s{}}", "version", TERMS_VERSION, "program",
                      buffer_text(&program), "read", "write", "hide", "allow", "deny", "rates"),
    };
    const struct profile *profile = &access->profile;
    if (access->server->remote.url)
        describe_remote(&description, &access->server->remote);
    else
        describe_program(&description, profile);
    describe_asking(&description, access->server->may_ask);
    describe_paths(&description, "read", "read", profile->read, &description.grants);
    describe_paths(&description, "write", "read and write", profile->write, &description.grants);
    describe_paths(&description, "hide", "never see", profile->hide, &description.limits);
    for (size_t i = 0; i < access->rules.count; i++)
        describe_rule(&description, access->rules.items[i]);
    buffer_free(&description.line);
    return json_pack("{sososo}", "grants", take_lines(&description.grants), "limits",
                     take_lines(&description.limits), "terms", description.terms);
}
