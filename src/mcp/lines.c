#include "mcp/lines.h"

#include "mcp/message.h"

#include <ctype.h>

/* Writers put the id at one end of a reply or the other. */
#define KEPT_END ((size_t)256)

static struct str unread(const struct lines *lines)
{
    return str_skip(buffer_str(&lines->bytes), lines->start);
}

/* Keeps only the two ends of an unfinished line that has passed the limit. */
static void shed_middle(struct lines *lines)
{
    char *line = lines->bytes.data + lines->start;
    size_t len = unread(lines).len;
    if (len > 2 * KEPT_END) {
        memmove(line + KEPT_END, line + len - KEPT_END, KEPT_END);
        lines->bytes.len = lines->start + 2 * KEPT_END;
    }
}

static enum line_kind await_more(struct lines *lines)
{
    lines->too_long |= unread(lines).len > lines->limit;
    if (lines->too_long)
        shed_middle(lines);
    else
        json_scan_more(&lines->scanner, unread(lines));
    buffer_drop(&lines->bytes, take_as(lines->start, 0));
    lines->searched = lines->bytes.len;
    return LINE_NONE;
}

enum line_kind lines_next(struct lines *lines, struct str *line, struct error *err)
{
    if (take_as(lines->delivered, false))
        json_scan_reset(&lines->scanner);
    if (str_starts_with(unread(lines), STR(BYTE_ORDER_MARK))) {
        lines->start += strlen(BYTE_ORDER_MARK);
        lines->searched = 0;
        json_scan_reset(&lines->scanner);
    }

    struct str rest = unread(lines);
    const char *end = memchr(rest.data + lines->searched, '\n', rest.len - lines->searched);
    if (!end)
        return await_more(lines);
    char *text = lines->bytes.data + lines->start;
    *line = str_head(rest, (size_t)(end - rest.data));
    lines->start += line->len + 1;
    lines->searched = 0;
    lines->delivered = true;

    if (take_as(lines->too_long, false) || line->len > lines->limit)
        return LINE_TOO_LONG;
    if (!json_scan_finish(&lines->scanner, *line, err))
        return LINE_NOISE;
    if (lines->scanner.multiline)
        flatten_json(text, line->len);
    return LINE_JSON;
}

struct buffer lines_take_storage(struct lines *lines)
{
    struct str rest = unread(lines);
    struct buffer storage = buffer_take(&lines->bytes);
    buffer_add(&lines->bytes, rest);
    lines->start = 0;
    return storage;
}

void lines_free(struct lines *lines)
{
    buffer_free(&lines->bytes);
    json_scan_free(&lines->scanner);
}

#define ID_KEY STR("\"id\"")

static bool value_is(struct str after_key, struct str id)
{
    struct str value = str_trim(str_skip(str_trim(after_key), strlen(":")));
    return str_starts_with(value, id) &&
           (value.len == id.len || !isdigit((unsigned char)value.data[id.len]));
}

/* An "id" inside the body may be anything, so only one before or after the body counts. */
bool line_answers(struct str line, struct str id)
{
    struct str head = str_trim(str_head(line, KEPT_END)), before, rest;
    struct str opening = str_skip(head, 1);
    str_split(opening, STR("{"), &opening, &rest);
    if (!str_starts_with(head, STR("{")) ||
        !(str_contains(opening, STR("\"result\"")) || str_contains(opening, STR("\"error\""))))
        return false;
    if (str_split(opening, ID_KEY, &before, &rest))
        return value_is(rest, id);

    struct str tail = str_skip(line, line.len > KEPT_END ? line.len - KEPT_END : 0);
    while (str_split(tail, STR("}"), &before, &rest) && str_contains(rest, STR("}")))
        tail = rest;
    return str_split(tail, ID_KEY, &before, &rest) && value_is(rest, id);
}
