#include "config/units.h"

#include "base/clock.h"

struct unit {
    const char *names[4];
    uint64_t size;
};

static const struct unit time_units[] = {
    {{"ms"}, MILLISECOND},
    {{"s", "sec", "second"}, SECOND},
    {{"m", "min", "minute"}, MINUTE},
    {{"h", "hr", "hour"}, HOUR},
    {{"d", "day"}, DAY},
    {{NULL}, 0},
};

static const struct unit size_units[] = {
    {{"", "b"}, 1},
    {{"k", "kb", "kib"}, KIB},
    {{"m", "mb", "mib"}, MIB},
    {{"g", "gb", "gib"}, 1024 * MIB},
    {{NULL}, 0},
};

static const uint64_t longest = 36500 * DAY;

/* 0 if there is no such unit. */
static uint64_t unit_size(const struct unit *units, struct str name)
{
    for (; units->size; units++)
        for (const char *const *known = units->names; *known; known++)
            if (str_is_anycase(name, *known))
                return units->size;
    return 0;
}

static bool parse_amount(struct str text, const struct unit *units, uint64_t most, uint64_t *out)
{
    size_t digits = 0;
    while (digits < text.len && text.data[digits] >= '0' && text.data[digits] <= '9')
        digits++;
    uint64_t number, size = unit_size(units, str_trim(str_skip(text, digits)));
    if (!size || !str_to_unsigned(str_head(text, digits), &number) || number > most / size)
        return false;
    *out = number * size;
    return true;
}

bool units_parse_duration(struct str text, int64_t *out)
{
    uint64_t amount;
    if (!parse_amount(text, time_units, longest, &amount))
        return false;
    *out = (int64_t)amount;
    return true;
}

bool units_parse_size(struct str text, size_t *out)
{
    uint64_t amount;
    if (!parse_amount(text, size_units, SIZE_MAX, &amount))
        return false;
    *out = (size_t)amount;
    return true;
}

bool units_parse_rate(struct str text, uint64_t *count, int64_t *period)
{
    struct str calls, per;
    if (!str_split(text, STR("/"), &calls, &per) || !str_to_unsigned(str_trim(calls), count))
        return false;
    *period = (int64_t)unit_size(time_units, str_trim(per));
    return *period > 0 || (units_parse_duration(str_trim(per), period) && *period > 0);
}
