/* A rule's conditions on arguments. */
#include "base/json_scan.h"
#include "base/memory.h"
#include "config/keys.h"
#include "policy/glob.h"
#include "policy/number.h"
#include "policy/path.h"
#include "policy/regex.h"
#include "policy/rule.h"
#include "policy/url.h"

static struct str keep(struct reader *reader, struct str text)
{
    return str_from(policy_copy(reader->policy, text));
}

static bool is_number(const char *text)
{
    struct error ignored;
    return span_type(str_from(text)) == SPAN_NUMBER &&
           str_trim(str_from(text)).len == strlen(text) && json_validate(str_from(text), &ignored);
}

static bool read_number(struct reader *reader, const struct key *key, const struct node *node,
                        struct operand *operand)
{
    struct number number;
    operand->type = SPAN_NUMBER;
    return (is_number(node->text) && number_parse(operand->text, &number)) ||
           complain(reader, node, "\"%s\" takes a decimal number here, as in 10, -0.5 or 1e6",
                    key->name);
}

static bool read_value(struct reader *reader, const struct key *key, const struct node *node,
                       struct operand *operand)
{
    static const char *const words[] = {"true", "false", "null"};
    for (size_t i = 0; node->plain && i < ARRAY_LEN(words); i++)
        if (strcasecmp(node->text, words[i]) == 0) {
            operand->text = str_from(words[i]);
            operand->type = span_type(operand->text);
        }
    return !node->plain || !is_number(node->text) || read_number(reader, key, node, operand);
}

static bool read_length(struct reader *reader, const struct key *key, const struct node *node,
                        struct operand *operand)
{
    uint64_t length;
    return (str_to_unsigned(operand->text, &length) ||
            complain(reader, node, "\"max_length\" takes a whole number of characters")) &&
           read_number(reader, key, node, operand);
}

static bool read_folder(struct reader *reader, const struct key *key, const struct node *node,
                        struct operand *operand)
{
    if (strchr(node->text, '*'))
        return complain(reader, node, "\"under\" takes a folder; for a pattern use \"glob\"");
    operand->text = str_from(read_path(reader, key, node));
    return operand->text.data;
}

static bool read_glob(struct reader *reader, const struct key *key, const struct node *node,
                      struct operand *operand)
{
    if (node->text[0] == '~' && !(operand->written = str_from(read_path(reader, key, node))).data)
        return false;
    AUTO_BUFFER struct buffer scratch = {0};
    if (!node->text[0] || operand->written.len > MAX_PATTERN)
        return complain(reader, node, "a pattern has from 1 to %d bytes", MAX_PATTERN);
    if (strpbrk(node->text, "?[{"))
        return complain(reader, node,
                        "* and ** are the only wildcards; use a list of globs, or \"regex\"");
    if (path_argument(str_from(node->text), &scratch).climbs)
        return complain(reader, node, "a glob cannot hold \"..\", as paths are normalised first");
    operand->text = keep(reader, path_normalise(operand->written, &scratch));
    return true;
}

static bool read_regex(struct reader *reader, const struct key *key, const struct node *node,
                       struct operand *operand)
{
    /* A line end must neither slip into an allowed value nor hide a denied one. */
    struct error err;
    operand->regex = regex_compile(reader->policy, operand->text, reader->rule->denies, &err);
    return operand->regex || complain(reader, node, "invalid %s: %s", key->name, err.message);
}

static bool read_host(struct reader *reader, const struct key *key, const struct node *node,
                      struct operand *operand)
{
    const char *wildcard = str_starts_with(operand->text, STR("*.")) ? "*." : "";
    struct host host;
    if (!host_parse(str_skip(operand->text, strlen(wildcard)), &host))
        return complain(reader, node,
                        "\"%s\" takes an ASCII name or an address with no scheme or port, as in "
                        "example.com or \"*.example.com\"",
                        key->name);
    AUTO_FREE char *pattern = format_text("%s%s", wildcard, host.text);
    operand->text = keep(reader, str_from(pattern));
    return true;
}

static const struct {
    bool (*read)(struct reader *reader, const struct key *key, const struct node *node,
                 struct operand *operand);
    bool takes_list;
} operand_kinds[TEST_COUNT] = {
    [TEST_EQUALS] = {read_value, false},      [TEST_ONE_OF] = {read_value, true},
    [TEST_GLOB] = {read_glob, true},          [TEST_REGEX] = {read_regex, true},
    [TEST_UNDER] = {read_folder, true},       [TEST_HOST] = {read_host, true},
    [TEST_MIN] = {read_number, false},        [TEST_MAX] = {read_number, false},
    [TEST_MAX_LENGTH] = {read_length, false},
};

static int compare_operands(const void *left, const void *right)
{
    const struct operand *a = left, *b = right;
    return a->type != b->type ? (int)a->type - (int)b->type : str_compare(a->text, b->text);
}

static void read_test(struct reader *reader, const struct key *key, const struct node *node,
                      void *field)
{
    struct operand_list *operands = field;
    enum test test = (enum test)(key - test_keys);
    bool is_list = node->kind == NODE_LIST && operand_kinds[test].takes_list;
    size_t count = is_list ? node->count : 1;
    if (count == 0)
        complain(reader, node, "\"%s\" needs a value", key->name);
    operands->items = policy_allocate(reader->policy, count, sizeof *operands->items);
    for (size_t i = 0; i < count; i++) {
        const struct node *item = is_list ? node->items[i] : node;
        bool is_null_value = operand_kinds[test].read == read_value && node_is_null(item) &&
                             strcasecmp(item->text, "null") == 0;
        if (!is_null_value && !read_text(reader, key, item))
            continue;
        struct str text = keep(reader, str_from(item->text));
        struct operand operand = {SPAN_STRING, text, text, NULL};
        if (operand_kinds[test].read(reader, key, item, &operand))
            operands->items[operands->count++] = operand;
    }
    qsort(operands->items, operands->count, sizeof *operands->items, compare_operands);
}

static bool is_argument_name(struct str name)
{
    return str_is(name, "*") ||
           (name.len > 0 && !str_contains(name, STR("*")) && !str_contains(name, STR("..")) &&
            !str_starts_with(name, STR(".")) && !str_ends_with(name, STR(".")));
}

/* Tests that want different types would refuse every value, which is never what was meant. */
static void check_types(struct reader *reader, const struct condition *condition,
                        const struct node *node)
{
    unsigned possible = condition_is_sweeping(condition) ? 1U << SPAN_STRING : ~0U;
    for (enum test test = 0; test < TEST_COUNT; test++) {
        const struct operand_list *operands = &condition->tests[test];
        unsigned types = 0;
        for (size_t i = 0; i < operands->count; i++)
            types |= 1U << (test == TEST_MAX_LENGTH ? SPAN_STRING : operands->items[i].type);
        if (types)
            possible &= types;
        if (condition->denies && (types & (types - 1)))
            complain(reader, node, "a denying \"one_of\" takes values of one type; quote all text");
    }
    if (!possible)
        complain(reader, node, "no value can be both text and the other type that this asks for");
}

static int compare_conditions(const void *a, const void *b)
{
    return strcmp(((const struct condition *)a)->argument, ((const struct condition *)b)->argument);
}

static void read_where(struct reader *reader, const struct key *key, const struct node *node,
                       void *field)
{
    struct rule *rule = field;
    if (node->kind != NODE_MAP || node->count == 0) {
        complain(reader, node,
                 "\"where\" takes conditions by argument, as in {path: {under: /srv}}");
        return;
    }
    rule->conditions = policy_allocate(reader->policy, node->count, sizeof *rule->conditions);
    rule->condition_count = node->count;
    for (size_t i = 0; i < node->count; i++) {
        const struct node *name = node_key(node, i), *tests = node_value(node, i);
        struct condition *condition = &rule->conditions[i];
        condition->argument = policy_copy(reader->policy, str_from(name->text));
        condition->denies = rule->denies;
        if (!is_argument_name(str_from(name->text)))
            complain(reader, name, "an argument is a name, names joined by dots, or \"*\" alone");
        if (tests->kind != NODE_MAP || tests->count == 0)
            complain(reader, tests, "\"%s\" needs a condition, as in {equals: VALUE}", name->text);
        else
            read_keys(reader, "a condition", key->keys, tests, condition);
        check_types(reader, condition, tests);
    }
    qsort(rule->conditions, rule->condition_count, sizeof *rule->conditions, compare_conditions);
}

const struct type type_where = {"object", read_where};
static const struct type type_operands = {NULL, read_test};
static const struct type type_bound = {"number", read_test};

#define TEST(test, name, type, text)                                                               \
    [test] = {name, type, offsetof(struct condition, tests[test]), .description = (text)}

const struct key test_keys[TEST_COUNT + 1] = {
    TEST(TEST_EQUALS, "equals", &type_operands, "Is this text, number, boolean or null."),
    TEST(TEST_ONE_OF, "one_of", &type_operands, "Equals one of these."),
    TEST(TEST_GLOB, "glob", &type_operands, "Matches this path pattern, or one of these."),
    TEST(TEST_REGEX, "regex", &type_operands, "Matches this regex as a whole, or one of these."),
    TEST(TEST_UNDER, "under", &type_operands, "Is a path in this folder, or one of these."),
    TEST(TEST_HOST, "host", &type_operands, "Is a URL on this host, or one of these."),
    TEST(TEST_MIN, "min", &type_bound, "Is at least this number."),
    TEST(TEST_MAX, "max", &type_bound, "Is at most this number."),
    TEST(TEST_MAX_LENGTH, "max_length", &type_bound, "Is text of at most this many characters."),
};
