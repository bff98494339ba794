/* Durations and sizes as people write them: a whole number and a unit, in any letter case. */
#ifndef CONFIG_UNITS_H
#define CONFIG_UNITS_H

#include "base/str.h"

/* "250ms", "30s", "5m", "2h" or "7d", in microseconds. The unit is required; 100 years is the
 * most, so the result can be added to a time. */
MUST_CHECK bool units_parse_duration(struct str text, int64_t *out);

/* "512", "16K", "64M" or "1G", in bytes. Units are powers of 1024, and may end in "B" or "iB". */
MUST_CHECK bool units_parse_size(struct str text, size_t *out);

/* "10/min" or "3/15m": a count, and a duration whose number may be left out. */
MUST_CHECK bool units_parse_rate(struct str text, uint64_t *count, int64_t *period);

#endif
