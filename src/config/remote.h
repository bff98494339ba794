/* Servers that are reached by a URL. */
#ifndef CONFIG_REMOTE_H
#define CONFIG_REMOTE_H

#include "config/keys.h"

#define NO_SANDBOX "is for a sandbox, and a server with a \"url\" has none"

extern const struct type type_url, type_headers, type_address;

/* Once a server's keys are read: it is either local or remote, and can be reached. */
void remote_check(struct reader *reader, const struct node *node, struct policy_server *server);

#endif
