#include "mcp/mirror.h"

#include "base/crypto.h"
#include "base/json_scan.h"
#include "base/json_span.h"
#include "base/memory.h"

#include <ctype.h>
#include <math.h>

#define MARK "x-mcp-header"
#define WRAP_START "=?base64?"
#define WRAP_END "?="

enum { MAX_NUMBER_BYTES = 64 };

static bool is_token(struct str text)
{
    for (size_t i = 0; i < text.len; i++)
        if (!isalnum((unsigned char)text.data[i]) &&
            !str_contains(STR("!#$%&'*+-.^_`|~"), (struct str){&text.data[i], 1}))
            return false;
    return text.len > 0;
}

static bool add_mirror(struct mirrors *mirrors, struct str schema, const struct str *path,
                       size_t depth)
{
    AUTO_BUFFER struct buffer scratch = {0};
    struct str name = span_text(span_get(schema, MARK), &scratch), type = span_get(schema, "type");
    if (!is_token(name) || depth == 0 || mirrors->count == MAX_MIRRORS ||
        !(span_is(type, "string") || span_is(type, "integer") || span_is(type, "boolean")))
        return false;
    AUTO_FREE char *header = format_text("Mcp-Param-%.*s", STR_ARG(name));
    for (size_t i = 0; i < mirrors->count; i++)
        if (strcasecmp(mirrors->items[i].header, header) == 0)
            return false;

    mirrors->items = reallocate(mirrors->items, mirrors->count + 1, sizeof *mirrors->items);
    struct mirror *mirror = &mirrors->items[mirrors->count++];
    *mirror = (struct mirror){.header = TAKE(header), .depth = depth};
    for (size_t i = 0; i < depth; i++)
        mirror->path[i] = copy_text(span_text(path[i], &scratch));
    return true;
}

static bool collect(struct mirrors *mirrors, struct str schema, struct str *path, size_t depth)
{
    if (span_get(schema, MARK).data && !add_mirror(mirrors, schema, path, depth))
        return false;
    struct span_cursor properties = span_members(span_get(schema, "properties"));
    for (struct str property;
         depth < MAX_MIRROR_DEPTH && span_next_member(&properties, &path[depth], &property);)
        if (!collect(mirrors, property, path, depth + 1))
            return false;
    return true;
}

/* Counts the keys that are marks, wherever they stand. A property may have that name too, but its
 * value is then a schema. */
static size_t count_marks(struct str schema)
{
    size_t count = 0;
    for (struct str before; str_split(schema, STR("\"" MARK "\""), &before, &schema);) {
        struct str rest = str_trim(schema);
        count += str_starts_with(rest, STR(":")) &&
                 !str_starts_with(str_trim(str_skip(rest, 1)), STR("{"));
    }
    return count;
}

bool mirrors_read(struct mirrors *mirrors, struct str input_schema)
{
    struct str path[MAX_MIRROR_DEPTH];
    *mirrors = (struct mirrors){0};
    size_t marks = count_marks(input_schema);
    if (marks == 0 || (collect(mirrors, input_schema, path, 0) && mirrors->count == marks))
        return true;
    mirrors_free(mirrors);
    return false;
}

void mirrors_free(struct mirrors *mirrors)
{
    for (size_t i = 0; i < mirrors->count; i++) {
        free(mirrors->items[i].header);
        for (size_t step = 0; step < mirrors->items[i].depth; step++)
            free(mirrors->items[i].path[step]);
    }
    free(mirrors->items);
    *mirrors = (struct mirrors){0};
}

static bool find_argument(const struct mirror *mirror, struct str arguments, struct str *value)
{
    *value = arguments;
    for (size_t i = 0; i < mirror->depth; i++)
        if (!span_lookup(*value, str_from(mirror->path[i]), value))
            return false;
    return true;
}

static bool add_text(struct str value, struct buffer *out)
{
    enum span_type type = span_type(value);
    if (type == SPAN_STRING)
        span_decode(value, out);
    else if (type == SPAN_NUMBER || type == SPAN_BOOLEAN)
        buffer_add(out, value);
    return type == SPAN_STRING || type == SPAN_NUMBER || type == SPAN_BOOLEAN;
}

bool mirror_text(const struct mirror *mirror, struct str arguments, struct buffer *out)
{
    struct str value;
    return find_argument(mirror, arguments, &value) && add_text(value, out);
}

/* NAN unless it is a JSON number small enough that no two integers become one double. */
static double to_number(struct str text)
{
    struct error err;
    if (text.len > MAX_NUMBER_BYTES || span_type(text) != SPAN_NUMBER || !json_validate(text, &err))
        return NAN;
    AUTO_FREE char *copy = copy_text(text);
    double number = strtod(copy, NULL);
    return fabs(number) < 0x1p53 ? number : NAN;
}

bool mirror_agrees(const struct mirror *mirror, struct str arguments, struct str header)
{
    struct str value;
    AUTO_BUFFER struct buffer text = {0};
    if (!find_argument(mirror, arguments, &value))
        return false;
    if (!add_text(value, &text))
        return !header.data;
    return header_carries(header, buffer_str(&text)) ||
           (header.len > 0 && to_number(header) == to_number(value));
}

static bool is_wrapped(struct str text)
{
    return str_starts_with(text, STR(WRAP_START)) &&
           str_ends_with(str_skip(text, strlen(WRAP_START)), STR(WRAP_END));
}

static bool is_printable(struct str text)
{
    for (size_t i = 0; i < text.len; i++)
        if ((signed char)text.data[i] < ' ' || text.data[i] == 0x7F)
            return false;
    return true;
}

bool header_carries(struct str header, struct str text)
{
    if (!is_wrapped(header))
        return header.data && str_equal(header, text) && is_printable(header);
    struct str encoded = str_skip(header, strlen(WRAP_START));
    AUTO_BUFFER struct buffer decoded = {0};
    return base64_decode(&decoded, str_head(encoded, encoded.len - strlen(WRAP_END))) &&
           str_equal(buffer_str(&decoded), text);
}

void header_encode(struct buffer *out, struct str text)
{
    if (is_printable(text) && str_trim(text).len == text.len && !is_wrapped(text)) {
        buffer_add(out, text);
        return;
    }
    buffer_add(out, STR(WRAP_START));
    base64_encode(out, text);
    buffer_add(out, STR(WRAP_END));
}
