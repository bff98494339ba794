/* The gateway's listening sockets. */
#ifndef GATEWAY_LISTEN_H
#define GATEWAY_LISTEN_H

#include "base/error.h"
#include "policy/policy.h"

/* Binds the policy's address, and writes the endpoint's URL. */
MUST_CHECK bool listen_on_network(const struct policy_listen *listen, int *fd, char *url,
                                  size_t url_size, struct error *err);

/* Binds MCP_SOCKET. The caller holds the state folder's lock. */
MUST_CHECK bool listen_in_folder(int state_fd, int *fd, struct error *err);

#endif
