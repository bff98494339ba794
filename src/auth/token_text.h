/* Finds this gateway's tokens in text, so that they reach neither a server nor the audit. */
#ifndef AUTH_TOKEN_TEXT_H
#define AUTH_TOKEN_TEXT_H

#include "auth/store.h"

/* Whether a token that is in force stands anywhere in `text`, or over 1000 texts that look like
 * one. This catches accidents: an agent that means to pass its token on can always encode it. */
bool token_is_in(const struct store *store, struct str text);

/* `text` itself, or a copy in `scratch` with whatever looks like a token, even a cut one, starred.
 */
struct str token_mask(struct str text, struct buffer *scratch);

#endif
