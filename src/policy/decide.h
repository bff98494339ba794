/* The one decision function, for lists and calls alike. No I/O, no state. */
#ifndef POLICY_DECIDE_H
#define POLICY_DECIDE_H

#include "policy/access.h"

struct question {
    enum subject subject;
    struct str name;      /* the server's own name or URI, decoded; untrusted */
    bool listing;         /* asks whether any arguments could be allowed */
    struct str arguments; /* a validated JSON object, or absent */
};

enum ruling {
    RULING_HIDDEN,    /* not listed, and to the caller it does not exist */
    RULING_REFUSED,   /* listed, but not with these arguments */
    RULING_AMBIGUOUS, /* a key is a lookalike of one that a rule reads */
    RULING_ALLOWED,
};

struct rate {
    struct digest key; /* names the rule, and stays the same over reloads that leave it alone */
    uint32_t count;
    int64_t period;
    const char *text; /* as written: "10/min" */
    const char *rule;
};

enum { MAX_RATES = 16 };

struct verdict {
    enum ruling ruling;
    const char *rule; /* the deciding rule, as "files:read (line 12)"; NULL if none matched */
    char reason[256]; /* of a refusal, for the agent: names no command and echoes no value */
    const struct rate *rates[MAX_RATES]; /* of every allowing rule that matched */
    size_t rate_count;
};

/* `access` may be NULL, which hides everything. The verdict borrows from the policy. */
void policy_decide(const struct access *access, const struct question *question,
                   struct verdict *verdict);

/* For the admin: appends one line that says what change to the policy would allow a refused
 * question. `access` may be NULL. */
void policy_advise(const struct access *access, const char *client, const char *server,
                   const struct question *question, struct buffer *out);

#endif
