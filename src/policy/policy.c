#include "policy/policy.h"

#include "base/memory.h"

struct possession {
    void *object;
    void (*release)(void *object);
};

struct policy *policy_new(void)
{
    return policy_retain(NEW(struct policy));
}

void *policy_own(struct policy *policy, void *object, void (*release)(void *object))
{
    struct possession possession = {object, release};
    buffer_add(&policy->possessions, (struct str){(const char *)&possession, sizeof possession});
    return object;
}

void *policy_allocate(struct policy *policy, size_t count, size_t size)
{
    return policy_own(policy, allocate(count ? count : 1, size), free);
}

const char *policy_copy(struct policy *policy, struct str text)
{
    return policy_own(policy, copy_text(text), free);
}

struct policy *policy_retain(struct policy *policy)
{
    policy->references++;
    return policy;
}

void policy_release(struct policy **slot)
{
    struct policy *policy = TAKE(*slot);
    if (!policy || --policy->references > 0)
        return;
    const struct possession *possessions = (const void *)policy->possessions.data;
    for (size_t i = 0; i < policy->possessions.len / sizeof *possessions; i++)
        possessions[i].release(possessions[i].object);
    buffer_free(&policy->possessions);
    map_clear(&policy->servers_by_name, NULL);
    map_clear(&policy->scopes_by_name, NULL);
    map_clear(&policy->clients_by_name, NULL);
    free(policy);
}

const struct policy_server *policy_find_server(const struct policy *policy, struct str name)
{
    return map_get(&policy->servers_by_name, name);
}

const struct policy_client *policy_find_client(const struct policy *policy, struct str name)
{
    return map_get(&policy->clients_by_name, name);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void text_list_sort(struct text_list *list)
{
    if (list->count == 0)
        return;
    qsort(list->items, list->count, sizeof *list->items, compare_texts);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++)
        if (strcmp(list->items[i], list->items[kept - 1]) != 0)
            list->items[kept++] = list->items[i];
    list->count = kept;
}
