/* One YAML document as a tree with positions. Aliases share their anchor's node, merge keys are
 * resolved, and the tree is bounded in size as if every alias were written out. */
#ifndef CONFIG_DOCUMENT_H
#define CONFIG_DOCUMENT_H

#include "config/problems.h"

enum {
    DOCUMENT_MAX_BYTES = 8 << 20,
    DOCUMENT_MAX_DEPTH = 32,
    DOCUMENT_MAX_NODES = 1000000,
    DOCUMENT_MAX_TEXT = 16 << 20,
};

enum node_kind { NODE_SCALAR, NODE_LIST, NODE_MAP };

struct node {
    enum node_kind kind;
    struct position at;
    char *text; /* of a scalar: UTF-8 with no NUL */
    bool plain; /* a scalar that is not quoted */
    size_t count;
    const struct node **items; /* in a map, `count` keys each followed by its value */

    /* Private. */
    struct node *older;
    size_t node_weight, text_weight;
};

/* Keys are scalars, and differ. */
static inline const struct node *node_key(const struct node *map, size_t index)
{
    return map->items[2 * index];
}

static inline const struct node *node_value(const struct node *map, size_t index)
{
    return map->items[2 * index + 1];
}

/* Nothing was written, or YAML's null. */
bool node_is_null(const struct node *node);

struct document {
    const struct node *root; /* NULL if the text has only comments */
    struct node *newest;
};

/* Returns false if there is no tree to go on with. Free the document either way. */
bool document_parse(struct document *document, struct str text, struct problems *problems);
void document_free(struct document *document);

#endif
