#include "base/map.h"

#include "base/memory.h"

#include <search.h>

struct pair {
    struct str key;
    void *value;
    char key_bytes[];
};

struct visitor {
    void (*visit)(struct str key, void *value, void *context);
    void *context;
};

static int compare_pairs(const void *a, const void *b)
{
    return str_compare(((const struct pair *)a)->key, ((const struct pair *)b)->key);
}

static struct pair *find(const struct map *map, struct str key)
{
    struct pair **node = tfind(&(struct pair){.key = key}, &map->root, compare_pairs);
    return node ? *node : NULL;
}

void *map_get(const struct map *map, struct str key)
{
    struct pair *pair = find(map, key);
    return pair ? pair->value : NULL;
}

void *map_put(struct map *map, struct str key, void *value)
{
    struct pair *pair = find(map, key);
    if (!pair) {
        pair = allocate(1, sizeof *pair + key.len);
        if (key.len > 0)
            memcpy(pair->key_bytes, key.data, key.len);
        pair->key = (struct str){pair->key_bytes, key.len};
        if (!tsearch(pair, &map->root, compare_pairs))
            abort();
        map->count++;
    }
    return take_as(pair->value, value);
}

void *map_remove(struct map *map, struct str key)
{
    AUTO_FREE struct pair *pair = find(map, key);
    if (!pair)
        return NULL;
    tdelete(pair, &map->root, compare_pairs);
    map->count--;
    return pair->value;
}

static void visit_node(const void *node, VISIT order, void *closure)
{
    const struct pair *pair = *(struct pair *const *)node;
    const struct visitor *visitor = closure;
    if (order == postorder || order == leaf) /* <search.h>'s "postorder" is in-order */
        visitor->visit(pair->key, pair->value, visitor->context);
}

void map_each(const struct map *map, void (*visit)(struct str key, void *value, void *context),
              void *context)
{
    twalk_r(map->root, visit_node, &(struct visitor){visit, context});
}

static void release_value(struct str key, void *value, void *release)
{
    (void)key;
    (*(void (**)(void *))release)(value);
}

void map_clear(struct map *map, void (*release)(void *value))
{
    if (release)
        map_each(map, release_value, &release);
    tdestroy(map->root, free);
    *map = (struct map){0};
}
