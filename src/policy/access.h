/* What one client may do on one server: the rules that apply, and the sandbox that they imply.
 * Worked out once, so that a decision does not grow with the rest of the policy. No I/O. */
#ifndef POLICY_ACCESS_H
#define POLICY_ACCESS_H

#include "policy/policy.h"

#include <jansson.h>

/* All that shapes a sandbox. Paths are absolute and normalised; lists of them are sorted. */
struct profile {
    const char *engine;
    const char *command; /* absolute, or a bare name to find on PATH; NULL if remote */
    struct text_list args;
    struct text_list env; /* NAME=VALUE */
    struct text_list read, write, hide;
    struct policy_limits limits;
    bool lasting_home;
    const char *obstacle; /* why it may not be started at all, or NULL */
    struct digest digest; /* equal digests mean interchangeable sandboxes */
};

struct access;

/* NULL if no scope of the client names the server. Borrows from `policy`. */
struct access *access_new(const struct policy *policy, const struct policy_client *client,
                          const struct policy_server *server);
void access_free(struct access **slot);

enum subject { SUBJECT_TOOL, SUBJECT_PROMPT, SUBJECT_RESOURCE };

/* Whether any allowing rule names such things at all. */
bool access_covers(const struct access *access, enum subject subject);

const struct profile *access_profile(const struct access *access);

/* The same with no scope's grants, for reading definitions before a person has consented. */
const struct profile *access_bare_profile(const struct access *access);

/* What a person consents to, as {"grants": [LINE...], "limits": [LINE...]} in plain words. A
 * further member, "terms", is for access_within(): store the whole. The caller owns it. */
json_t *access_describe(const struct access *access);

/* Whether this access is no wider than one that was described earlier, under any policy. */
bool access_within(const struct access *access, const json_t *description);

#endif
