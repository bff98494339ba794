#include "cli/headers.h"

#include "base/json_span.h"
#include "base/memory.h"

void headers_add(struct curl_slist **headers, const char *name, struct str value)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_add(&line, str_from(name));
    /* libcurl sends an empty header only if it is written with a semicolon. */
    buffer_add(&line, value.len ? STR(": ") : STR(";"));
    header_encode(&line, value);
    *headers = curl_slist_append(*headers, buffer_text(&line));
}

void headers_free(struct curl_slist **slot)
{
    curl_slist_free_all(TAKE(*slot));
}

void headers_add_mirrored(struct curl_slist **headers, const struct mirrors *mirrors,
                          struct str arguments)
{
    for (size_t i = 0; mirrors && i < mirrors->count; i++) {
        AUTO_BUFFER struct buffer value = {0};
        if (mirror_text(&mirrors->items[i], arguments, &value))
            headers_add(headers, mirrors->items[i].header, buffer_str(&value));
    }
}

static void release(void *mirrors)
{
    if (mirrors)
        mirrors_free(mirrors);
    free(mirrors);
}

void mirrors_learn(struct map *known, struct str tools)
{
    struct span_cursor cursor = span_elements(tools);
    for (struct str tool; span_next_element(&cursor, &tool);) {
        AUTO_BUFFER struct buffer scratch = {0};
        struct str name = span_text(span_get(tool, "name"), &scratch);
        struct mirrors *mirrors = NEW(struct mirrors);
        mirrors_read(mirrors, span_get(tool, "inputSchema"));
        release(map_remove(known, name));
        release(mirrors->count > 0 ? map_put(known, name, mirrors) : mirrors);
    }
}

void mirrors_forget(struct map *known)
{
    map_clear(known, release);
}
