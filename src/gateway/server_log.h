/* The last lines that each server printed besides its messages. They stay in memory, for admins:
 * a server may print its callers' arguments. */
#ifndef GATEWAY_SERVER_LOG_H
#define GATEWAY_SERVER_LOG_H

#include "gateway/principal.h"

void server_log_add(struct gateway *gateway, const char *server, const struct principal *principal,
                    struct str line);

/* As admin_live's `logs`. */
json_t *server_log_read(const struct gateway *gateway, struct str server);

void server_logs_free(struct gateway *gateway);

#endif
