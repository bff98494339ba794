/* What is wrong with a file: in the order of the text, each problem once. A zeroed list is empty.
 */
#ifndef CONFIG_PROBLEMS_H
#define CONFIG_PROBLEMS_H

#include "base/buffer.h"
#include "base/map.h"

/* Both count from 1. */
struct position {
    unsigned line, column;
};

struct problems {
    struct map found;
};

/* Both return false, so that a reader can refuse in one line. */
bool problem(struct problems *problems, struct position at, const char *format, ...) PRINTF_LIKE(3);
bool problem_list(struct problems *problems, struct position at, const char *format, va_list args)
    __attribute__((format(printf, 3, 0)));

/* So many that looking for more helps nobody. */
bool problems_full(const struct problems *problems);

/* Appends them as FILE:LINE:COLUMN: message, and empties the list. */
void problems_report(struct problems *problems, const char *file, struct buffer *out);

/* Finds the known word that a wrong one was probably meant to be. Set `wrong` and zero the rest. */
struct guess {
    const char *wrong;
    size_t distance;
    char hint[160]; /* "; did you mean ...?", or empty */
};

void guess_consider(struct guess *guess, struct str known);
void guess_among(struct guess *guess, const struct map *known);

#endif
