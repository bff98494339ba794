/* What a sandbox's init tells the gateway of the server's doings: one message for each, on a
 * SOCK_SEQPACKET socket. */
#ifndef SANDBOX_INIT_DEED_H
#define SANDBOX_INIT_DEED_H

#include <limits.h>
#include <stdint.h>

enum deed_type {
    DEED_EXEC,
    DEED_READ,
    DEED_WRITE,
    DEED_CONNECT, /* its subject is a socket address */
    DEED_UNSEEN,  /* its subject says why */
    DEED_TYPES,
};

/* The message ends where the subject does. */
struct deed_message {
    uint16_t type;
    uint16_t error; /* that the walls give, or 0 */
    char subject[2 * PATH_MAX];
};

#endif
