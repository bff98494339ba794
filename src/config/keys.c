#include "config/keys.h"

#include "config/units.h"
#include "policy/path.h"

#include <ctype.h>
#include <limits.h>

bool complain(struct reader *reader, const struct node *node, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    problem_list(&reader->problems, node->at, format, args);
    va_end(args);
    return false;
}

void mention(struct reader *reader, struct mention mention)
{
    buffer_add(&reader->mentions, (struct str){(const char *)&mention, sizeof mention});
}

bool expect_map(struct reader *reader, const char *what, const struct node *node)
{
    return node->kind == NODE_MAP || node_is_null(node) ||
           complain(reader, node, "%s has to be a mapping of keys to values", what);
}

const struct node *node_find(const struct node *map, const char *name)
{
    for (size_t i = 0; map->kind == NODE_MAP && i < map->count; i++)
        if (strcasecmp(node_key(map, i)->text, name) == 0)
            return node_value(map, i);
    return NULL;
}

static void complain_of_unknown(struct reader *reader, const char *what, const struct key *keys,
                                const struct node *name)
{
    struct guess guess = {.wrong = name->text};
    AUTO_BUFFER struct buffer known = {0};
    for (const struct key *key = keys; key->name; key++) {
        guess_consider(&guess, str_from(key->name));
        if (key->type)
            buffer_printf(&known, "%s%s", known.len ? ", " : "; the keys here are ", key->name);
    }
    complain(reader, name, "unknown key \"%s\" in %s%s", name->text, what,
             guess.hint[0] ? guess.hint : buffer_text(&known));
}

static void check_keys(struct reader *reader, const char *what, const struct key *keys,
                       const struct node *map)
{
    uint64_t seen = 0; /* a bit for each row */
    for (size_t i = 0; i < map->count && !problems_full(&reader->problems); i++) {
        const struct node *name = node_key(map, i);
        const struct key *key = keys;
        while (key->name && strcasecmp(key->name, name->text) != 0)
            key++;
        uint64_t bit = (uint64_t)1 << (key - keys);
        if (!key->name)
            complain_of_unknown(reader, what, keys, name);
        else if (!key->type)
            complain(reader, name, "this version does not support \"%s\" yet", key->name);
        else if (seen & bit)
            complain(reader, name, "repeated key \"%s\"", key->name);
        seen |= bit;
    }
}

void read_keys(struct reader *reader, const char *what, const struct key *keys,
               const struct node *node, void *target)
{
    if (!expect_map(reader, what, node))
        return;
    check_keys(reader, what, keys, node);
    for (const struct key *key = keys; key->name; key++) {
        const struct node *value = key->type ? node_find(node, key->name) : NULL;
        if (value)
            key->type->read(reader, key, value, (char *)target + key->offset);
        else if (key->required)
            complain(reader, node, "%s needs \"%s\"", what, key->name);
    }
}

const char *read_text(struct reader *reader, const struct key *key, const struct node *node)
{
    if (node->kind != NODE_SCALAR)
        complain(reader, node, "\"%s\" takes text here, not a %s", key->name,
                 node->kind == NODE_MAP ? "mapping" : "list");
    else if (node_is_null(node) && node->text[0])
        complain(reader, node, "YAML reads %s as nothing; write \"%s\" in quotes", node->text,
                 node->text);
    else if (node_is_null(node))
        complain(reader, node, "\"%s\" needs a value", key->name);
    else
        return node->text;
    return NULL;
}

static int find_word(const char *const *words, const char *text)
{
    for (int i = 0; words && words[i]; i++)
        if (strcasecmp(words[i], text) == 0)
            return i;
    return -1;
}

int read_choice(struct reader *reader, const struct key *key, const struct node *node)
{
    const char *text = read_text(reader, key, node);
    int index = text ? find_word(key->choices, text) : -1;
    if (!text || index >= 0)
        return index;
    AUTO_BUFFER struct buffer choices = {0};
    for (const char *const *choice = key->choices; *choice; choice++)
        buffer_printf(&choices, "%s%s", choices.len ? " or " : "", *choice);
    if (find_word(key->planned_choices, text) >= 0)
        complain(reader, node, "this version does not support \"%s: %s\" yet", key->name, text);
    else
        complain(reader, node, "\"%s\" has to be %s, not \"%s\"", key->name, buffer_text(&choices),
                 text);
    return -1;
}

size_t item_count(const struct node *node)
{
    if (node->kind == NODE_LIST)
        return node->count;
    /* "~" could also be meant as the home folder, so it is left for read_text() to query. */
    return node_is_null(node) && strcmp(node->text, "~") != 0 ? 0 : 1;
}

const struct node *item_at(const struct node *node, size_t index)
{
    return node->kind == NODE_LIST ? node->items[index] : node;
}

struct text_list read_list(struct reader *reader, const struct key *key, const struct node *node,
                           item_reader *read_item)
{
    struct text_list list = {policy_allocate(reader->policy, item_count(node), sizeof(char *)), 0};
    for (size_t i = 0; i < item_count(node); i++) {
        const char *text = read_item(reader, key, item_at(node, i));
        if (text)
            list.items[list.count++] = text;
    }
    return list;
}

const char *read_path(struct reader *reader, const struct key *key, const struct node *node)
{
    const char *text = read_text(reader, key, node);
    if (!text)
        return NULL;
    AUTO_BUFFER struct buffer whole = {0}, scratch = {0};
    if (text[0] == '~')
        buffer_printf(&whole, "%s/%s", reader->origin->home, text + 1);
    else if (text[0] == '/')
        buffer_add(&whole, str_from(text));
    else
        buffer_printf(&whole, "%s/../%s", reader->origin->policy_path, text);

    if (!text[0] || whole.len >= PATH_MAX)
        complain(reader, node, "a path has from 1 to %d bytes", PATH_MAX - 1);
    else if (text[0] == '~' && text[1] && text[1] != '/')
        complain(reader, node,
                 "\"~\" stands only for your own home folder; write the path in full");
    else
        return policy_copy(reader->policy, path_normalise(buffer_str(&whole), &scratch));
    return NULL;
}

const char *read_name(struct reader *reader, const struct node *node, const char *what,
                      const char *punctuation, size_t longest, struct map *names, void *value)
{
    struct str name = str_from(node->text);
    bool valid = name.len > 0 && name.len <= longest;
    for (size_t i = 0; i < name.len; i++)
        valid =
            valid && (isalnum((unsigned char)name.data[i]) || strchr(punctuation, name.data[i]));
    if (!valid)
        complain(reader, node, "a %s's name has at most %zu letters, digits and any of \"%s\"",
                 what, longest, punctuation);
    map_put(names, name, value);
    return policy_copy(reader->policy, name);
}

void *read_reference(struct reader *reader, const struct key *key, const struct node *node,
                     const char *what, const struct map *names)
{
    const char *name = read_text(reader, key, node);
    void *found = name ? map_get(names, str_from(name)) : NULL;
    if (name && !found && !problems_full(&reader->problems)) {
        struct guess guess = {.wrong = name};
        guess_among(&guess, names);
        complain(reader, node, "unknown %s \"%s\"%s", what, name, guess.hint);
    }
    return found;
}

static void read_section(struct reader *reader, const struct key *key, const struct node *node,
                         void *field)
{
    read_keys(reader, key->name, key->keys, node, field);
}

static void store_choice(struct reader *reader, const struct key *key, const struct node *node,
                         void *field)
{
    int index = read_choice(reader, key, node);
    if (index >= 0 && key->type == &type_choice)
        *(const char **)field = key->choices[index];
    else if (key->type == &type_switch)
        *(bool *)field = index == 1;
}

static void read_duration(struct reader *reader, const struct key *key, const struct node *node,
                          void *field)
{
    const char *text = read_text(reader, key, node);
    if (text && (!units_parse_duration(str_from(text), field) || *(int64_t *)field == 0))
        complain(reader, node,
                 "\"%s\" takes a whole number above 0 and ms, s, m, h or d, as in 30s", key->name);
}

static void read_size(struct reader *reader, const struct key *key, const struct node *node,
                      void *field)
{
    const char *text = read_text(reader, key, node);
    size_t *size = field;
    if (text && !units_parse_size(str_from(text), size))
        complain(reader, node, "\"%s\" takes a whole number and perhaps K, M or G, as in 16K",
                 key->name);
    else if (*size < key->least || *size > key->most)
        complain(reader, node, "\"%s\" has to be from %zuK to %zuM", key->name, key->least / KIB,
                 key->most / MIB);
}

const struct type type_section = {"object", read_section};
const struct type type_choice = {"string", store_choice};
const struct type type_switch = {"string", store_choice};
const struct type type_duration = {"string", read_duration};
const struct type type_size = {NULL, read_size};
