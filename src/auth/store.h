/* state.db. Everything that a request needs is read from memory. One thread calls these functions,
 * and it holds the state folder's lock. */
#ifndef AUTH_STORE_H
#define AUTH_STORE_H

#include "base/crypto.h"
#include "base/error.h"

#include <jansson.h>

struct store;

/* `state_fd` is borrowed until store_close. */
MUST_CHECK bool store_open(int state_fd, struct store **out, struct error *err);
void store_close(struct store **slot);

/* Frees a little of the disk space that is kept for revocations, for the record of one. */
void store_spare_room(struct store *store);

/* Made once per installation. It signs state that is handed to clients. */
const struct digest *store_signing_key(const struct store *store);

#define TOKEN_PREFIX "pst_"

enum { TOKEN_ID_SIZE = 16 }; /* with its NUL */

struct token {
    char id[TOKEN_ID_SIZE]; /* public: names the token in listings and in the audit */
    const char *user, *client;
    int64_t created, expires; /* wall clock; `expires` is 0 for never */
    bool temporary;           /* lives in memory only, and is not listed */
};

/* What an agent presents: a prefix that secret scanners can look for, and 256 random bits. */
struct token_secret {
    char text[sizeof TOKEN_PREFIX + 64];
};

/* Draws a secret, and an id for `token`. Neither counts until store_add_token. */
struct token_secret token_mint(struct token *token);

/* Changes to tokens and consents have reached the disk when these return true, and have not
 * happened otherwise. Revoking works on a full disk, and is no error if there is nothing to revoke.
 */
MUST_CHECK bool store_add_token(struct store *store, const struct token *token,
                                const struct token_secret *secret, struct error *err);
MUST_CHECK bool store_revoke_token(struct store *store, const char *id, struct error *err);

/* Visits in the order of ids, and leaves out temporary tokens. */
void store_each_token(const struct store *store,
                      void (*visit)(const struct token *token, void *context), void *context);

/* Both return NULL if the token is unknown or revoked; the caller checks expiry. The result is
 * valid until the store next changes. */
const struct token *store_find_token(const struct store *store, struct str presented);
const struct token *store_find_token_by_id(const struct store *store, const char *id);

/* The access that the person was shown, as access_describe gave it, or NULL. */
const json_t *store_find_consent(const struct store *store, const char *user, const char *client,
                                 const char *server);

struct consent {
    const char *user, *client, *server;
    const char *granted_by;
    int64_t granted; /* wall clock */
    json_t *access;
};

/* Replaces any consent of the same user, client and server. */
MUST_CHECK bool store_grant_consent(struct store *store, const struct consent *consent,
                                    struct error *err);
MUST_CHECK bool store_revoke_consent(struct store *store, const char *user, const char *client,
                                     const char *server, struct error *err);
void store_each_consent(const struct store *store,
                        void (*visit)(const struct consent *consent, void *context), void *context);

/* Notes are what the gateway likes to remember over a restart, and can do without: a write does
 * not wait for the disk, and a failure is only logged. `expires` is by the wall clock. */
void store_put_note(struct store *store, struct str key, struct str value, int64_t expires);
MUST_CHECK bool store_get_note(struct store *store, struct str key, struct buffer *out);
void store_drop_note(struct store *store, struct str key);

#endif
