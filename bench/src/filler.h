/* Text for large messages. Each function gives about `bytes` bytes of the inside of a JSON string,
 * the same in every process, and valid until its next call. */
#ifndef BENCH_FILLER_H
#define BENCH_FILLER_H

#include "base/str.h"

/* Its only escapes are line ends. */
struct str prose_filler(size_t bytes);

/* Tabs, quotes, backslashes and a little UTF-8, in no order that a branch predictor can learn. */
struct str code_filler(size_t bytes);

#endif
