/* The lock is a flock on the state folder itself: no file to go stale, or to change owner. */
#include "base/clock.h"
#include "gateway/admin_client.h"
#include "gateway/admin_handlers.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

/* Commands hold the lock for moments; a gateway that is starting may have a spool to replay. */
enum { PATIENCE_SECONDS = 60 };
#define RETRY_PAUSE (5 * MILLISECOND)

/* The folder's owner could link the name to a service that would obey root. */
static bool check_listener(int state_fd, int fd, struct error *err)
{
    struct stat folder;
    struct ucred peer;
    if (fstat(state_fd, &folder) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return error_errno(err, "cannot examine " ADMIN_SOCKET);
    return peer.uid == folder.st_uid ||
           error_set(err, ADMIN_SOCKET " leads to a process of another user");
}

/* Leaves `*out` alone if nothing listens. */
static bool try_connect(int state_fd, int *out, struct error *err)
{
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    struct sockaddr_un address = admin_address(state_fd);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0)
        return error_errno(err, "cannot make a socket");
    if (connect(fd, &address, sizeof address) < 0)
        return errno == ENOENT || errno == ECONNREFUSED ||
               error_errno(err, "cannot connect to " ADMIN_SOCKET);
    if (!check_listener(state_fd, fd, err))
        return false;
    *out = TAKE_FD(fd);
    return true;
}

bool admin_reach(int state_fd, int *gateway_fd, int *lock_fd, struct error *err)
{
    AUTO_CLOSE int folder = openat(state_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return error_errno(err, "cannot open the state folder");
    for (int64_t deadline = clock_steady() + PATIENCE_SECONDS * SECOND;
         clock_steady() < deadline;) {
        if (flock(folder, LOCK_EX | LOCK_NB) == 0) {
            *lock_fd = TAKE_FD(folder);
            return true;
        }
        if (errno != EWOULDBLOCK)
            return error_errno(err, "cannot lock the state folder");
        if (!try_connect(state_fd, gateway_fd, err))
            return false;
        if (*gateway_fd >= 0)
            return true;
        usleep(RETRY_PAUSE);
    }
    return error_set(err, "another process has held the state folder's lock for %d seconds",
                     PATIENCE_SECONDS);
}

bool admin_lock(int state_fd, int *lock_fd, struct error *err)
{
    AUTO_CLOSE int gateway = -1;
    if (!admin_reach(state_fd, &gateway, lock_fd, err))
        return false;
    if (gateway < 0)
        return true;
    error_set(err, "a gateway is already running on this state folder");
    err->number = EWOULDBLOCK;
    return false;
}
