#include "policy/glob.h"

#include <assert.h>

struct str pattern_prefix(struct str pattern)
{
    const char *star = pattern.len ? memchr(pattern.data, '*', pattern.len) : NULL;
    return star ? str_head(pattern, (size_t)(star - pattern.data)) : pattern;
}

static struct str pattern_suffix(struct str pattern)
{
    const char *star = pattern.len ? memrchr(pattern.data, '*', pattern.len) : NULL;
    return star ? str_skip(pattern, (size_t)(star - pattern.data) + 1) : pattern;
}

bool name_matches(struct str pattern, struct str name)
{
    struct str part, skipped;
    if (!str_split(pattern, STR("*"), &part, &pattern))
        return str_equal(pattern, name);
    if (!str_starts_with(name, part))
        return false;
    name = str_skip(name, part.len);
    while (str_split(pattern, STR("*"), &part, &pattern))
        if (part.len > 0 && !str_split(name, part, &skipped, &name))
            return false;
    return str_ends_with(name, pattern);
}

bool names_may_overlap(struct str a, struct str b)
{
    struct str start_a = pattern_prefix(a), start_b = pattern_prefix(b);
    if (start_a.len == a.len)
        return name_matches(b, a);
    if (start_b.len == b.len)
        return name_matches(a, b);
    struct str end_a = pattern_suffix(a), end_b = pattern_suffix(b);
    return (str_starts_with(start_a, start_b) || str_starts_with(start_b, start_a)) &&
           (str_ends_with(end_a, end_b) || str_ends_with(end_b, end_a));
}

/* The places in the pattern that the text read so far can have reached. */
struct places {
    uint16_t at[MAX_PATTERN + 1];
    bool held[MAX_PATTERN + 1];
    size_t count;
};

static size_t stars_at(struct str pattern, size_t place)
{
    size_t stars = 0;
    while (place + stars < pattern.len && pattern.data[place + stars] == '*')
        stars++;
    return stars;
}

static void hold(struct places *places, size_t place)
{
    if (!places->held[place])
        places->at[places->count++] = (uint16_t)place;
    places->held[place] = true;
}

/* Adds `place`, and those that follow from it when stars match nothing. */
static void arrive(struct places *places, struct str pattern, size_t place)
{
    for (;;) {
        size_t stars = stars_at(pattern, place), after = place + stars;
        hold(places, place);
        hold(places, after);
        bool whole_component = stars > 1 && (place == 0 || pattern.data[place - 1] == '/') &&
                               after < pattern.len && pattern.data[after] == '/';
        if (!whole_component)
            return;
        place = after + 1;
    }
}

/* Empties `from`. */
static void advance(struct places *from, struct places *to, struct str pattern, char byte)
{
    for (; from->count > 0; from->count--) {
        size_t place = from->at[from->count - 1], stars = stars_at(pattern, place);
        from->held[place] = false;
        if (stars > 1 || (stars == 1 && byte != '/')) {
            hold(to, place);
            hold(to, place + stars);
        } else if (stars == 0 && place < pattern.len && pattern.data[place] == byte) {
            arrive(to, pattern, place + 1);
        }
    }
}

static bool run(struct str pattern, struct str path, bool from_any_slash)
{
    assert(pattern.len <= MAX_PATTERN);
    struct str suffix = pattern_suffix(pattern);
    if (!str_ends_with(path, str_skip(suffix, str_starts_with(suffix, STR("/")))))
        return false;

    struct places sets[2];
    for (size_t i = 0; i < 2; i++) {
        sets[i].count = 0;
        memset(sets[i].held, 0, pattern.len + 1);
    }
    arrive(&sets[0], pattern, 0);
    for (size_t i = 0; i < path.len; i++) {
        struct places *next = &sets[(i + 1) % 2];
        advance(&sets[i % 2], next, pattern, path.data[i]);
        if (from_any_slash && path.data[i] == '/')
            arrive(next, pattern, 0);
        if (!from_any_slash && next->count == 0)
            return false;
    }
    return sets[path.len % 2].held[pattern.len];
}

bool glob_matches(struct str pattern, struct str path)
{
    return str_starts_with(path, pattern_prefix(pattern)) && run(pattern, path, false);
}

bool glob_matches_end(struct str pattern, struct str path)
{
    return run(pattern, path, true);
}
