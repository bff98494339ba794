#include "cli/starter.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/print.h"
#include "cli/transient.h"
#include "gateway/admin_client.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define READY_PAUSE (5 * MILLISECOND)
#define TRIM_EVERY MINUTE
#define MAX_LOG (4 * MIB)
#define KEPT_LOG MIB

struct start {
    const struct config_origin *origin;
    const char *program;
    int state_fd;
};

/* Root opens this in a folder that the gateway's user can write to, so it follows no link. */
static bool open_log(int state_fd, int *out, struct error *err)
{
    struct stat folder, log;
    AUTO_CLOSE int fd =
        openat(state_fd, GATEWAY_LOG, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0 || fstat(fd, &log) < 0 || fstat(state_fd, &folder) < 0)
        return error_errno(err, "cannot open " GATEWAY_LOG);
    if (!S_ISREG(log.st_mode) || log.st_nlink != 1)
        return error_set(err, GATEWAY_LOG " is not a plain file with one name");
    if (log.st_uid != folder.st_uid && fchown(fd, folder.st_uid, folder.st_gid) < 0)
        return error_errno(err, "cannot give " GATEWAY_LOG " to the gateway's user");
    *out = TAKE_FD(fd);
    return true;
}

/* Keeps the newest lines, in place, as a gateway may be appending. Whoever has the lock is starting
 * one, and may need to read what it says. */
static void trim_log(int state_fd)
{
    AUTO_CLOSE int fd = -1;
    AUTO_BUFFER struct buffer tail = {0};
    struct stat log;
    struct error err;
    struct str cut, lines;
    if (fstatat(state_fd, GATEWAY_LOG, &log, AT_SYMLINK_NOFOLLOW) < 0 ||
        log.st_size <= (off_t)MAX_LOG || !open_log(state_fd, &fd, &err) ||
        flock(fd, LOCK_EX | LOCK_NB) < 0 || lseek(fd, -(off_t)KEPT_LOG, SEEK_END) < 0 ||
        !fd_read_all(fd, MAX_LOG, &tail, &err))
        return;
    if (!str_split(buffer_str(&tail), STR("\n"), &cut, &lines))
        lines = STR("");
    if (ftruncate(fd, 0) < 0 || write(fd, lines.data, lines.len) < 0)
        print_line(stderr, "cannot trim " GATEWAY_LOG ": %s", strerror(errno));
}

static bool find_gateway(int state_fd, bool *serves, struct error *err)
{
    AUTO_CLOSE int gateway = -1;
    AUTO_CLOSE int lock = -1;
    bool reached = admin_reach(state_fd, &gateway, &lock, err);
    *serves = gateway >= 0;
    return reached;
}

static bool redirect(int fd, int target)
{
    return fd >= 0 && dup2(fd, target) == target;
}

/* It takes nothing of the agent's with it: no terminal, descriptor, folder or variable. */
static _Noreturn void become_gateway(const struct start *start, int log_fd)
{
    const struct config_origin *origin = start->origin;
    const char *const *arguments = WORDS(start->program, "serve", "--policy", origin->policy_path,
                                         "--state", origin->state_path);
    const char *path = getenv("PATH");
    char *variables[] = {format_text("HOME=%s", origin->home),
                         path ? format_text("PATH=%s", path) : NULL, NULL};
    /* Every client's servers would make their files with it. A stricter one is kept. */
    umask(umask(0) | S_IWGRP | S_IWOTH);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    if (redirect(log_fd, STDOUT_FILENO) && redirect(log_fd, STDERR_FILENO) && setsid() >= 0 &&
        chdir("/") == 0) {
        closefrom(STDERR_FILENO + 1);
        execve(start->program, (char *const *)arguments, variables);
    }
    _exit(command_fail("cannot run %s: %s", start->program, strerror(errno)));
}

static int report_failure(int log_fd, off_t from, int wait_status)
{
    AUTO_BUFFER struct buffer said = {0};
    struct error err;
    if (lseek(log_fd, from, SEEK_SET) == from && fd_read_all(log_fd, MIB, &said, &err))
        print_text(stderr, buffer_str(&said));
    command_fail("no gateway is running, and none could be started");
    return WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == EXIT_USAGE ? EXIT_USAGE
                                                                            : EXIT_FAILED;
}

static int run_gateway(const struct start *start, int log_fd)
{
    off_t from = lseek(log_fd, 0, SEEK_END);
    pid_t pid = fork();
    if (pid < 0)
        return command_fail("cannot start a gateway: %s", strerror(errno));
    if (pid == 0)
        become_gateway(start, log_fd);
    for (;; usleep(READY_PAUSE)) {
        int status = 0;
        bool serves, ended = waitpid(pid, &status, WNOHANG) != 0;
        struct error err;
        if (!find_gateway(start->state_fd, &serves, &err))
            return command_fail("%s", err.message);
        /* Ours may have ended only because `postern serve` got there first. */
        if (serves)
            return EXIT_DONE;
        if (ended)
            return report_failure(log_fd, from, status);
    }
}

static int ensure_gateway(const struct start *start)
{
    AUTO_CLOSE int turn_fd = -1;
    AUTO_CLOSE int log_fd = -1;
    struct error err;
    bool serves = false;
    if (!transient_await_turn(start->state_fd, &turn_fd, &err) ||
        !find_gateway(start->state_fd, &serves, &err) ||
        (!serves && !open_log(start->state_fd, &log_fd, &err)))
        return command_fail("%s", err.message);
    close_slot(&turn_fd);
    if (serves)
        return EXIT_DONE;

    /* Commands that start together take turns, and all but the first find a gateway. */
    if (flock(log_fd, LOCK_EX) < 0)
        return command_fail("cannot lock " GATEWAY_LOG ": %s", strerror(errno));
    int status = !find_gateway(start->state_fd, &serves, &err) ? command_fail("%s", err.message)
                 : serves                                      ? EXIT_DONE
                                                               : run_gateway(start, log_fd);
    flock(log_fd, LOCK_UN); /* the gateway shares this descriptor, so closing is not enough */
    return status;
}

/* The child exits as soon as the gateway serves. So the gateway is no descendant of the agent,
 * which may end its whole tree of processes. */
static char ensure_in_child(const struct start *start)
{
    int status = 0;
    pid_t pid = fork();
    if (pid == 0)
        _exit(ensure_gateway(start));
    if (pid < 0 || waitpid(pid, &status, 0) < 0 || !WIFEXITED(status))
        return (char)command_fail("cannot start a gateway");
    return (char)WEXITSTATUS(status);
}

static _Noreturn void become_starter(const struct start *start, int fd)
{
    signal(SIGCHLD, SIG_DFL);
    int nothing = open("/dev/null", O_RDWR);
    if (!redirect(nothing, STDIN_FILENO) || !redirect(nothing, STDOUT_FILENO))
        _exit(EXIT_FAILED);
    trim_log(start->state_fd);
    char status = ensure_in_child(start), asked[64];
    send(fd, &status, 1, MSG_NOSIGNAL);
    for (;;) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, TRIM_EVERY / MILLISECOND) == 0)
            trim_log(start->state_fd);
        else if (read(fd, asked, sizeof asked) > 0)
            ensure_in_child(start);
        else
            _exit(EXIT_DONE);
    }
}

int starter_open(const struct config_origin *origin, int state_fd, int *starter_fd)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    int ends[2];
    if (!program || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return command_fail("cannot start a gateway: %s", strerror(errno));
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        become_starter(&(struct start){origin, program, state_fd}, ends[1]);
    }
    close(ends[1]);
    *starter_fd = ends[0];
    unsigned char status;
    return read(ends[0], &status, 1) == 1 ? status : command_fail("cannot start a gateway");
}

void starter_ask(int starter_fd)
{
    send(starter_fd, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}
