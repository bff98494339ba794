/* Random JSON, with the spellings and spacing that trip parsers up. */
#ifndef TESTS_JSON_SAMPLES_H
#define TESTS_JSON_SAMPLES_H

#include "test.h"

#include "base/buffer.h"

#include <jansson.h>

static inline void add_space(struct buffer *out)
{
    static const char *const spaces[] = {"", "", "", " ", "\t", "\r\n  "};
    buffer_add(out, str_from(PICK(spaces)));
}

static inline void add_string(struct buffer *out)
{
    static const char *const pieces[] = {"a",
                                         "\\u0061",
                                         "b",
                                         "\\\"",
                                         "\\\\",
                                         "\\/",
                                         "/",
                                         "\\n",
                                         "\\b\\f\\r\\t",
                                         "é",
                                         "\\u00E9",
                                         "\\u20ac",
                                         "😀",
                                         "\\ud83d\\ude00",
                                         "{[",
                                         "]}",
                                         ",: ",
                                         "\x7f",
                                         "sixteen bytes and a few more"};
    buffer_add_byte(out, '"');
    for (size_t count = pick(4); count > 0; count--)
        buffer_add(out, str_from(PICK(pieces)));
    buffer_add_byte(out, '"');
}

/* An object may repeat a key. */
static inline void add_value(struct buffer *out, int depth)
{
    static const char *const words[] = {"null", "true", "false", "0",    "-0",      "12",
                                        "-7",   "0.5",  "1e2",   "2E-3", "-1.25e+1"};
    size_t kind = pick(depth > 0 ? 5 : 2);
    if (kind < 2) {
        kind ? add_string(out) : buffer_add(out, str_from(PICK(words)));
        return;
    }
    bool object = kind > 2;
    buffer_add_byte(out, object ? '{' : '[');
    for (size_t left = pick(pick(8) ? 4 : 12); add_space(out), left > 0; left--) {
        if (object) {
            add_string(out);
            add_space(out);
            buffer_add_byte(out, ':');
            add_space(out);
        }
        add_value(out, depth - 1);
        add_space(out);
        buffer_add(out, left > 1 ? STR(",") : STR(""));
    }
    buffer_add_byte(out, object ? '}' : ']');
}

/* In memory of exactly its size, so that ASan sees a read past the end. The caller frees it. */
static inline char *exact_copy(struct str text)
{
    char *copy = malloc(text.len ? text.len : 1);
    return text.len ? memcpy(copy, text.data, text.len) : copy;
}

static inline json_t *parse(struct str text, size_t flags, json_error_t *why)
{
    return json_loadb(text.data, text.len, flags | JSON_DECODE_ANY | JSON_ALLOW_NUL, why);
}

#endif
