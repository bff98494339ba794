/* The inside of an access, for this folder alone. */
#ifndef POLICY_ACCESS_PRIVATE_H
#define POLICY_ACCESS_PRIVATE_H

#include "policy/index.h"

struct access {
    struct rule_list rules; /* allowing and denying */
    struct rule_index allow[SUBJECT_COUNT], deny[SUBJECT_COUNT];
    struct profile profile, bare_profile;
    struct digest program; /* of what is run, or of where and how it is reached */
    const struct policy_server *server;
};

/* Of the "terms" in a description. Consent that was given in another version is asked again. */
enum { TERMS_VERSION = 1 };

#endif
