/* Reads JSON in place. A value is the span of its bytes, without space around it, in a text that
 * json_scan.h has accepted. An absent value is an absent span. */
#ifndef BASE_JSON_SPAN_H
#define BASE_JSON_SPAN_H

#include "base/buffer.h"

enum span_type {
    SPAN_ABSENT,
    SPAN_NULL,
    SPAN_BOOLEAN,
    SPAN_NUMBER,
    SPAN_STRING,
    SPAN_ARRAY,
    SPAN_OBJECT,
};

enum span_type span_type(struct str value);

struct span_cursor {
    const char *next, *end;
};

/* Each yields nothing if `container` is of another type. Keys are string values. */
struct span_cursor span_members(struct str container);
bool span_next_member(struct span_cursor *cursor, struct str *key, struct str *value);
struct span_cursor span_elements(struct str container);
bool span_next_element(struct span_cursor *cursor, struct str *value);

enum key_match {
    KEY_DIFFERENT,
    KEY_SAME,
    KEY_LOOKALIKE, /* the same to a reader that ignores case or stops at a NUL */
};

enum key_match span_match_key(struct str key, struct str name);

/* Finds a member for a decision. Returns false if some server could read another value: the
 * object has a lookalike of the key, or repeats it. Otherwise sets `value`, perhaps to absent. */
MUST_CHECK bool span_lookup(struct str object, struct str name, struct str *value);

/* The first member with exactly this key, or absent. For what decides nothing. */
struct str span_get(struct str object, const char *name);

/* The text of a string value: in place if it has no escapes, or else in `scratch`, whose content
 * it replaces. Absent if the value is no string, or holds half a surrogate pair. */
struct str span_text(struct str value, struct buffer *scratch);

/* Whether `value` is a string with exactly this text. */
bool span_is(struct str value, const char *text);

/* Appends the text of a string value. Half a surrogate pair becomes U+FFFD, and returns false. */
bool span_decode(struct str value, struct buffer *out);

/* Appends `text` as a JSON string. Invalid UTF-8 becomes U+FFFD. */
void span_quote(struct buffer *out, struct str text);

#endif
