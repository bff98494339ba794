/* Deletes trees that a sandbox has written, and may still be writing. No symlink is followed and no
 * mount is entered, and any depth takes the same few descriptors. */
#ifndef SANDBOX_WIPE_H
#define SANDBOX_WIPE_H

#include "base/error.h"

/* Renames `name` to `prefix` and a random tag, in the same folder. It sets errno if it fails. */
MUST_CHECK bool wipe_set_aside(int folder_fd, const char *name, const char *prefix);

/* Whether anything in the folder has been set aside under `prefix`. */
bool wipe_is_pending(int folder_fd, const char *prefix);

/* Deletes all of that. If it is interrupted, what is left still has such a name. */
MUST_CHECK bool wipe_pending(int folder_fd, const char *prefix, struct error *err);

#endif
