/* Admin requests, as commands make them. */
#ifndef CLI_REQUEST_H
#define CLI_REQUEST_H

#include "cli/command.h"
#include "gateway/admin_client.h"
#include "gateway/admin_handlers.h"

struct desk {
    const struct invocation *invocation;
    struct admin_client client;
    struct buffer problems; /* of the policy file, if it did not load */
};

/* Functions here that return an exit status have said why on stderr. */

/* Loads the policy if it can, and opens the state folder. Close the desk whatever the result. */
int desk_open(struct desk *desk, const struct invocation *invocation, const json_t *request);
void desk_close(struct desk *desk);

/* Turns what admin_send returned into an exit status. */
int desk_report(const struct desk *desk, enum admin_outcome outcome, const struct error *err);

/* One request from start to end. It takes over `request`, which json_pack leaves NULL if an
 * argument is not UTF-8. */
int request_once(const struct invocation *invocation, json_t *request, json_t **result);

/* A whole listing command, with the options --user and --json. Its table has the named members of
 * each row, which end in NULL. */
int request_listing(const struct invocation *invocation, const char *action,
                    const char *const *members);

/* For an awaited consent {user, client, server}. The caller frees it. */
char *consent_command(const struct invocation *invocation, const json_t *awaited);

#endif
