#include "config/document.h"

#include "base/memory.h"

#include <yaml.h>

#define NO_BREAK_SPACE "\xC2\xA0"

struct parser {
    yaml_parser_t yaml;
    yaml_event_t event;
    struct str text;
    struct document *document;
    struct problems *problems;
    struct map anchors;
    size_t node_weight, text_weight; /* so far, with aliases written out */
};

bool node_is_null(const struct node *node)
{
    return node->kind == NODE_SCALAR && node->plain &&
           (!node->text[0] || !strcmp(node->text, "~") || !strcasecmp(node->text, "null"));
}

static struct position position_of(yaml_mark_t mark)
{
    return (struct position){(unsigned)mark.line + 1, (unsigned)mark.column + 1};
}

/* libyaml gives only a byte offset for a fault of encoding. */
static struct position position_after(struct str text)
{
    struct position at = {1, 1};
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] == '\n')
            at = (struct position){at.line + 1, 1};
        else
            at.column += (text.data[i] & 0xC0) != 0x80;
    return at;
}

static const char *hint_for(struct str text, const char *context)
{
    if (strstr(context, "an alias"))
        return "; put a pattern that starts with * in quotes";
    if (strstr(context, "next token"))
        return "; indent with spaces, not tabs, and quote text that starts with `, @ or %";
    return str_contains(text, STR(NO_BREAK_SPACE)) ? "; the file has no-break spaces (U+00A0)" : "";
}

static bool next_event(struct parser *parser)
{
    const yaml_parser_t *yaml = &parser->yaml;
    yaml_event_delete(&parser->event);
    if (yaml_parser_parse(&parser->yaml, &parser->event))
        return true;
    if (yaml->error == YAML_READER_ERROR)
        return problem(parser->problems,
                       position_after(str_head(parser->text, yaml->problem_offset)),
                       "%s; save the file as UTF-8", yaml->problem);
    const char *context = yaml->context ? yaml->context : "";
    return problem(parser->problems, position_of(yaml->problem_mark), "invalid YAML: %s%s%s%s",
                   yaml->problem ? yaml->problem : "out of memory", *context ? " " : "", context,
                   hint_for(parser->text, context));
}

static bool refuse(struct parser *parser, const char *why)
{
    return problem(parser->problems, position_of(parser->event.start_mark), "%s", why);
}

static bool weigh(struct parser *parser, size_t nodes, size_t text)
{
    parser->node_weight += nodes;
    parser->text_weight += text;
    if (parser->node_weight <= DOCUMENT_MAX_NODES && parser->text_weight <= DOCUMENT_MAX_TEXT)
        return true;
    return problem(parser->problems, position_of(parser->event.start_mark),
                   "too large: with aliases written out, the limit is %d values and %d MiB of text",
                   DOCUMENT_MAX_NODES, DOCUMENT_MAX_TEXT >> 20);
}

static void push(struct buffer *items, const struct node *node)
{
    buffer_add(items, (struct str){(const char *)&node, sizeof(void *)});
}

static bool is_merge_key(const struct node *key)
{
    return key->kind == NODE_SCALAR && key->plain && strcmp(key->text, "<<") == 0;
}

/* Adds the keys of `source` that are not there yet. */
static void merge(struct parser *parser, const struct node *source, struct map *seen,
                  struct buffer *pairs)
{
    if (source->kind != NODE_MAP) {
        problem(parser->problems, source->at, "\"<<\" takes a mapping, or a list of mappings");
        return;
    }
    for (size_t i = 0; i < source->count; i++)
        if (!map_put(seen, str_from(node_key(source, i)->text), (void *)node_key(source, i))) {
            push(pairs, node_key(source, i));
            push(pairs, node_value(source, i));
        }
}

/* Drops the keys that are at fault, and resolves "<<". */
static void settle_keys(struct parser *parser, struct node *map)
{
    struct buffer pairs = {0};
    struct map seen = {0};
    const struct node *merged = NULL;
    for (size_t i = 0; i < map->count; i++) {
        const struct node *key = node_key(map, i), *earlier = NULL;
        if (key->kind != NODE_SCALAR) {
            problem(parser->problems, key->at, "a key has to be text");
        } else if ((earlier = map_put(&seen, str_from(key->text), (void *)key))) {
            problem(parser->problems, key->at, "repeated key \"%s\"; it is also on line %u",
                    key->text, earlier->at.line);
        } else if (is_merge_key(key)) {
            merged = node_value(map, i);
        } else {
            push(&pairs, key);
            push(&pairs, node_value(map, i));
        }
    }
    if (merged && merged->kind != NODE_LIST)
        merge(parser, merged, &seen, &pairs);
    for (size_t i = 0; merged && merged->kind == NODE_LIST && i < merged->count; i++)
        merge(parser, merged->items[i], &seen, &pairs);
    map_clear(&seen, NULL);
    free(map->items);
    map->items = (void *)pairs.data;
    map->count = pairs.len / sizeof(void *) / 2;
}

static const struct node *parse_node(struct parser *parser, unsigned depth);

static bool parse_children(struct parser *parser, struct node *node, unsigned depth)
{
    if (depth >= DOCUMENT_MAX_DEPTH)
        return problem(parser->problems, node->at, "nested more than %d deep", DOCUMENT_MAX_DEPTH);
    AUTO_BUFFER struct buffer items = {0};
    for (;;) {
        if (!next_event(parser))
            return false;
        if (parser->event.type == YAML_SEQUENCE_END_EVENT ||
            parser->event.type == YAML_MAPPING_END_EVENT)
            break;
        const struct node *child = parse_node(parser, depth + 1);
        if (!child)
            return false;
        push(&items, child);
    }
    node->count = items.len / sizeof(void *) / (node->kind == NODE_MAP ? 2 : 1);
    node->items = (void *)buffer_take(&items).data;
    if (node->kind == NODE_MAP)
        settle_keys(parser, node);
    return true;
}

static bool parse_scalar(struct parser *parser, struct node *node)
{
    struct str text = {(const char *)parser->event.data.scalar.value,
                       parser->event.data.scalar.length};
    node->text = copy_text(text);
    node->plain = parser->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (strlen(node->text) != text.len)
        refuse(parser, "text cannot hold a NUL character");
    /* Pasted from a web page, one would silently become part of a name or path. */
    if (node->plain && str_contains(text, STR(NO_BREAK_SPACE)))
        refuse(parser, "this has a no-break space (U+00A0); use a plain one, or quote the text");
    return weigh(parser, 0, text.len);
}

/* An anchor is known only once its node is complete, so there can be no cycle. */
static const struct node *parse_alias(struct parser *parser)
{
    const char *name = (const char *)parser->event.data.alias.anchor;
    const struct node *node = map_get(&parser->anchors, str_from(name));
    if (!node)
        problem(parser->problems, position_of(parser->event.start_mark),
                "no anchor \"&%s\" is complete here; put a pattern that starts with * in quotes",
                name);
    return node && weigh(parser, node->node_weight, node->text_weight) ? node : NULL;
}

static const struct node *parse_node(struct parser *parser, unsigned depth)
{
    const yaml_event_t *event = &parser->event;
    if (event->type == YAML_ALIAS_EVENT)
        return parse_alias(parser);
    struct node *node = NEW(struct node);
    node->older = take_as(parser->document->newest, node);
    node->at = position_of(event->start_mark);
    node->kind = event->type == YAML_SCALAR_EVENT           ? NODE_SCALAR
                 : event->type == YAML_SEQUENCE_START_EVENT ? NODE_LIST
                                                            : NODE_MAP;
    /* The three kinds of event begin with the same two members. */
    _Static_assert(offsetof(yaml_event_t, data.scalar.tag) ==
                       offsetof(yaml_event_t, data.mapping_start.tag),
                   "libyaml's events have changed");
    if (event->data.scalar.tag)
        refuse(parser, "YAML tags are not supported; put text that starts with ! in quotes");
    const char *name = (const char *)event->data.scalar.anchor;
    AUTO_FREE char *anchor = name ? copy_text(str_from(name)) : NULL;

    size_t nodes_before = parser->node_weight, text_before = parser->text_weight;
    if (!weigh(parser, 1, 0) || !(node->kind == NODE_SCALAR ? parse_scalar(parser, node)
                                                            : parse_children(parser, node, depth)))
        return NULL;
    node->node_weight = parser->node_weight - nodes_before;
    node->text_weight = parser->text_weight - text_before;
    if (anchor)
        map_put(&parser->anchors, str_from(anchor), node);
    return node;
}

static bool parse_stream(struct parser *parser)
{
    while (next_event(parser)) {
        if (parser->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (parser->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        struct position start = position_of(parser->event.start_mark);
        const struct node *root = next_event(parser) ? parse_node(parser, 0) : NULL;
        if (!root)
            return false;
        if (node_is_null(root))
            continue;
        if (parser->document->root)
            return problem(parser->problems, start, "a second YAML document; a policy is just one");
        parser->document->root = root;
    }
    return false;
}

bool document_parse(struct document *document, struct str text, struct problems *problems)
{
    if (text.len > DOCUMENT_MAX_BYTES)
        return problem(problems, (struct position){1, 1}, "larger than the limit of %d MiB",
                       DOCUMENT_MAX_BYTES >> 20);
    struct parser parser = {.text = text, .document = document, .problems = problems};
    if (!yaml_parser_initialize(&parser.yaml))
        abort();
    yaml_parser_set_input_string(&parser.yaml, (const unsigned char *)(text.data ? text.data : ""),
                                 text.len);
    bool parsed = parse_stream(&parser);
    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.yaml);
    map_clear(&parser.anchors, NULL);
    return parsed;
}

void document_free(struct document *document)
{
    while (document->newest) {
        struct node *node = take_as(document->newest, document->newest->older);
        free(node->text);
        free(node->items);
        free(node);
    }
    document->root = NULL;
}
