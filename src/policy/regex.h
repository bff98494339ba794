/* Whole-value regular expressions, by PCRE2, with bounded work. */
#ifndef POLICY_REGEX_H
#define POLICY_REGEX_H

#include "base/error.h"
#include "policy/policy.h"

enum regex_result { REGEX_NO, REGEX_YES, REGEX_GAVE_UP };

/* Owned by `policy`; NULL on an error. */
const struct regex *regex_compile(struct policy *policy, struct str pattern, bool dot_crosses_lines,
                                  struct error *err);

/* Any thread may call it. */
enum regex_result regex_match(const struct regex *regex, struct str text);

#endif
