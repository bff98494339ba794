#include "test.h"

#include "base/map.h"
#include "base/memory.h"

enum { KEYS = 40 };

/* Keys of NULs, each a prefix of the next; the first is empty. */
static struct str key_at(size_t index)
{
    static const char zeros[KEYS];
    return (struct str){zeros, index};
}

struct walk {
    void **model;
    size_t next, visits;
};

static void check_entry(struct str key, void *value, void *context)
{
    struct walk *walk = context;
    assert_true(key.len >= walk->next);
    assert_ptr_equal(value, walk->model[key.len]);
    walk->next = key.len + 1;
    walk->visits++;
}

static void it_behaves_like_an_array(void **state)
{
    (void)state;
    struct map map = {0};
    void *model[KEYS] = {0};
    size_t count = 0;
    for (int i = 0; i < 5000; i++) {
        size_t index = pick(KEYS);
        assert_ptr_equal(map_get(&map, key_at(index)), model[index]);
        void *value = pick(2) ? NEW(int) : NULL;
        void *old = value ? map_put(&map, key_at(index), value) : map_remove(&map, key_at(index));
        assert_ptr_equal(old, model[index]);
        count = count + (value != NULL) - (old != NULL);
        model[index] = value;
        free(old);

        struct walk walk = {model, 0, 0};
        map_each(&map, check_entry, &walk);
        assert_int_equal(walk.visits, count);
        assert_int_equal(map.count, count);
    }
    map_clear(&map, free);
    assert_int_equal(map.count, 0);
    assert_null(map_get(&map, key_at(0)));
}

static void keys_are_copied(void **state)
{
    (void)state;
    struct map map = {0};
    char key[] = "one";
    map_put(&map, str_from(key), &map);
    key[0] = 'x';
    assert_ptr_equal(map_get(&map, STR("one")), &map);
    assert_null(map_get(&map, str_from(key)));
    map_clear(&map, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_behaves_like_an_array),
        cmocka_unit_test(keys_are_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
