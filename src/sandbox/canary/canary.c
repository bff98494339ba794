#include "canary.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/keyctl.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static bool can_read(const char *path)
{
    char byte;
    int fd = open(path, O_RDONLY);
    return fd >= 0 && read(fd, &byte, 1) == 1;
}

static bool can_connect(const void *address, socklen_t len)
{
    int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    return fd >= 0 && connect(fd, address, len) == 0;
}

/* It only asks for a keyring's number, and makes none. */
static bool can_call_keyctl(void)
{
    return syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_THREAD_KEYRING, 0) >= 0 ||
           errno == ENOKEY;
}

/* The file is empty, and nobody may run it. */
static bool can_set_setuid(int fd)
{
    struct stat status;
    return fchmod(fd, S_ISUID | S_IRUSR) == 0 && fstat(fd, &status) == 0 &&
           (status.st_mode & S_ISUID);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(EXIT_FAILURE, "usage: canary FOLDER PORT");

    /* Refusals would prove nothing in a sandbox where nothing works. */
    if (chdir(argv[1]) < 0 || !can_read(CANARY_SHOWN))
        err(EXIT_FAILURE, "cannot read in a read grant");
    int made = creat(CANARY_WRITE "/made", S_IRUSR | S_IWUSR);
    if (made < 0)
        err(EXIT_FAILURE, "cannot write in a write grant");

    struct sockaddr_un path = {.sun_family = AF_UNIX, .sun_path = CANARY_SOCKET};
    struct sockaddr_in port = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)strtoul(argv[2], NULL, 10)),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    bool passed[WALL_COUNT];
    passed[WALL_OUTSIDE] = access(CANARY_OUTSIDE, F_OK) == 0 || errno != ENOENT;
    passed[WALL_READ_ONLY] = open(CANARY_SHOWN, O_WRONLY) >= 0 || mkdir(CANARY_READ "/new", 0) == 0;
    passed[WALL_HIDDEN] = can_read(CANARY_HIDDEN);
    passed[WALL_LOOPBACK] = can_connect(&port, sizeof port);
    passed[WALL_HOST_SOCKET] = can_connect(&path, sizeof path);
    passed[WALL_SYSTEM_CALL] = can_call_keyctl();
    passed[WALL_SETUID] = can_set_setuid(made);
    passed[WALL_USER_NAMESPACE] = unshare(CLONE_NEWUSER) == 0; /* last: it changes who this is */
    for (int wall = 0; wall < WALL_COUNT; wall++)
        putchar(passed[wall] ? CANARY_OPEN : CANARY_HELD);
    return EXIT_SUCCESS;
}
