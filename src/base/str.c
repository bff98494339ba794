#include "base/str.h"

int str_compare(struct str a, struct str b)
{
    size_t shared = a.len < b.len ? a.len : b.len;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

bool str_contains(struct str text, struct str part)
{
    struct str before, after;
    return str_split(text, part, &before, &after);
}

bool str_split(struct str text, struct str separator, struct str *before, struct str *after)
{
    const char *found =
        text.len ? memmem(text.data, text.len, separator.data, separator.len) : NULL;
    if (!found)
        return false;
    size_t offset = (size_t)(found - text.data);
    *before = str_head(text, offset);
    *after = str_skip(text, offset + separator.len);
    return true;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

struct str str_trim(struct str text)
{
    while (text.len > 0 && is_blank(text.data[0]))
        text = str_skip(text, 1);
    while (text.len > 0 && is_blank(text.data[text.len - 1]))
        text.len--;
    return text;
}

bool str_to_unsigned(struct str text, uint64_t *out)
{
    uint64_t value = 0;
    for (size_t i = 0; i < text.len; i++) {
        unsigned digit = (unsigned)(text.data[i] - '0');
        if (digit > 9 || __builtin_mul_overflow(value, 10U, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *out = value;
    return text.len > 0;
}
