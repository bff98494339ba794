/* Time, in microseconds. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <stdint.h>

#define MILLISECOND ((int64_t)1000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* Since 1970, for records and expiry dates. It can jump. */
int64_t clock_wall(void);

/* Since an arbitrary start, for durations. It never jumps. */
int64_t clock_steady(void);

struct timestamp {
    char text[32];
};

/* As 2027-01-02T15:04:05.678Z. */
struct timestamp clock_format(int64_t wall);

#endif
