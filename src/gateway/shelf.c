#include "gateway/shelf.h"

#include "base/memory.h"
#include "mcp/names.h"
#include "mcp/request.h"

static bool read_definition(struct definition *item, enum list list, struct str json)
{
    struct str value;
    AUTO_BUFFER struct buffer scratch = {0};
    if (!span_lookup(json, str_from(list_kinds[list].key), &value) || value.len > MAX_NAME_BYTES)
        return false;
    struct str name = span_text(value, &scratch);
    if (name.len == 0 || memchr(name.data, '\0', name.len) ||
        span_is(span_get(span_get(json, "execution"), "taskSupport"), "required"))
        return false;
    *item = (struct definition){.json = json, .name = {copy_text(name), name.len}};
    item->bad_mirrors =
        list == LIST_TOOLS && !mirrors_read(&item->mirrors, span_get(json, "inputSchema"));
    return true;
}

static void definition_free(struct definition *item)
{
    free((char *)item->name.data);
    mirrors_free(&item->mirrors);
}

static bool add_to_index(struct shelf *shelf, enum list list, const char *server,
                         struct definition *item)
{
    if (map_get(&shelf->by_name, item->name))
        return false;
    if (list < LIST_RESOURCES) {
        AUTO_BUFFER struct buffer public_name = {0};
        struct str prefix, suffix;
        name_publish(&public_name, server, item->name);
        if (name_split(buffer_str(&public_name), &prefix, &suffix) && name_is_shortened(suffix)) {
            if (map_get(&shelf->by_short_name, suffix))
                return false;
            map_put(&shelf->by_short_name, suffix, item);
        }
    }
    map_put(&shelf->by_name, item->name, item);
    return true;
}

void shelf_fill(struct shelf *shelf, enum list list, const char *server, struct buffer json)
{
    shelf_clear(shelf);
    shelf->json = json;
    size_t room = 0;
    struct span_cursor elements = span_elements(buffer_str(&json));
    for (struct str element; room < MAX_DEFINITIONS && span_next_element(&elements, &element);)
        room++;
    shelf->items = allocate(room, sizeof *shelf->items);

    elements = span_elements(buffer_str(&json));
    for (struct str element; room-- > 0 && span_next_element(&elements, &element);) {
        struct definition *item = &shelf->items[shelf->count];
        if (!read_definition(item, list, element))
            continue;
        if (add_to_index(shelf, list, server, item))
            shelf->count++;
        else
            definition_free(item);
    }
}

void shelf_clear(struct shelf *shelf)
{
    for (size_t i = 0; i < shelf->count; i++)
        definition_free(&shelf->items[i]);
    free(shelf->items);
    buffer_free(&shelf->json);
    map_clear(&shelf->by_name, NULL);
    map_clear(&shelf->by_short_name, NULL);
    *shelf = (struct shelf){0};
}
