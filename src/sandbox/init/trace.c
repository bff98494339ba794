#include "trace.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define ENDPOINT "/tmp/trace.socket"
#define OPENING(call, optional)                                                                    \
    "{\"name\":\"syscall/" call "/exit\",\"context_fields\":[\"cwd\"],"                            \
    "\"optional_fields\":[" optional "]},"

enum { MAX_GREETING = 1024 };

/* With these retries, a call waits about a second for room before its report is dropped. */
// clang-format off
static const char config[] =
    "{\"trace_session\":{\"name\":\"Default\",\"points\":["
    OPENING("openat", "\"fd_path\"")
#ifdef __x86_64__
    OPENING("open", "")
    OPENING("creat", "")
#endif
    "{\"name\":\"sentry/execve\"},{\"name\":\"syscall/connect/enter\"}],"
    "\"sinks\":[{\"name\":\"remote\",\"config\":{\"endpoint\":\"" ENDPOINT "\",\"retries\":100}}]}}";
// clang-format on

static struct {
    int listener, reports;
    sem_t copied;
} ends;

static void hand_over(int connection)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof connection)];
    } rights = {.room = {0}};
    rights.header.cmsg_len = CMSG_LEN(sizeof connection);
    rights.header.cmsg_level = SOL_SOCKET;
    rights.header.cmsg_type = SCM_RIGHTS;
    memcpy(rights.room + CMSG_LEN(0), &connection, sizeof connection);
    struct msghdr packet = {.msg_iov = &(struct iovec){&(char){0}, 1},
                            .msg_iovlen = 1,
                            .msg_control = &rights,
                            .msg_controllen = sizeof rights};
    sendmsg(ends.reports, &packet, MSG_NOSIGNAL);
}

/* Unless it is greeted, runsc starts nothing. */
static void *greet(void *unused)
{
    static const char version_1[] = {0x08, 0x01};
    char greeting[MAX_GREETING];
    /* The main thread is about to close its descriptors. These copies go when this thread ends. */
    if (unshare(CLONE_FILES) < 0 || sem_post(&ends.copied) < 0)
        _exit(1);
    int connection = accept4(ends.listener, NULL, NULL, SOCK_CLOEXEC);
    unlink(ENDPOINT);
    if (recv(connection, greeting, sizeof greeting, 0) > 0) {
        hand_over(connection);
        send(connection, version_1, sizeof version_1, MSG_NOSIGNAL);
    }
    return unused;
}

bool trace_start(int reports)
{
    struct sockaddr_un address = {AF_UNIX, ENDPOINT};
    int file = open(TRACE_CONFIG, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || write(file, config, strlen(config)) < 0 || close(file) < 0)
        return false;
    ends.reports = reports;
    ends.listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (sem_init(&ends.copied, 0, 0) < 0 || ends.listener < 0 ||
        bind(ends.listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(ends.listener, 1) < 0)
        return false;
    pthread_t thread;
    errno = pthread_create(&thread, NULL, greet, NULL);
    return !errno && sem_wait(&ends.copied) == 0;
}
