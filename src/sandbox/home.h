/* Wipes a server's lasting HOMEs, as the launcher's user. Set them aside, end the server's
 * instances, and then delete them: no instance that starts meanwhile gets an old one. */
#ifndef SANDBOX_HOME_H
#define SANDBOX_HOME_H

#include "base/error.h"

/* `*count` includes those that an interrupted wipe has left. */
MUST_CHECK bool homes_set_aside(int state_fd, const char *server, size_t *count, struct error *err);
MUST_CHECK bool homes_delete(int state_fd, const char *server, struct error *err);

#endif
