/* Wildcards. Neither matcher backtracks: time is linear in the text, whatever it holds. */
#ifndef POLICY_GLOB_H
#define POLICY_GLOB_H

#include "base/str.h"

enum { MAX_PATTERN = 1024 };

/* For names and URIs: a star matches anything. */
bool name_matches(struct str pattern, struct str name);

/* False only if no name can match both patterns. */
bool names_may_overlap(struct str a, struct str b);

/* The text before the first star. */
struct str pattern_prefix(struct str pattern);

/* For paths: one star stops at a slash and two cross it. As a whole component before a slash, two
 * stars may also stand for no folder at all. `pattern` has at most MAX_PATTERN bytes. */
bool glob_matches(struct str pattern, struct str path);

/* The same, but the match may also start after any slash. */
bool glob_matches_end(struct str pattern, struct str path);

#endif
