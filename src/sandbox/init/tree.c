#include "tree.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILDREN "/proc/thread-self/children"

static bool adopting;

bool tree_adopt(void)
{
    adopting = access(CHILDREN, R_OK) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
    return adopting;
}

/* A child's number is its own until it is reaped, so no stranger can be hit. */
static bool kill_children(void)
{
    FILE *list = fopen(CHILDREN, "re");
    if (!list)
        return false;
    for (char word[16]; fscanf(list, "%15s", word) == 1;) {
        pid_t child = (pid_t)strtol(word, NULL, 10);
        if (child > 0)
            kill(child, SIGKILL);
    }
    return fclose(list) == 0;
}

/* Each round's dead leave their children to the next. */
void tree_end(void)
{
    while (adopting && kill_children() && wait(NULL) > 0)
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
}
