/* The checks of a policy that need this machine's files. */
#ifndef CONFIG_MACHINE_H
#define CONFIG_MACHINE_H

#include "config/keys.h"

void machine_check(struct reader *reader);

#endif
