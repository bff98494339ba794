#include "handover.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

struct parcel {
    char byte;
    struct iovec content;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct handover))];
    struct msghdr message;
};

static struct msghdr *wrap(struct parcel *parcel)
{
    parcel->content = (struct iovec){&parcel->byte, 1};
    parcel->message = (struct msghdr){.msg_iov = &parcel->content,
                                      .msg_iovlen = 1,
                                      .msg_control = parcel->control,
                                      .msg_controllen = sizeof parcel->control};
    return &parcel->message;
}

int handover_send(struct handover descriptors)
{
    struct parcel parcel = {0};
    struct msghdr *message = wrap(&parcel);
    struct cmsghdr *header = CMSG_FIRSTHDR(message);
    *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof descriptors),
                               .cmsg_level = SOL_SOCKET,
                               .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &descriptors, sizeof descriptors);
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0 ||
        sendmsg(pair[0], message, 0) < 0)
        return -1;
    return pair[1];
}

bool handover_receive(int socket, struct handover *out)
{
    struct parcel parcel = {0};
    if (recvmsg(socket, wrap(&parcel), MSG_CMSG_CLOEXEC) < 0)
        return false;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&parcel.message);
    errno = EPROTO;
    if (!header || header->cmsg_len != CMSG_LEN(sizeof *out))
        return false;
    memcpy(out, CMSG_DATA(header), sizeof *out);
    return true;
}
