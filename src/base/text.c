#include "base/text.h"

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

size_t utf8_decode(struct str text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text.len == 0)
        return 0;
    uint32_t value = (unsigned char)text.data[0];
    if (value < 0x80) {
        *character = value;
        return 1;
    }
    size_t len = value >= 0xF0 ? 4 : value >= 0xE0 ? 3 : 2;
    if (value < 0xC2 || value > 0xF4 || text.len < len)
        return 0;
    value &= 0x7FU >> len;
    for (size_t i = 1; i < len; i++) {
        if (!is_continuation(text.data[i]))
            return 0;
        value = value << 6 | ((unsigned char)text.data[i] & 0x3FU);
    }
    if (value < smallest[len] || value > 0x10FFFF || (value >= 0xD800 && value <= 0xDFFF))
        return 0;
    *character = value;
    return len;
}

void utf8_encode(struct buffer *out, uint32_t character)
{
    static const uint32_t lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    unsigned more = character >= 0x10000 ? 3 : character >= 0x800 ? 2 : character >= 0x80;
    buffer_add_byte(out, (char)(lead[more] | character >> (6 * more)));
    while (more-- > 0)
        buffer_add_byte(out, (char)(0x80 | (character >> (6 * more) & 0x3F)));
}

bool utf8_valid(struct str text)
{
    uint32_t character;
    for (size_t len; (len = utf8_decode(text, &character)) > 0;)
        text = str_skip(text, len);
    return text.len == 0;
}

struct str utf8_head(struct str text, size_t len)
{
    for (int back = 0; back < 3 && len > 0 && len < text.len; back++)
        len -= is_continuation(text.data[len]);
    return str_head(text, len);
}

static bool is_invisible(uint32_t character)
{
    static const struct {
        uint32_t first, last;
    } ranges[] = {
        {0x00, 0x1F},     {0x7F, 0x9F},     {0xAD, 0xAD},     {0x34F, 0x34F},   {0x61C, 0x61C},
        {0x115F, 0x1160}, {0x180E, 0x180E}, {0x200B, 0x200F}, {0x2028, 0x202E}, {0x2060, 0x206F},
        {0x3164, 0x3164}, {0xFEFF, 0xFEFF}, {0xFFA0, 0xFFA0}, {0xFFF9, 0xFFFB}, {0xE0000, 0xE0FFF},
    };
    for (size_t i = 0; i < ARRAY_LEN(ranges) && character >= ranges[i].first; i++)
        if (character <= ranges[i].last)
            return true;
    return false;
}

void text_add_visible(struct buffer *out, struct str text)
{
    while (text.len > 0) {
        uint32_t character = 0;
        size_t len = utf8_decode(text, &character);
        if (len > 0 && !is_invisible(character))
            buffer_add(out, str_head(text, len));
        else if (len > 1)
            buffer_printf(out, "\\u{%x}", character);
        else
            buffer_printf(out, "\\x%02x", (unsigned char)text.data[0]);
        text = str_skip(text, len ? len : 1);
    }
}
