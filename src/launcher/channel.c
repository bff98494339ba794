#include "launcher/channel.h"

#include "base/memory.h"

#include <sys/socket.h>

struct parcel {
    STAILQ_ENTRY(parcel) link;
    struct enclosure enclosure;
    size_t size;
    char message[];
};

union rights {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(struct enclosure))];
};

void enclosure_close(struct enclosure *enclosure)
{
    for (size_t i = 0; i < CHANNEL_FDS; i++)
        close_slot(&enclosure->fds[i]);
}

void channel_open(struct channel *channel, int fd)
{
    *channel = (struct channel){.fd = fd};
    STAILQ_INIT(&channel->queue);
}

static void drop_first(struct channel *channel)
{
    AUTO_FREE struct parcel *parcel = STAILQ_FIRST(&channel->queue);
    STAILQ_REMOVE_HEAD(&channel->queue, link);
    enclosure_close(&parcel->enclosure);
    channel->queued--;
}

void channel_close(struct channel *channel)
{
    while (channel->queued > 0)
        drop_first(channel);
    close_slot(&channel->fd);
}

static bool send_parcel(int fd, struct parcel *parcel)
{
    union rights rights = {.room = {0}};
    struct msghdr packet = {.msg_iov = &(struct iovec){parcel->message, parcel->size},
                            .msg_iovlen = 1};
    size_t size = 0;
    for (size_t i = 0; i < CHANNEL_FDS && parcel->enclosure.fds[i] >= 0; i++)
        size += sizeof(int);
    if (size > 0) {
        rights.header.cmsg_len = CMSG_LEN(size);
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        packet.msg_control = &rights;
        packet.msg_controllen = CMSG_SPACE(size);
        memcpy(rights.room + CMSG_LEN(0), &parcel->enclosure, size);
    }
    return sendmsg(fd, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

void channel_flush(struct channel *channel)
{
    while (channel->queued > 0 && send_parcel(channel->fd, STAILQ_FIRST(&channel->queue)))
        drop_first(channel);
}

void channel_send(struct channel *channel, const void *message, size_t size,
                  struct enclosure enclosure)
{
    struct parcel *parcel = allocate(1, sizeof *parcel + size);
    parcel->enclosure = enclosure;
    parcel->size = size;
    memcpy(parcel->message, message, size);
    STAILQ_INSERT_TAIL(&channel->queue, parcel, link);
    channel->queued++;
    channel_flush(channel);
}

enum receipt channel_receive(struct channel *channel, void *message, size_t size,
                             struct enclosure *enclosure)
{
    union rights rights = {.room = {0}};
    struct msghdr packet = {
        .msg_iov = &(struct iovec){message, size},
        .msg_iovlen = 1,
        .msg_control = enclosure ? &rights : NULL,
        .msg_controllen = enclosure ? CMSG_LEN(sizeof *enclosure) : 0,
    };
    ssize_t got = recvmsg(channel->fd, &packet, MSG_DONTWAIT | MSG_TRUNC | MSG_CMSG_CLOEXEC);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return NOTHING_YET;
    if (got != (ssize_t)size)
        return CHANNEL_BROKEN;

    if (enclosure && packet.msg_controllen > 0) {
        memcpy(enclosure, rights.room + CMSG_LEN(0), rights.header.cmsg_len - CMSG_LEN(0));
        if (packet.msg_flags & MSG_CTRUNC)
            enclosure_close(enclosure);
    }
    return RECEIVED;
}
