#include "audit/event.h"

#include "audit/little_endian.h"
#include "base/text.h"

#include <assert.h>

enum { TAG_SIZE = 2, LENGTH_SIZE = 4, INTEGER_SIZE = 8, SYMBOL_FOR_NUL = 0x2400 };

/* Returns the `size` bytes after the tag. */
static char *add_tag(struct buffer *list, enum column column, enum field_type type, size_t size)
{
    char *tag = buffer_reserve(list, TAG_SIZE + size);
    tag[0] = (char)column;
    tag[1] = (char)type;
    list->len += TAG_SIZE + size;
    return tag + TAG_SIZE;
}

/* Fills in the length that ends at `start` with the size of all that follows it. */
static void close_length(struct buffer *list, size_t start)
{
    assert(list->len - start <= UINT32_MAX);
    store_32(list->data + start - LENGTH_SIZE, (uint32_t)(list->len - start));
}

/* The length of the start of `text` that is ASCII without NUL. */
static size_t count_plain(struct str text)
{
    const uint64_t ones = UINT64_MAX / 0xFF;
    size_t len = 0;
    for (uint64_t word; text.len - len >= sizeof word; len += sizeof word) {
        memcpy(&word, text.data + len, sizeof word);
        if ((word | (word - ones)) & ones << 7)
            break;
    }
    while (len < text.len && (signed char)text.data[len] > 0)
        len++;
    return len;
}

/* SQL functions and shells stop at a NUL, which would hide what follows it, and some readers fail
 * on invalid UTF-8. Clean text also cannot hold the mark that starts a frame. */
static void add_clean_text(struct buffer *list, struct str text)
{
    for (;;) {
        size_t plain = count_plain(text);
        buffer_add(list, str_head(text, plain));
        if (plain == text.len)
            return;
        uint32_t character = REPLACEMENT_CHARACTER;
        size_t len = utf8_decode(str_skip(text, plain), &character);
        utf8_encode(list, character ? character : SYMBOL_FOR_NUL);
        text = str_skip(text, plain + (len ? len : 1));
    }
}

size_t event_begin(struct buffer *list, int64_t id, int64_t time, struct str kind)
{
    buffer_reserve(list, LENGTH_SIZE);
    size_t start = list->len += LENGTH_SIZE;
    event_add_integer(list, COLUMN_ID, id);
    event_add_integer(list, COLUMN_TIME, time);
    event_add_text(list, COLUMN_KIND, kind);
    return start;
}

void event_add_integer(struct buffer *list, enum column column, int64_t integer)
{
    store_64(add_tag(list, column, FIELD_INTEGER, INTEGER_SIZE), integer);
}

void event_add_text(struct buffer *list, enum column column, struct str text)
{
    if (!text.data)
        return;
    add_tag(list, column, FIELD_TEXT, LENGTH_SIZE);
    size_t start = list->len;
    add_clean_text(list, text);
    close_length(list, start);
}

void event_add_digest(struct buffer *list, enum column column, const struct digest *digest)
{
    if (!digest)
        return;
    store_32(add_tag(list, column, FIELD_BLOB, LENGTH_SIZE), sizeof digest->bytes);
    buffer_add(list, digest_str(digest));
}

void event_end(struct buffer *list, size_t start)
{
    close_length(list, start);
}

static bool take_sized(struct str *rest, struct str *bytes)
{
    if (rest->len < LENGTH_SIZE || load_32(rest->data) > rest->len - LENGTH_SIZE)
        return false;
    *bytes = (struct str){rest->data + LENGTH_SIZE, load_32(rest->data)};
    *rest = str_skip(*rest, LENGTH_SIZE + bytes->len);
    return true;
}

bool event_next(struct str *list, struct str *event)
{
    return take_sized(list, event);
}

bool event_next_field(struct str *event, struct field *field)
{
    if (event->len < TAG_SIZE || (unsigned char)event->data[0] >= COLUMN_COUNT)
        return false;
    field->column = (enum column)event->data[0];
    field->type = (enum field_type)event->data[1];
    struct str rest = str_skip(*event, TAG_SIZE);
    if (field->type == FIELD_INTEGER && rest.len >= INTEGER_SIZE) {
        field->integer = load_64(rest.data);
        rest = str_skip(rest, INTEGER_SIZE);
    } else if ((field->type != FIELD_TEXT && field->type != FIELD_BLOB) ||
               !take_sized(&rest, &field->bytes)) {
        return false;
    }
    *event = rest;
    return true;
}

int64_t event_id(struct str event)
{
    struct field first = {0};
    event_next_field(&event, &first);
    return first.integer;
}

bool event_is(struct str event, struct str kind)
{
    for (struct field field = {0}; event_next_field(&event, &field);)
        if (field.column == COLUMN_KIND)
            return str_equal(field.bytes, kind);
    return false;
}

struct digest event_hash(const struct digest *previous, struct str event)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, digest_str(previous));
    hasher_add(&hasher, event);
    return hasher_finish(&hasher);
}
