#include "base/clock.h"

#include <stdio.h>
#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

int64_t clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t clock_steady(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

struct timestamp clock_format(int64_t wall)
{
    struct timestamp stamp;
    struct tm parts;
    gmtime_r(&(time_t){wall / SECOND}, &parts);
    size_t used = strftime(stamp.text, sizeof stamp.text, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(stamp.text + used, sizeof stamp.text - used, ".%03dZ",
             (int)(wall % SECOND / MILLISECOND));
    return stamp;
}
