#include "policy/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* Steps are allowed by the byte, so many short strings buy no more work than one long one. */
enum {
    BASE_STEPS = 1000,
    STEPS_PER_BYTE = 100,
    MOST_STEPS = 5000000,
    MOST_HEAP_KIB = 16 * 1024,
};

struct regex {
    pcre2_code *code;
    size_t pattern_len;
};

static void free_code(void *code)
{
    pcre2_code_free(code);
}

const struct regex *regex_compile(struct policy *policy, struct str pattern, bool dot_crosses_lines,
                                  struct error *err)
{
    uint32_t options = PCRE2_UTF | PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_NEVER_BACKSLASH_C |
                       (dot_crosses_lines ? PCRE2_DOTALL : 0);
    int fault;
    size_t offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern.data, pattern.len, options, &fault, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR why[160];
        pcre2_get_error_message(fault, why, sizeof why);
        error_set(err, "%s, at offset %zu", (const char *)why, offset);
        return NULL;
    }
    struct regex *regex = policy_allocate(policy, 1, sizeof *regex);
    *regex = (struct regex){policy_own(policy, code, free_code), pattern.len};
    return regex;
}

enum regex_result regex_match(const struct regex *regex, struct str text)
{
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    pcre2_match_context *limits = pcre2_match_context_create(NULL);
    if (!data || !limits)
        abort();
    pcre2_set_heap_limit(limits, MOST_HEAP_KIB);
    size_t steps = BASE_STEPS + regex->pattern_len + STEPS_PER_BYTE * text.len;
    pcre2_set_match_limit(limits, steps < MOST_STEPS ? (uint32_t)steps : MOST_STEPS);
    int result = pcre2_match(regex->code, (PCRE2_SPTR)text.data, text.len, 0, 0, data, limits);
    pcre2_match_context_free(limits);
    pcre2_match_data_free(data);
    if (result >= 0)
        return REGEX_YES;
    return result == PCRE2_ERROR_NOMATCH ? REGEX_NO : REGEX_GAVE_UP;
}
