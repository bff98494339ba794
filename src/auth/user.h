/* The names of users. */
#ifndef AUTH_USER_H
#define AUTH_USER_H

#include "base/error.h"
#include "base/str.h"

#include <sys/types.h>

enum { MAX_USER_NAME = 128 };

/* A name is UTF-8 that shows as it is, with no space at either end. */
MUST_CHECK bool user_name_check(struct str name, struct error *err);

/* The login name, or the uid as text where there is no usable one. The caller frees it. */
char *user_name_of(uid_t uid);

#endif
