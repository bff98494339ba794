/* The socket between the gateway and the launcher, and everything that may cross it. Both ends
 * are the same program, so messages are plain structures. */
#ifndef LAUNCHER_CHANNEL_H
#define LAUNCHER_CHANNEL_H

#include "launcher/launcher.h"

#include <sys/queue.h>

enum { NAME_SIZE = 256, CHANNEL_FDS = 4, POLICY_FILES = 3, ENCLOSED_REPORTS = 3 };

enum order_type { ORDER_SPAWN, ORDER_END, ORDER_KILL, ORDER_RELOAD };

/* From the gateway, and so untrusted. It names no path, program or right. */
struct order {
    uint64_t id, generation;
    uint32_t type, bare;
    char server[NAME_SIZE], user[NAME_SIZE], client[NAME_SIZE];
};

/* From the launcher. STARTED comes with the server's stdio and reports. POLICY and BAD_POLICY come
 * with sealed files: the text; the gateway's certificate and the `ca` files, each ended by a NUL;
 * and the key. */
struct notice {
    enum launcher_event_type type;
    int pid;
    uint64_t id, generation;
    bool stale;
    char text[1024];               /* STARTED: the engine's version; ENDED: why */
    char limits[LIMITS_TEXT_SIZE]; /* STARTED */
};

/* Descriptors that are not set come last. */
struct enclosure {
    int fds[CHANNEL_FDS];
};

#define NO_ENCLOSURE ((struct enclosure){{-1, -1, -1, -1}})
void enclosure_close(struct enclosure *enclosure);

struct channel {
    int fd;
    size_t queued;
    STAILQ_HEAD(, parcel) queue;
};

void channel_open(struct channel *channel, int fd);
void channel_close(struct channel *channel);

/* Takes over the descriptors. What the socket does not accept now waits for channel_flush. */
void channel_send(struct channel *channel, const void *message, size_t size,
                  struct enclosure enclosure);
void channel_flush(struct channel *channel);

enum receipt { RECEIVED, NOTHING_YET, CHANNEL_BROKEN };

/* A message of another size breaks the channel. With a NULL `enclosure`, descriptors are dropped;
 * they are also lost if this process has no room for them. */
enum receipt channel_receive(struct channel *channel, void *message, size_t size,
                             struct enclosure *enclosure);

#endif
