/* How a process comes to work in the state folder without privilege. */
#ifndef LAUNCHER_PRIVILEGE_H
#define LAUNCHER_PRIVILEGE_H

#include "base/error.h"

/* Opens the state folder, creating it with its parents if `create` is set. It is private to the
 * gateway's user: the caller, or under root the user that privilege_drop becomes. */
MUST_CHECK bool state_folder_open(const char *path, bool create, int *fd, struct error *err);

/* Under root, refuses a path that the gateway's user could have made to lead elsewhere, or whose
 * file it could have written. */
MUST_CHECK bool privilege_trust_path(const char *path, struct error *err);

/* Under root, becomes the gateway's user for good. Either way, new files are private from here on
 * and the process cannot be traced or dumped. */
MUST_CHECK bool privilege_drop(struct error *err);

/* Puts every thread of the gateway under its system call allowlist, which has no execve. */
MUST_CHECK bool privilege_confine(struct error *err);

#endif
