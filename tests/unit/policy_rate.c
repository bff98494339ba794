#include "test.h"

#include "policy/rate.h"

enum { CALLS = 3000 };

static void a_call_counts_against_all_rates_or_none(void **state)
{
    (void)state;
    const struct rate rates[] = {{.key = {{1}}, .count = 3, .period = 20},
                                 {.key = {{2}}, .count = 10, .period = 150}};
    const struct verdict verdict = {.rates = {&rates[0], &rates[1]}, .rate_count = 2};
    struct rate_meter meter = {0};
    int64_t allowed[CALLS], now = 0;
    size_t count = 0;
    for (int call = 0; call < CALLS; call++) {
        now += (int64_t)pick(8);
        int64_t wait = 0, longest = 0;
        for (size_t i = 0; i < ARRAY_LEN(rates); i++) {
            int64_t left = count < rates[i].count
                               ? 0
                               : allowed[count - rates[i].count] + rates[i].period - now;
            longest = left > longest ? left : longest;
        }
        const struct rate *spent = rate_meter_take(&meter, &verdict, now, &wait);
        assert_int_equal(spent != NULL, longest > 0);
        assert_int_equal(wait, longest);
        if (!spent)
            allowed[count++] = now;
    }
    assert_in_range(count, 100, CALLS - 100);
    rate_meter_free(&meter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_call_counts_against_all_rates_or_none)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
