/* Descriptors that carry bytes to another process. */
#ifndef SANDBOX_DESCRIPTOR_H
#define SANDBOX_DESCRIPTOR_H

#include "base/error.h"
#include "base/str.h"

/* A file in memory that holds `bytes` and can never change, open at its start. */
MUST_CHECK bool sealed_file(const char *name, struct str bytes, int *fd, struct error *err);

/* Lets `fd` survive execve, and returns it. */
int pass_on(int fd);

#endif
