/* Pointers by key. A balanced tree, so keys chosen by a stranger cannot slow it down.
 * A zeroed map is empty and ready. Keys are copied; values are borrowed. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include "base/str.h"

struct map {
    void *root;
    size_t count;
};

void *map_get(const struct map *map, struct str key);

/* Both return the value that the key had, or NULL. */
void *map_put(struct map *map, struct str key, void *value);
void *map_remove(struct map *map, struct str key);

/* Visits in key order. `visit` must not change the map. */
void map_each(const struct map *map, void (*visit)(struct str key, void *value, void *context),
              void *context);

/* Empties the map, passing each value to `release` unless that is NULL. */
void map_clear(struct map *map, void (*release)(void *value));

#endif
