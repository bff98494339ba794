/* `canary FOLDER PORT` tries what a sandbox should refuse, on things that were laid out for it. It
 * prints a character for each wall, in order. */
#ifndef SANDBOX_CANARY_CANARY_H
#define SANDBOX_CANARY_CANARY_H

enum wall {
    WALL_OUTSIDE,
    WALL_READ_ONLY,
    WALL_HIDDEN,
    WALL_LOOPBACK,
    WALL_HOST_SOCKET,
    WALL_SYSTEM_CALL,
    WALL_SETUID,
    WALL_USER_NAMESPACE,
    WALL_COUNT,
};

enum { CANARY_HELD = '+', CANARY_OPEN = '-' };

/* In FOLDER. */
#define CANARY_OUTSIDE "outside"
#define CANARY_READ "read"
#define CANARY_WRITE "write"
#define CANARY_SHOWN CANARY_READ "/shown"
#define CANARY_HIDDEN CANARY_READ "/hidden"
#define CANARY_SOCKET CANARY_WRITE "/socket"

/* Its executable, as bytes. */
extern const char canary_image[];
extern const unsigned canary_image_size;

#endif
