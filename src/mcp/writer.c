#include "mcp/writer.h"

#include "base/json_span.h"

#define SMALLEST_LOAN (16 * KIB)
#define USUAL_MESSAGE 1000

static bool lies_within(struct str part, struct str whole)
{
    return (uintptr_t)part.data - (uintptr_t)whole.data < whole.len;
}

void write_raw(struct writer *writer, struct str json)
{
    if (!writer->text.data)
        buffer_reserve(&writer->text, USUAL_MESSAGE);
    if (json.len >= SMALLEST_LOAN && lies_within(json, writer->source)) {
        /* The last byte is copied, for write_comma to look at. */
        struct loan loan = {writer->text.len, str_head(json, json.len - 1)};
        buffer_add(&writer->loans, (struct str){(const char *)&loan, sizeof loan});
        json = str_skip(json, loan.bytes.len);
    }
    buffer_add(&writer->text, json);
}

void write_comma(struct writer *writer)
{
    char last = writer->text.data[writer->text.len - 1];
    if (last != '{' && last != '[')
        buffer_add_byte(&writer->text, ',');
}

void write_key(struct writer *writer, struct str key)
{
    write_comma(writer);
    write_raw(writer, key);
    buffer_add_byte(&writer->text, ':');
}

void write_name(struct writer *writer, const char *name)
{
    write_comma(writer);
    buffer_add_byte(&writer->text, '"');
    buffer_add(&writer->text, str_from(name));
    WRITE(writer, "\":");
}

void write_member(struct writer *writer, struct str key, struct str value)
{
    write_key(writer, key);
    write_raw(writer, value);
}

void write_optional(struct writer *writer, const char *name, struct str value)
{
    if (value.len == 0)
        return;
    write_name(writer, name);
    write_raw(writer, value);
}

void write_string(struct writer *writer, struct str text)
{
    span_quote(&writer->text, text);
}

const struct loan *writer_loans(const struct writer *writer, size_t *count)
{
    *count = writer->loans.len / sizeof(struct loan);
    return (const struct loan *)writer->loans.data;
}

void writer_free(struct writer *writer)
{
    buffer_free(&writer->text);
    buffer_free(&writer->loans);
}
