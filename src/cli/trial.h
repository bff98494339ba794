/* The command as an MCP client: it borrows a token, and its requests take the same path as any
 * agent's, in a gateway of its own if none is running. */
#ifndef CLI_TRIAL_H
#define CLI_TRIAL_H

#include "cli/headers.h"
#include "cli/request.h"
#include "cli/transient.h"

#include <curl/curl.h>

/* clang-format off */
#define TRIAL_OPTIONS                                                                              \
    {"client", "NAME", "The client to act as (default: the policy's only one)"},                   \
    {"server", "NAME", "Use this server's own endpoint, where tools have no prefix"},              \
    USER_OPTION
/* clang-format on */

struct trial {
    struct desk desk;
    struct transient transient;
    int turn_fd;
    json_t *token;
    CURL *curl;
    struct buffer reply;
};

/* Returns an exit status, and has dropped privilege if that is EXIT_DONE. Close the trial whatever
 * the result. */
int trial_open(struct trial *trial, const struct invocation *invocation);
void trial_close(struct trial *trial);

struct trial_request {
    const char *server; /* whose endpoint it goes to; NULL for /mcp */
    const char *method;
    struct str fields;                    /* the members of its params */
    const struct curl_slist *extra;       /* further headers */
    void (*while_waiting)(void *context); /* about once a second, unless NULL */
    void *context;
};

/* The result is valid until the next request. A JSON-RPC error is a failure. */
MUST_CHECK bool trial_ask(struct trial *trial, const struct trial_request *request,
                          struct str *result, struct error *err);

/* Appends every page of tools, as one JSON array. */
MUST_CHECK bool trial_list_tools(struct trial *trial, const char *server, struct buffer *tools,
                                 struct error *err);

/* The rows of one list in the gateway's status, "awaited" or "failures", that are about this user
 * and client. The caller owns them. */
json_t *trial_status_rows(struct trial *trial, const char *list);

#endif
