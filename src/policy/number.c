#include "policy/number.h"

#include <math.h>

bool number_parse(struct str text, struct number *out)
{
    char copy[MAX_NUMBER_LEN + 1];
    if (text.len == 0 || text.len > MAX_NUMBER_LEN)
        return false;
    *(char *)mempcpy(copy, text.data, text.len) = '\0';
    *out = (struct number){.rounded = strtod(copy, NULL)};

    bool in_fraction = false;
    const char *at = copy + (copy[0] == '-');
    for (; *at && *at != 'e' && *at != 'E'; at++) {
        if (*at == '.') {
            in_fraction = true;
        } else if (*at == '0' && out->digit_count == 0) {
            out->exponent -= in_fraction;
        } else {
            out->digits[out->digit_count++] = *at;
            out->exponent += !in_fraction;
        }
    }
    while (out->digit_count > 0 && out->digits[out->digit_count - 1] == '0')
        out->digit_count--;
    if (out->digit_count == 0)
        return true;
    if (isinf(out->rounded) || out->rounded == 0)
        return false;
    out->sign = copy[0] == '-' ? -1 : 1;
    out->exponent += *at ? strtol(at + 1, NULL, 10) : 0;
    return true;
}

int number_compare(const struct number *a, const struct number *b)
{
    if (a->sign != b->sign || a->sign == 0)
        return a->sign - b->sign;
    if (a->exponent != b->exponent)
        return a->exponent > b->exponent ? a->sign : -a->sign;
    return a->sign * str_compare((struct str){a->digits, a->digit_count},
                                 (struct str){b->digits, b->digit_count});
}
