#include "policy/value.h"

#include "policy/glob.h"
#include "policy/number.h"
#include "policy/path.h"
#include "policy/regex.h"
#include "policy/url.h"

struct trial {
    struct value_judge *judge;
    bool denies, sweeping;
    enum span_type type;
    struct str text; /* a string's text, or any other value's JSON */
};

static bool number_holds(const struct trial *trial, enum test test, struct str operand)
{
    struct number value, bound;
    if (!number_parse(trial->text, &value) || !number_parse(operand, &bound))
        return trial->denies;
    /* A server may round a value onto the very bound that it was written to miss. */
    if (trial->denies && value.rounded == bound.rounded)
        return true;
    int order = number_compare(&value, &bound);
    return order == 0 || (test == TEST_MIN && order > 0) || (test == TEST_MAX && order < 0);
}

static bool length_holds(struct str text, struct str operand)
{
    uint64_t most, characters = 0;
    if (!str_to_unsigned(operand, &most))
        return false;
    for (size_t i = 0; text.len > most && i < text.len && characters <= most; i++)
        characters += (text.data[i] & 0xC0) != 0x80;
    return characters <= most;
}

static struct path_argument as_path(struct value_judge *judge, struct str text)
{
    if (judge->path.written.data != text.data || judge->path.written.len != text.len)
        judge->path = path_argument(text, &judge->path_scratch);
    return judge->path;
}

static bool path_holds(const struct trial *trial, enum test test, const struct operand *operand)
{
    /* Some servers trim a path before they use it. */
    struct trial trimmed = *trial;
    trimmed.text = trial->denies ? str_trim(trial->text) : trial->text;
    if (trimmed.text.len < trial->text.len && path_holds(&trimmed, test, operand))
        return true;
    struct path_argument path = as_path(trial->judge, trial->text);
    if (!trial->denies)
        return test == TEST_UNDER ? path_under(path.normal, operand->text)
                                  : path_surely_matches(&path, operand->text);
    if (test == TEST_UNDER)
        return path_may_be_under(&path, operand->text, trial->sweeping);
    /* What is no absolute path may be a URL or a branch, which a server takes as written. */
    bool rewritten = path.normal.data != path.written.data && !path_is_absolute(path.written);
    return path_may_match(&path, operand->text, trial->sweeping) ||
           (rewritten && glob_matches(operand->written, path.written));
}

static bool host_holds(const struct trial *trial, struct str pattern)
{
    struct host host;
    if (url_host(trial->text, &host))
        return name_matches(pattern, str_from(host.text));
    return trial->denies && (!trial->sweeping || url_is_likely(trial->text));
}

static bool regex_holds(const struct trial *trial, const struct regex *regex)
{
    enum regex_result result =
        trial->judge->gave_up ? REGEX_GAVE_UP : regex_match(regex, trial->text);
    trial->judge->gave_up = result == REGEX_GAVE_UP;
    return result == REGEX_GAVE_UP ? trial->denies : result == REGEX_YES;
}

static bool operand_holds(const struct trial *trial, enum test test, const struct operand *operand)
{
    if (trial->type != (test == TEST_MAX_LENGTH ? SPAN_STRING : operand->type))
        return trial->denies;
    switch (test) {
    case TEST_GLOB:
    case TEST_UNDER:
        return path_holds(trial, test, operand);
    case TEST_REGEX:
        return regex_holds(trial, operand->regex);
    case TEST_HOST:
        return host_holds(trial, operand->text);
    case TEST_MAX_LENGTH:
        return length_holds(trial->text, operand->text);
    default:
        return trial->type == SPAN_NUMBER ? number_holds(trial, test, operand->text)
                                          : str_equal(trial->text, operand->text);
    }
}

/* Absent if servers may differ on what the string says. */
static struct str as_text(struct value_judge *judge, struct str string)
{
    if (judge->string.data == string.data)
        return judge->text;
    struct str text = span_text(string, &judge->text_scratch);
    judge->string = string;
    judge->text = text.data && !memchr(text.data, '\0', text.len) ? text : NO_STR;
    judge->path.written = NO_STR;
    return judge->text;
}

bool value_meets(struct value_judge *judge, const struct condition *condition, struct str value)
{
    struct trial trial = {judge, condition->denies, condition_is_sweeping(condition),
                          span_type(value), value};
    if (trial.type == SPAN_STRING) {
        trial.text = as_text(judge, value);
        if (!trial.text.data)
            trial.type = SPAN_ABSENT; /* the type of no operand */
    }
    for (enum test test = 0; test < TEST_COUNT; test++) {
        const struct operand_list *operands = &condition->tests[test];
        bool holds = operands->count == 0;
        for (size_t i = 0; i < operands->count && !holds; i++)
            holds = operand_holds(&trial, test, &operands->items[i]);
        if (!holds) {
            judge->failed = test;
            return false;
        }
    }
    return true;
}

void value_judge_free(struct value_judge *judge)
{
    buffer_free(&judge->text_scratch);
    buffer_free(&judge->path_scratch);
}
