#include "base/json_span.h"

#include "base/json_bytes.h"
#include "base/text.h"

#include <locale.h>
#include <pthread.h>
#include <wctype.h>

enum span_type span_type(struct str value)
{
    if (value.len == 0)
        return SPAN_ABSENT;
    switch (value.data[0]) {
    case 'n':
        return SPAN_NULL;
    case 't':
    case 'f':
        return SPAN_BOOLEAN;
    case '"':
        return SPAN_STRING;
    case '[':
        return SPAN_ARRAY;
    case '{':
        return SPAN_OBJECT;
    default:
        return SPAN_NUMBER;
    }
}

static const char *skip_string(const char *open, const char *end)
{
    for (const char *at = open + 1; (at = memchr(at, '"', (size_t)(end - at)));
         at = json_skip_blocks(at, end, false)) {
        const char *run = at;
        while (run[-1] == '\\')
            run--;
        if ((at++ - run) % 2 == 0)
            return at;
    }
    return end;
}

static const char *skip_value(const char *at, const char *end)
{
    if (*at == '"')
        return skip_string(at, end);
    if (*at != '{' && *at != '[') {
        while (at < end && *at != ',' && !json_is_space(*at))
            at++;
        return at;
    }
    size_t depth = 0;
    do {
        char byte = *at;
        at = byte == '"' ? skip_string(at, end) : at + 1;
        depth += byte == '{' || byte == '[';
        depth -= byte == '}' || byte == ']';
    } while (depth > 0 && at < end);
    return at;
}

static struct span_cursor enter(struct str container, enum span_type type)
{
    if (span_type(container) != type)
        return (struct span_cursor){0};
    return (struct span_cursor){container.data + 1, container.data + container.len - 1};
}

struct span_cursor span_members(struct str container)
{
    return enter(container, SPAN_OBJECT);
}

struct span_cursor span_elements(struct str container)
{
    return enter(container, SPAN_ARRAY);
}

bool span_next_element(struct span_cursor *cursor, struct str *value)
{
    const char *at = cursor->next;
    while (at != cursor->end && (json_is_space(*at) || *at == ',' || *at == ':'))
        at++;
    if (at == cursor->end)
        return false;
    cursor->next = skip_value(at, cursor->end);
    *value = (struct str){at, (size_t)(cursor->next - at)};
    return true;
}

bool span_next_member(struct span_cursor *cursor, struct str *key, struct str *value)
{
    return span_next_element(cursor, key) && span_next_element(cursor, value);
}

static struct str inside_quotes(struct str value)
{
    return (struct str){value.data + 1, value.len - 2};
}

static uint32_t read_hex4(const char *digits)
{
    char text[5] = {digits[0], digits[1], digits[2], digits[3]};
    return (uint32_t)strtoul(text, NULL, 16);
}

static char unescape(char letter)
{
    static const char bytes[128] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                    ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    return bytes[letter & 0x7F];
}

/* Takes the escape at the start of `rest`. Half a surrogate pair comes back as it is. */
static uint32_t take_escape(struct str *rest)
{
    if (rest->data[1] != 'u') {
        char byte = unescape(rest->data[1]);
        *rest = str_skip(*rest, 2);
        return (uint32_t)byte;
    }
    uint32_t high = read_hex4(rest->data + 2);
    *rest = str_skip(*rest, 6);
    if (high >> 10 != 0xD800 >> 10 || !str_starts_with(*rest, STR("\\u")))
        return high;
    uint32_t low = read_hex4(rest->data + 2);
    if (low >> 10 != 0xDC00 >> 10)
        return high;
    *rest = str_skip(*rest, 6);
    return 0x10000 + ((high & 0x3FF) << 10 | (low & 0x3FF));
}

bool span_decode(struct str value, struct buffer *out)
{
    bool exact = true;
    struct str rest = inside_quotes(value);
    buffer_reserve(out, rest.len);
    for (const char *escape; (escape = memchr(rest.data, '\\', rest.len));) {
        size_t plain = (size_t)(escape - rest.data);
        buffer_add(out, str_head(rest, plain));
        rest = str_skip(rest, plain);
        if (rest.data[1] != 'u') {
            buffer_add_byte(out, unescape(rest.data[1]));
            rest = str_skip(rest, 2);
            continue;
        }
        uint32_t character = take_escape(&rest);
        bool half_pair = character >= 0xD800 && character <= 0xDFFF;
        utf8_encode(out, half_pair ? REPLACEMENT_CHARACTER : character);
        exact = exact && !half_pair;
    }
    buffer_add(out, rest);
    return exact;
}

struct str span_text(struct str value, struct buffer *scratch)
{
    if (span_type(value) != SPAN_STRING)
        return NO_STR;
    if (!memchr(value.data, '\\', value.len))
        return inside_quotes(value);
    scratch->len = 0;
    return span_decode(value, scratch) ? buffer_str(scratch) : NO_STR;
}

bool span_is(struct str value, const char *text)
{
    AUTO_BUFFER struct buffer scratch = {0};
    struct str decoded = span_text(value, &scratch);
    return decoded.data && str_is(decoded, text);
}

static locale_t unicode;

static void load_unicode(void)
{
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!unicode)
        abort();
}

/* Up and then down, so that U+017F meets "s" and U+212A meets "k", as they do in Go. */
static uint32_t fold(uint32_t character)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (character < 0x80)
        return character >= 'A' && character <= 'Z' ? character | 0x20 : character;
    pthread_once(&once, load_unicode);
    return towlower_l(towupper_l(character, unicode), unicode);
}

static uint32_t take_character(struct str *rest)
{
    uint32_t character = REPLACEMENT_CHARACTER;
    size_t len = utf8_decode(*rest, &character);
    *rest = str_skip(*rest, len ? len : 1);
    return character;
}

static uint32_t take_key_character(struct str *rest)
{
    return rest->data[0] == '\\' ? take_escape(rest) : take_character(rest);
}

enum key_match span_match_key(struct str key, struct str name)
{
    struct str rest = inside_quotes(key);
    if (str_equal(rest, name) && !memchr(rest.data, '\\', rest.len))
        return KEY_SAME;

    enum key_match match = KEY_SAME;
    while (name.len > 0) {
        if (rest.len == 0)
            return KEY_DIFFERENT;
        uint32_t found = take_key_character(&rest), wanted = take_character(&name);
        if (fold(found) != fold(wanted))
            return KEY_DIFFERENT;
        if (found != wanted)
            match = KEY_LOOKALIKE;
    }
    if (rest.len == 0)
        return match;
    return take_key_character(&rest) == 0 ? KEY_LOOKALIKE : KEY_DIFFERENT;
}

bool span_lookup(struct str object, struct str name, struct str *value)
{
    *value = NO_STR;
    struct span_cursor members = span_members(object);
    for (struct str key, member; span_next_member(&members, &key, &member);) {
        enum key_match match = span_match_key(key, name);
        if (match == KEY_LOOKALIKE || (match == KEY_SAME && value->data))
            return false;
        if (match == KEY_SAME)
            *value = member;
    }
    return true;
}

struct str span_get(struct str object, const char *name)
{
    struct span_cursor members = span_members(object);
    for (struct str key, value; span_next_member(&members, &key, &value);)
        if (span_match_key(key, str_from(name)) == KEY_SAME)
            return value;
    return NO_STR;
}

void span_quote(struct buffer *out, struct str text)
{
    buffer_add_byte(out, '"');
    while (text.len > 0) {
        size_t plain = (size_t)(json_skip_plain(text.data, text.data + text.len) - text.data);
        buffer_add(out, str_head(text, plain));
        text = str_skip(text, plain);
        if (text.len == 0)
            break;
        uint32_t character = take_character(&text);
        if (character == '"' || character == '\\')
            buffer_add(out, (struct str){(char[]){'\\', (char)character}, 2});
        else if (character == '\n')
            buffer_add(out, STR("\\n"));
        else if (character < ' ')
            buffer_printf(out, "\\u%04x", character);
        else
            utf8_encode(out, character);
    }
    buffer_add_byte(out, '"');
}
