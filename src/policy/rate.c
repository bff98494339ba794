#include "policy/rate.h"

#include "base/memory.h"

/* The times at which counted calls stop counting, earliest first, from index `first` on. */
struct window {
    struct buffer expiries;
    size_t first;
};

static int64_t earliest(const struct window *window)
{
    return ((const int64_t *)(const void *)window->expiries.data)[window->first];
}

/* Forgets the calls that no longer count, and returns how many still do. */
static size_t slide(struct window *window, int64_t now)
{
    size_t end = window->expiries.len / sizeof(int64_t);
    while (window->first < end && earliest(window) <= now)
        window->first++;
    size_t live = end - window->first;
    if (window->first > live)
        buffer_drop(&window->expiries, take_as(window->first, 0) * sizeof(int64_t));
    return live;
}

static struct window *window_of(struct rate_meter *meter, const struct rate *rate)
{
    struct window *window = map_get(&meter->windows, digest_str(&rate->key));
    if (!window) {
        window = NEW(struct window);
        map_put(&meter->windows, digest_str(&rate->key), window);
    }
    return window;
}

const struct rate *rate_meter_take(struct rate_meter *meter, const struct verdict *verdict,
                                   int64_t now, int64_t *wait)
{
    struct window *windows[MAX_RATES];
    const struct rate *spent = NULL;
    for (size_t i = 0; i < verdict->rate_count; i++) {
        windows[i] = window_of(meter, verdict->rates[i]);
        if (slide(windows[i], now) >= verdict->rates[i]->count &&
            (!spent || earliest(windows[i]) - now > *wait)) {
            spent = verdict->rates[i];
            *wait = earliest(windows[i]) - now;
        }
    }
    for (size_t i = 0; i < verdict->rate_count && !spent; i++) {
        int64_t expiry = now + verdict->rates[i]->period;
        buffer_add(&windows[i]->expiries, (struct str){(const char *)&expiry, sizeof expiry});
    }
    return spent;
}

static void free_window(void *window)
{
    buffer_free(&((struct window *)window)->expiries);
    free(window);
}

void rate_meter_free(struct rate_meter *meter)
{
    map_clear(&meter->windows, free_window);
}
