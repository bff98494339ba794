/* Debian 12's runsc passes on only standard input, output and error. The guest's other
 * descriptors wait for it in a socket, which is its standard input. */
#ifndef SANDBOX_INIT_HANDOVER_H
#define SANDBOX_INIT_HANDOVER_H

#include <stdbool.h>

struct handover {
    int stdio[3], plan;
};

/* Returns the socket, or -1 with errno. */
int handover_send(struct handover descriptors);
bool handover_receive(int socket, struct handover *out);

#endif
