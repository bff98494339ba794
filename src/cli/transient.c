#include "cli/transient.h"

#include "cli/command.h"
#include "cli/places.h"
#include "cli/print.h"
#include "gateway/gateway.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define TURN_FILE "transient.lock"

bool transient_await_turn(int state_fd, int *turn_fd, struct error *err)
{
    /* Root may be the one to make it, and the folder's owner must still be able to open it. */
    mode_t mask = umask(0);
    AUTO_CLOSE int fd =
        openat(state_fd, TURN_FILE, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0444);
    umask(mask);
    if (fd < 0)
        return error_errno(err, "cannot open " TURN_FILE);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (isatty(STDERR_FILENO))
            print_line(stderr, "Waiting for another `postern tools` or `postern call` to end.");
        if (flock(fd, LOCK_EX) < 0)
            return error_errno(err, "cannot lock " TURN_FILE);
    }
    *turn_fd = TAKE_FD(fd);
    return true;
}

/* The kernel sends SIGTERM when the pipe's other end closes, however the command ends. A signal for
 * the parent's death would be cleared when the gateway changes user, and after the command has
 * dropped privilege it may not be allowed to send one. */
static _Noreturn void become_gateway(const struct config_origin *origin, const int lifeline[2],
                                     int ready_fd)
{
    if (fcntl(lifeline[0], F_SETOWN, getpid()) < 0 || fcntl(lifeline[0], F_SETSIG, SIGTERM) < 0 ||
        fcntl(lifeline[0], F_SETFL, O_ASYNC) < 0)
        _exit(command_fail("cannot tie the gateway to this command: %s", strerror(errno)));
    close(lifeline[1]);
    exit(gateway_run(&(struct gateway_options){.origin = *origin,
                                               .consent_command = command_for_consent,
                                               .transient = true,
                                               .ready_fd = ready_fd}));
}

static void close_pair(int (*pair)[2])
{
    close_slot(&(*pair)[0]);
    close_slot(&(*pair)[1]);
}

bool transient_start(struct transient *transient, const struct config_origin *origin,
                     struct error *err)
{
    CLEANUP(close_pair) int lifeline[2] = {-1, -1};
    CLEANUP(close_pair) int ready[2] = {-1, -1};
    if (pipe2(lifeline, O_CLOEXEC) < 0 || pipe2(ready, O_CLOEXEC) < 0)
        return error_errno(err, "cannot start a gateway");
    fflush(NULL);
    pid_t pid = fork();
    if (pid < 0)
        return error_errno(err, "cannot start a gateway");
    if (pid == 0)
        become_gateway(origin, lifeline, ready[1]);

    *transient = (struct transient){pid, TAKE_FD(lifeline[1])};
    close_slot(&ready[1]);
    char byte;
    if (TEMP_FAILURE_RETRY(read(ready[0], &byte, 1)) == 1)
        return true;
    transient_stop(transient);
    return error_set(err, "no gateway is running, and none could be started");
}

void transient_stop(struct transient *transient)
{
    if (transient->pid == 0)
        return;
    close(transient->lifeline);
    TEMP_FAILURE_RETRY(waitpid(transient->pid, NULL, 0));
    transient->pid = 0;
}
