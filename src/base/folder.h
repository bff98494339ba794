/* Folders by path. */
#ifndef BASE_FOLDER_H
#define BASE_FOLDER_H

#include "base/error.h"

/* Creates a folder and its missing parents, for their owner alone. It may exist already. */
MUST_CHECK bool folder_create(const char *path, struct error *err);

#endif
