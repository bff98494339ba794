/* A second wall behind the mounts, and the only one in front of host sockets inside a grant. */
#ifndef SANDBOX_INIT_LANDLOCK_H
#define SANDBOX_INIT_LANDLOCK_H

#include <stdbool.h>

/* Leaves this process and its children able to write only beneath `writable`, which ends in NULL.
 * Does as much as this kernel's Landlock can. Returns false, with errno, if that fails. */
bool landlock_confine(char *const *writable);

#endif
