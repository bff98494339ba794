#include "mcp/members.h"

struct members members_of(struct str object)
{
    return (struct members){.cursor = span_members(object)};
}

bool members_next(struct members *members, struct str *key, struct str *value)
{
    if (!members->text)
        return span_next_member(&members->cursor, key, value);
    while (members->mark != members->end && members->mark->depth > members->depth)
        members->mark++;
    if (members->mark == members->end || members->mark->depth < members->depth)
        return false;
    const struct json_mark *mark = members->mark++;
    *key = (struct str){members->text + mark->key, mark->key_end - mark->key};
    *value = (struct str){members->text + mark->value, mark->value_end - mark->value};
    return true;
}

static bool is_plain_ascii(struct str text)
{
    bool plain = true;
    for (size_t i = 0; i < text.len; i++)
        plain &= text.data[i] != '\\' && (signed char)text.data[i] >= 0;
    return plain;
}

size_t key_index(struct str key, const struct str *names, size_t count)
{
    /* A plain key can only look like a name of its own length, which rules out most at once. */
    bool plain = is_plain_ascii(str_head(key, 256));
    for (size_t i = 0; i < count; i++)
        if ((!plain || key.len == names[i].len + 2) &&
            span_match_key(key, names[i]) != KEY_DIFFERENT)
            return i;
    return count;
}

bool members_pick(struct members members, const struct str *names, size_t count, struct str *values,
                  struct error *err)
{
    memset(values, 0, count * sizeof *values);
    for (struct str key, value; members_next(&members, &key, &value);) {
        size_t i = key_index(key, names, count);
        if (i == count)
            continue;
        if (values[i].data || span_match_key(key, names[i]) != KEY_SAME)
            return error_set(err, "a key repeats \"%s\", or differs from it only by case or a NUL",
                             names[i].data);
        values[i] = value;
    }
    return true;
}
