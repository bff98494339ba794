/* What every unit test includes: cmocka, and a seeded generator for property tests. */
#ifndef TESTS_TEST_H
#define TESTS_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* A number below `bound`. Every run draws the same sequence, so a failure repeats. */
static inline size_t pick(size_t bound)
{
    static unsigned short seed[3] = {8, 6, 40};
    return (size_t)nrand48(seed) % bound;
}

#define PICK(array) ((array)[pick(sizeof(array) / sizeof *(array))])

#endif
