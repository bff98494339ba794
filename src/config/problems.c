#include "config/problems.h"

#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/param.h>

enum { MAX_PROBLEMS = 1000, MAX_MESSAGE = 1000, MAX_GUESSED = 64 };

bool problems_full(const struct problems *problems)
{
    return problems->found.count >= MAX_PROBLEMS;
}

bool problem_list(struct problems *problems, struct position at, const char *format, va_list args)
{
    if (problems_full(problems))
        return false;
    /* The key sorts by position, and folds the repeats that aliases cause. */
    AUTO_BUFFER struct buffer key = {0};
    buffer_printf(&key, "%010u%010u %u:%u: ", at.line, at.column, at.line, at.column);
    buffer_vprintf(&key, format, args);
    map_put(&problems->found, utf8_head(buffer_str(&key), MAX_MESSAGE), problems);
    return false;
}

bool problem(struct problems *problems, struct position at, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    problem_list(problems, at, format, args);
    va_end(args);
    return false;
}

struct report {
    const char *file;
    struct buffer *out;
};

static void report_one(struct str key, void *unused, void *context)
{
    (void)unused;
    const struct report *report = context;
    struct str order, message = key;
    str_split(key, STR(" "), &order, &message);
    text_add_visible(report->out, str_from(report->file));
    buffer_add_byte(report->out, ':');
    text_add_visible(report->out, message);
    buffer_add_byte(report->out, '\n');
}

void problems_report(struct problems *problems, const char *file, struct buffer *out)
{
    struct report report = {file, out};
    map_each(&problems->found, report_one, &report);
    if (problems_full(problems))
        report_one(STR(" 1:1: there are too many problems to list them all"), NULL, &report);
    map_clear(&problems->found, NULL);
}

/* Edit distance, ignoring case. Swapping two neighbours is one edit. */
static size_t distance(struct str a, struct str b)
{
    size_t cost[MAX_GUESSED + 1][MAX_GUESSED + 1];
    for (size_t i = 0; i <= a.len; i++)
        for (size_t j = 0; j <= b.len; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool differ =
                tolower((unsigned char)a.data[i - 1]) != tolower((unsigned char)b.data[j - 1]);
            size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    return cost[a.len][b.len];
}

void guess_consider(struct guess *guess, struct str known)
{
    struct str wrong = str_from(guess->wrong);
    if (wrong.len > MAX_GUESSED || known.len > MAX_GUESSED)
        return;
    size_t edits = distance(wrong, known);
    bool shares_start = wrong.len >= 3 && known.len >= 3 &&
                        (str_starts_with(wrong, known) || str_starts_with(known, wrong));
    if ((edits > 1 + known.len / 4 && !shares_start) ||
        (guess->hint[0] && edits >= guess->distance))
        return;
    guess->distance = edits;
    snprintf(guess->hint, sizeof guess->hint, "; did you mean \"%.*s\"?", STR_ARG(known));
}

static void consider_key(struct str key, void *unused, void *guess)
{
    (void)unused;
    guess_consider(guess, key);
}

void guess_among(struct guess *guess, const struct map *known)
{
    /* Each wrong name is held against every known one, which only a small set keeps cheap. */
    if (known->count <= 256)
        map_each(known, consider_key, guess);
}
