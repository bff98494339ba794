#include "policy/index.h"

#include "base/memory.h"

#include <assert.h>

struct entry {
    struct entry *next;
    const struct rule *rule;
    size_t len;
    char rest[]; /* of the pattern, from its first star */
};

void index_add(struct rule_index *index, struct str pattern, const struct rule *rule)
{
    assert(pattern.len <= MAX_PATTERN);
    struct str prefix = pattern_prefix(pattern), rest = str_skip(pattern, prefix.len);
    struct entry *entry = allocate(1, sizeof *entry + rest.len);
    entry->rule = rule;
    entry->len = rest.len;
    memcpy(entry->rest, rest.data, rest.len);
    entry->next = map_put(&index->by_prefix, prefix, entry);
    index->prefix_lengths[prefix.len / 64] |= (uint64_t)1 << prefix.len % 64;
}

void index_search(const struct rule_index *index, struct str name,
                  void (*visit)(const struct rule *rule, void *context), void *context)
{
    for (size_t len = 0; len <= name.len && len <= MAX_PATTERN; len++) {
        if (!(index->prefix_lengths[len / 64] >> len % 64 & 1))
            continue;
        const struct entry *entry = map_get(&index->by_prefix, str_head(name, len));
        for (; entry; entry = entry->next)
            if (name_matches((struct str){entry->rest, entry->len}, str_skip(name, len)))
                visit(entry->rule, context);
    }
}

static void free_entries(void *first)
{
    for (struct entry *entry = first, *next; entry; entry = next) {
        next = entry->next;
        free(entry);
    }
}

void index_free(struct rule_index *index)
{
    map_clear(&index->by_prefix, free_entries);
}
