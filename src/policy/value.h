/* Tests one JSON value against one condition. Doubt counts against the caller: a value that is
 * mistyped or has no single reading fails an allowing condition and meets a denying one. */
#ifndef POLICY_VALUE_H
#define POLICY_VALUE_H

#include "policy/path.h"
#include "policy/rule.h"

/* A zeroed one is ready. Its buffers are used only for values that need rewriting. */
struct value_judge {
    enum test failed; /* the last test that did not hold */
    bool gave_up;     /* a regex ran out of steps */

    /* Private: the last string, since rule after rule tends to read the same one. */
    struct str string, text;
    struct path_argument path;
    struct buffer text_scratch, path_scratch;
};

bool value_meets(struct value_judge *judge, const struct condition *condition, struct str value);
void value_judge_free(struct value_judge *judge);

#endif
