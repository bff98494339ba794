#include "policy/arguments.h"

#include "base/json_bytes.h"

static bool find_member(struct arguments *arguments, struct str object, struct str name,
                        struct str *value)
{
    if (object.data != arguments->object.data)
        return span_lookup(object, name, value);
    for (size_t i = 0; i < arguments->found_count; i++)
        if (str_equal(arguments->found[i].name, name)) {
            *value = arguments->found[i].value;
            return true;
        }
    if (!span_lookup(object, name, value))
        return false;
    if (arguments->found_count < ARRAY_LEN(arguments->found))
        arguments->found[arguments->found_count++] = (struct member){name, *value};
    return true;
}

/* Steps into the member that the dotted name in `path` starts with. False if that is ambiguous. */
static bool descend(struct arguments *arguments, struct str *value, struct str *path)
{
    struct str whole = *path, name, flat;
    if (!str_split(whole, STR("."), &name, path)) {
        *path = NO_STR;
        return find_member(arguments, *value, whole, value);
    }
    /* Some servers take the key "a.b" for the member b of a. */
    return find_member(arguments, *value, whole, &flat) && !flat.data &&
           find_member(arguments, *value, name, value);
}

/* `path` is what remains of the condition's name. Recursion is bounded by JSON_MAX_DEPTH. */
static bool holds_at(struct arguments *arguments, const struct condition *condition,
                     struct str value, struct str path)
{
    switch (span_type(value)) {
    case SPAN_ABSENT:
        return false;
    case SPAN_ARRAY: {
        bool holds = false;
        struct span_cursor elements = span_elements(value);
        for (struct str element; span_next_element(&elements, &element);) {
            holds = holds_at(arguments, condition, element, path);
            if (holds == condition->denies)
                break;
        }
        return holds;
    }
    case SPAN_OBJECT:
        if (!path.data)
            return condition->denies;
        if (descend(arguments, &value, &path))
            return holds_at(arguments, condition, value, path);
        arguments->ambiguous = condition;
        return condition->denies;
    default:
        return path.data ? condition->denies : value_meets(&arguments->values, condition, value);
    }
}

/* One flat pass: outside a string, a quote can only open one, and a colon follows only a key. */
static bool holds_for_strings(struct arguments *arguments, const struct condition *condition)
{
    struct str object = arguments->object, string;
    if (object.len == 0)
        return !condition->denies;
    struct span_cursor cursor = {object.data, object.data + object.len};
    while ((cursor.next = memchr(cursor.next, '"', (size_t)(cursor.end - cursor.next))) &&
           span_next_element(&cursor, &string)) {
        while (json_is_space(*cursor.next))
            cursor.next++;
        if (*cursor.next != ':' &&
            value_meets(&arguments->values, condition, string) == condition->denies)
            return condition->denies;
    }
    return !condition->denies;
}

const struct condition *arguments_fail(struct arguments *arguments, const struct rule *rule)
{
    for (size_t i = 0; i < rule->condition_count; i++) {
        const struct condition *condition = &rule->conditions[i];
        arguments->values.failed = 0;
        bool holds =
            condition_is_sweeping(condition)
                ? holds_for_strings(arguments, condition)
                : holds_at(arguments, condition, arguments->object, str_from(condition->argument));
        if (!holds)
            return condition;
    }
    return NULL;
}
