/* The processes beneath an init that has no PID namespace to end them for it. */
#ifndef SANDBOX_INIT_TREE_H
#define SANDBOX_INIT_TREE_H

#include <stdbool.h>

/* From now on, orphans beneath this process become its children. Sets errno on failure. */
bool tree_adopt(void);

/* Kills and reaps every descendant. Does nothing without tree_adopt. */
void tree_end(void);

#endif
