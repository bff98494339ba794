/* JSON numbers, compared by their exact decimal value whatever their spelling. */
#ifndef POLICY_NUMBER_H
#define POLICY_NUMBER_H

#include "base/str.h"

enum { MAX_NUMBER_LEN = 128 };

struct number {
    int sign;      /* -1, 0 or 1 */
    long exponent; /* the value is 0.DIGITS times ten to this power */
    size_t digit_count;
    char digits[MAX_NUMBER_LEN]; /* with no zero at either end */
    double rounded;              /* what a server that reads doubles sees */
};

/* `text` is a valid JSON number. Refuses one that is too long, or beyond the range of a double. */
MUST_CHECK bool number_parse(struct str text, struct number *out);

/* Negative, zero or positive, as strcmp() is. */
int number_compare(const struct number *a, const struct number *b);

#endif
