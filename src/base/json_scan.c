#include "base/json_scan.h"

#include "base/json_bytes.h"
#include "base/json_span.h"
#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>

/* What may come next. */
enum state {
    VALUE,
    VALUE_OR_CLOSE,
    KEY,
    KEY_OR_CLOSE,
    COLON,
    COMMA_OR_CLOSE,
    NOTHING,
    IN_STRING,
    AFTER_MINUS,
    AFTER_ZERO,
    IN_INTEGER,
    AFTER_POINT,
    IN_FRACTION,
    AFTER_E,
    AFTER_EXPONENT_SIGN,
    IN_EXPONENT,
};

/* A key of an open object. An empty one stands where each object began. */
struct key {
    uint32_t start, len;
};

/* Every step takes the position and returns the next one. It returns the same position to wait for
 * more bytes, and also after setting a fault. */
struct pass {
    struct json_scanner *scanner;
    const char *text, *end;
};

enum { FEW_KEYS = 8 };

static const char *fail(const struct pass *pass, const char *at, const char *fault)
{
    pass->scanner->fault = fault;
    return at;
}

static uint32_t offset_of(const struct pass *pass, const char *at)
{
    return (uint32_t)(at - pass->text);
}

/* The mark of the member being read, if the outline has one for it. */
static struct json_mark *open_mark(const struct json_scanner *scanner)
{
    uint32_t depth = scanner->depth;
    if (depth - 1 >= 2 || !scanner->in_object[0] || !scanner->in_object[depth - 1])
        return NULL;
    return (struct json_mark *)scanner->marks.data + scanner->open_marks[depth - 1];
}

static const char *end_value(const struct pass *pass, const char *at)
{
    struct json_scanner *scanner = pass->scanner;
    struct json_mark *mark = open_mark(scanner);
    if (mark)
        mark->value_end = offset_of(pass, at);
    scanner->state = scanner->depth > 0 ? COMMA_OR_CLOSE : NOTHING;
    return at;
}

static void push_key(struct json_scanner *scanner, struct key key)
{
    buffer_add(&scanner->keys, (struct str){(const char *)&key, sizeof key});
}

static const char *end_key(const struct pass *pass, const char *at)
{
    struct json_scanner *scanner = pass->scanner;
    scanner->state = COLON;
    if (scanner->unique_keys) {
        if (scanner->keys.len / sizeof(struct key) > JSON_MAX_KEYS)
            return fail(pass, at, "more than 100000 keys in an object");
        push_key(scanner, (struct key){scanner->token, offset_of(pass, at) - scanner->token});
    }
    if (scanner->depth <= 2 && scanner->in_object[0]) {
        struct json_mark mark = {scanner->token, offset_of(pass, at), 0, 0, scanner->depth};
        size_t count = scanner->marks.len / sizeof mark;
        if (count == JSON_MAX_OUTLINE)
            return fail(pass, at, "more than 1024 keys in the two outer levels");
        scanner->open_marks[scanner->depth - 1] = (uint32_t)count;
        buffer_add(&scanner->marks, (struct str){(const char *)&mark, sizeof mark});
    }
    return at;
}

static int compare_texts(const void *a, const void *b)
{
    return str_compare(*(const struct str *)a, *(const struct str *)b);
}

/* Decodes and sorts, so that two spellings of one key meet, in n log n. */
static bool repeats_when_decoded(const char *text, const struct key *keys, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += keys[i].len;
    AUTO_BUFFER struct buffer decoded = {0};
    buffer_reserve(&decoded, total); /* decoding never lengthens, so the texts stay in place */
    AUTO_FREE struct str *texts = allocate(count, sizeof *texts);
    for (size_t i = 0; i < count; i++) {
        size_t start = decoded.len;
        span_decode((struct str){text + keys[i].start, keys[i].len}, &decoded);
        texts[i] = str_skip(buffer_str(&decoded), start);
    }
    qsort(texts, count, sizeof *texts, compare_texts);
    for (size_t i = 1; i < count; i++)
        if (str_equal(texts[i - 1], texts[i]))
            return true;
    return false;
}

static bool repeats(const char *text, const struct key *keys, size_t count)
{
    for (size_t i = 0; i < count && count > 1; i++) {
        struct str key = {text + keys[i].start, keys[i].len};
        if (count > FEW_KEYS || memchr(key.data, '\\', key.len))
            return repeats_when_decoded(text, keys, count);
        for (size_t j = 0; j < i; j++)
            if (str_equal(key, (struct str){text + keys[j].start, keys[j].len}))
                return true;
    }
    return false;
}

static const char *open_container(const struct pass *pass, const char *at)
{
    struct json_scanner *scanner = pass->scanner;
    if (scanner->depth == JSON_MAX_DEPTH)
        return fail(pass, at, "nested more than 128 levels deep");
    bool object = *at == '{';
    scanner->in_object[scanner->depth++] = object;
    scanner->state = object ? KEY_OR_CLOSE : VALUE_OR_CLOSE;
    if (object && scanner->unique_keys)
        push_key(scanner, (struct key){0, 0});
    return at + 1;
}

static const char *close_container(const struct pass *pass, const char *at)
{
    struct json_scanner *scanner = pass->scanner;
    bool object = scanner->in_object[scanner->depth - 1];
    if (*at != (object ? '}' : ']'))
        return fail(pass, at, object ? "expected ',' or '}'" : "expected ',' or ']'");
    if (object && scanner->unique_keys) {
        const struct key *keys = (const struct key *)scanner->keys.data;
        size_t end = scanner->keys.len / sizeof *keys, first = end;
        while (keys[first - 1].len > 0)
            first--;
        if (repeats(pass->text, keys + first, end - first))
            return fail(pass, at, "a repeated key in the object that ends");
        scanner->keys.len = (first - 1) * sizeof *keys;
    }
    scanner->depth--;
    return end_value(pass, at + 1);
}

static const char *scan_escape(const struct pass *pass, const char *at)
{
    static const bool simple[256] = {['"'] = true, ['\\'] = true, ['/'] = true, ['b'] = true,
                                     ['f'] = true, ['n'] = true,  ['r'] = true, ['t'] = true};
    if (pass->end - at < 2)
        return at;
    if (simple[(unsigned char)at[1]])
        return at + 2;
    if (at[1] != 'u')
        return fail(pass, at, "an unknown escape");
    if (pass->end - at < 6)
        return at;
    for (int i = 2; i < 6; i++)
        if (!isxdigit((unsigned char)at[i]))
            return fail(pass, at, "a bad \\u escape");
    return at + 6;
}

static const char *scan_multibyte(const struct pass *pass, const char *at)
{
    while (at < pass->end && (signed char)*at < 0) {
        uint32_t character;
        struct str rest = {at, (size_t)(pass->end - at)};
        size_t len = utf8_decode(rest, &character);
        if (len == 0)
            return rest.len < 4 ? at : fail(pass, at, "invalid UTF-8");
        at += len;
    }
    return at;
}

static const char *scan_string(const struct pass *pass, const char *at)
{
    while ((at = json_skip_plain(at, pass->end)) < pass->end) {
        if (*at == '"')
            return pass->scanner->in_key ? end_key(pass, at + 1) : end_value(pass, at + 1);
        const char *next = *at == '\\'            ? scan_escape(pass, at)
                           : (signed char)*at < 0 ? scan_multibyte(pass, at)
                                                  : fail(pass, at, "a control character");
        if (next == at)
            break;
        at = *at == '\\' && at[1] != 'u' ? json_skip_blocks(next, pass->end, true) : next;
    }
    return at;
}

static const char *begin_string(const struct pass *pass, const char *at, bool key)
{
    pass->scanner->state = IN_STRING;
    pass->scanner->in_key = key;
    pass->scanner->token = offset_of(pass, at);
    return scan_string(pass, at + 1);
}

static bool number_may_end(enum state state)
{
    return state == AFTER_ZERO || state == IN_INTEGER || state == IN_FRACTION ||
           state == IN_EXPONENT;
}

/* NOTHING if the byte is no part of the number. */
static enum state next_in_number(enum state state, char byte)
{
    bool whole = state == AFTER_ZERO || state == IN_INTEGER;
    if (byte == '.')
        return whole ? AFTER_POINT : NOTHING;
    if (byte == 'e' || byte == 'E')
        return whole || state == IN_FRACTION ? AFTER_E : NOTHING;
    if (byte == '+' || byte == '-')
        return state == AFTER_E ? AFTER_EXPONENT_SIGN : NOTHING;
    if (byte < '0' || byte > '9' || state == AFTER_ZERO)
        return NOTHING;
    if (state <= IN_INTEGER)
        return state == AFTER_MINUS && byte == '0' ? AFTER_ZERO : IN_INTEGER;
    return state <= IN_FRACTION ? IN_FRACTION : IN_EXPONENT;
}

static const char *scan_number(const struct pass *pass, const char *at)
{
    for (; at < pass->end; at++) {
        enum state state = pass->scanner->state, next = next_in_number(state, *at);
        if (next == NOTHING)
            return number_may_end(state) ? end_value(pass, at) : fail(pass, at, "a bad number");
        pass->scanner->state = (uint8_t)next;
    }
    return at;
}

static const char *scan_word(const struct pass *pass, const char *at, struct str word)
{
    struct str rest = {at, (size_t)(pass->end - at)};
    if (str_starts_with(rest, word))
        return end_value(pass, at + word.len);
    return str_starts_with(word, rest) ? at : fail(pass, at, "expected a value");
}

static const char *begin_value(const struct pass *pass, const char *at)
{
    struct json_mark *mark = open_mark(pass->scanner);
    if (mark)
        mark->value = offset_of(pass, at);
    if (*at == '"')
        return begin_string(pass, at, false);
    if (*at == '{' || *at == '[')
        return open_container(pass, at);
    if (*at != '-' && (*at < '0' || *at > '9'))
        return scan_word(pass, at,
                         *at == 't'   ? STR("true")
                         : *at == 'f' ? STR("false")
                                      : STR("null"));
    pass->scanner->state = AFTER_MINUS;
    return scan_number(pass, at + (*at == '-'));
}

static const char *begin_key(const struct pass *pass, const char *at)
{
    return *at == '"' ? begin_string(pass, at, true) : fail(pass, at, "expected a key");
}

static const char *step(const struct pass *pass, const char *at)
{
    struct json_scanner *scanner = pass->scanner;
    if (scanner->state >= IN_STRING)
        return scanner->state == IN_STRING ? scan_string(pass, at) : scan_number(pass, at);
    if (json_is_space(*at)) {
        scanner->multiline |= *at == '\n' || *at == '\r';
        return at + 1;
    }
    switch (scanner->state) {
    case VALUE:
        return begin_value(pass, at);
    case VALUE_OR_CLOSE:
        return *at == ']' ? close_container(pass, at) : begin_value(pass, at);
    case KEY:
        return begin_key(pass, at);
    case KEY_OR_CLOSE:
        return *at == '}' ? close_container(pass, at) : begin_key(pass, at);
    case COLON:
        scanner->state = VALUE;
        return *at == ':' ? at + 1 : fail(pass, at, "expected ':'");
    case COMMA_OR_CLOSE:
        if (*at != ',')
            return close_container(pass, at);
        scanner->state = scanner->in_object[scanner->depth - 1] ? KEY : VALUE;
        return at + 1;
    default:
        return fail(pass, at, "more text after the value");
    }
}

bool json_scan_more(struct json_scanner *scanner, struct str text)
{
    if (text.len == 0)
        return !scanner->fault;
    const struct pass pass = {scanner, text.data, text.data + text.len};
    const char *at = text.data + scanner->offset;
    while (at < pass.end && !scanner->fault) {
        uint8_t before = scanner->state;
        const char *next = step(&pass, at);
        if (next == at && scanner->state == before)
            break;
        at = next;
    }
    scanner->offset = offset_of(&pass, at);
    return !scanner->fault;
}

bool json_scan_finish(struct json_scanner *scanner, struct str text, struct error *err)
{
    if (!json_scan_more(scanner, text))
        return error_set(err, "%s at byte %u", scanner->fault, scanner->offset);
    if (scanner->state == NOTHING || (scanner->depth == 0 && number_may_end(scanner->state)))
        return true;
    if (scanner->state == IN_STRING && scanner->offset < text.len &&
        text.data[scanner->offset] != '\\')
        return error_set(err, "invalid UTF-8 at byte %u", scanner->offset);
    return error_set(err, "cut short at byte %zu", text.len);
}

const struct json_mark *json_scan_outline(const struct json_scanner *scanner, size_t *count)
{
    *count = scanner->marks.len / sizeof(struct json_mark);
    return (const struct json_mark *)scanner->marks.data;
}

void json_scan_reset(struct json_scanner *scanner)
{
    scanner->state = VALUE;
    scanner->depth = scanner->offset = 0;
    scanner->marks.len = scanner->keys.len = 0;
    scanner->multiline = false;
    scanner->fault = NULL;
}

void json_scan_free(struct json_scanner *scanner)
{
    buffer_free(&scanner->marks);
    buffer_free(&scanner->keys);
    json_scan_reset(scanner);
}

bool json_validate(struct str text, struct error *err)
{
    CLEANUP(json_scan_free) struct json_scanner scanner = {.unique_keys = true};
    return json_scan_finish(&scanner, text, err);
}
