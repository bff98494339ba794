/* From the text of a policy file to a compiled policy. */
#ifndef CONFIG_CONFIG_H
#define CONFIG_CONFIG_H

#include "base/buffer.h"
#include "policy/policy.h"

/* What a policy's meaning depends on besides its bytes. All three are absolute. */
struct config_origin {
    const char *policy_path;
    const char *state_path;
    const char *home;
};

/* Both append every problem to `problems`, a line each, as FILE:LINE:COLUMN: message, safe for a
 * terminal; they return NULL if there was any. */

/* Touches no file, so the launcher and the unprivileged gateway get the same policy. */
struct policy *config_compile(const struct config_origin *origin, struct str text,
                              struct buffer *problems);

/* Reads the file into `text`, compiles it, and checks it against this machine's files. */
struct policy *config_load(const struct config_origin *origin, struct buffer *text,
                           struct buffer *problems);

/* Gives a policy that is not yet shared the text of its `ca` files: in the order of its servers,
 * each with a NUL after it. */
void config_set_authorities(struct policy *policy, struct str files);

#endif
