/* Where the policy and the state folder are, and how to tell a person what to run on them. */
#ifndef CLI_PLACES_H
#define CLI_PLACES_H

#include "base/error.h"
#include "config/config.h"

/* Absolute paths. */
struct places {
    char *policy, *state, *home;
};

/* `policy` and `state` are what the options gave, or NULL. */
MUST_CHECK bool places_find(struct places *places, const char *policy, const char *state,
                            struct error *err);
void places_free(struct places *places);

/* A command line for a shell: "postern", the words, and --policy and --state where a fresh shell
 * would not find the same places. The caller frees it. */
#define COMMAND_FOR(origin, ...) command_for(origin, (const char *const[]){__VA_ARGS__, NULL})
char *command_for(const struct config_origin *origin, const char *const *words);

/* The one that gives a consent. */
char *command_for_consent(const struct config_origin *origin, const char *user, const char *client,
                          const char *server);

#endif
