/* The gateway, as the command line sees it. */
#ifndef GATEWAY_GATEWAY_H
#define GATEWAY_GATEWAY_H

#include "config/config.h"

/* In the state folder. It speaks the same HTTP as the network endpoint, tokens included. */
#define MCP_SOCKET "mcp.sock"

struct gateway_options {
    struct config_origin origin;

    /* The command line that gives a consent, for the log. The caller frees it. */
    char *(*consent_command)(const struct config_origin *origin, const char *user,
                             const char *client, const char *server);

    bool transient; /* serves only the state folder's sockets, and logs only problems */
    int ready_fd;   /* gets one byte and is closed once requests are served; or -1 */
};

/* Serves until SIGTERM or SIGINT, and returns the exit status. Call it in a process that has no
 * thread and is still privileged. */
int gateway_run(const struct gateway_options *options);

#endif
