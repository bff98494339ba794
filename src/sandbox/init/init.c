/* Process 1 of a sandbox. It finishes the walls, starts the server, and says how that ended. When
 * it exits, the kernel kills everything else inside; nothing inside can stop or trace it. */
#include "landlock.h"
#include "plan.h"
#include "watch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CONTROL = STDERR_FILENO, STDIO_COUNT = 3, GUARD_INTERVAL_MS = 100, USUAL_OPEN_FILES = 1024 };

/* Each list ends in NULL. */
struct plan {
    char **stdio, **reports, **program, **arguments, **variables, **writable, **guarded;
    char **data_limit, **task_limit;
};

__attribute__((format(printf, 1, 2))) static _Noreturn void end(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vdprintf(CONTROL, format, args);
    va_end(args);
    _exit(0);
}

static void require(bool done, const char *step)
{
    if (!done)
        end("the sandbox cannot %s: %s", step, strerror(errno));
}

static int to_descriptor(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static char **list_items(char *text, size_t size, enum plan_item kind)
{
    size_t count = 0;
    for (char *item = text; item < text + size; item += strlen(item) + 1)
        count += *item == (char)kind;
    char **list = calloc(count + 1, sizeof *list), **next = list;
    require(list, "read its plan");
    for (char *item = text; item < text + size; item += strlen(item) + 1)
        if (*item == (char)kind)
            *next++ = item + 1;
    return list;
}

static struct plan read_plan(int fd)
{
    struct stat status;
    require(fstat(fd, &status) == 0, "read its plan");
    size_t size = (size_t)status.st_size;
    char *text = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    require(text != MAP_FAILED, "read its plan");
    return (struct plan){
        .stdio = list_items(text, size, PLAN_STDIO),
        .reports = list_items(text, size, PLAN_REPORTS),
        .program = list_items(text, size, PLAN_PROGRAM),
        .arguments = list_items(text, size, PLAN_ARGUMENT),
        .variables = list_items(text, size, PLAN_VARIABLE),
        .writable = list_items(text, size, PLAN_WRITABLE),
        .guarded = list_items(text, size, PLAN_GUARDED),
        .data_limit = list_items(text, size, PLAN_DATA_LIMIT),
        .task_limit = list_items(text, size, PLAN_TASK_LIMIT),
    };
}

static void lower_limit(__rlimit_resource_t resource, const char *text)
{
    rlim_t most = text ? strtoull(text, NULL, 10) : 0;
    struct rlimit now;
    require(getrlimit(resource, &now) == 0, "read its limits");
    if (most > now.rlim_cur)
        most = now.rlim_cur;
    require(!most || setrlimit(resource, &(struct rlimit){most, most}) == 0, "set its limits");
}

static void set_limits(const struct plan *plan)
{
    lower_limit(RLIMIT_DATA, *plan->data_limit);
    lower_limit(RLIMIT_NPROC, *plan->task_limit);

    /* A core dump would go to the host's crash handler. */
    require(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0, "turn off core dumps");

    /* The launcher's own, higher limit would break programs that use select. */
    struct rlimit files;
    require(getrlimit(RLIMIT_NOFILE, &files) == 0, "read its limits");
    if (files.rlim_cur > USUAL_OPEN_FILES)
        files.rlim_cur = USUAL_OPEN_FILES;
    require(setrlimit(RLIMIT_NOFILE, &files) == 0, "set its limits");
}

/* A mount covers a file, not a name: one that the host creates or swaps in later is bare. */
static void check_guards(char *const *guarded)
{
    for (; *guarded; guarded++) {
        struct statx status;
        bool holds = statx(AT_FDCWD, *guarded, AT_SYMLINK_NOFOLLOW, 0, &status) == 0
                         ? (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0
                         : errno == ENOENT || errno == ENOTDIR;
        if (!holds)
            end("stopped because %s, which is hidden or protected, was created or replaced",
                *guarded);
    }
}

static pid_t start_server(const struct plan *plan)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    errno = posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < STDIO_COUNT && !errno; i++)
        errno = posix_spawn_file_actions_adddup2(&actions, to_descriptor(plan->stdio[i]), i);
    require(!errno, "pass on stdio");
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    pid_t server;
    int failure = posix_spawn(&server, *plan->program, &actions, &attributes, plan->arguments,
                              plan->variables);
    if (failure == ENOENT && access(*plan->program, F_OK) == 0)
        end("cannot run %s: its interpreter or loader is not in the sandbox", *plan->program);
    if (failure)
        end("cannot run %s: %s", *plan->program, strerror(failure));
    return server;
}

static void reap(int signals, pid_t server)
{
    struct signalfd_siginfo signal;
    require(read(signals, &signal, sizeof signal) > 0, "read a signal");
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (child != server)
            continue;
        if (WIFEXITED(status))
            end("exited with status %d", WEXITSTATUS(status));
        if (sigabbrev_np(WTERMSIG(status)))
            end("killed by SIG%s", sigabbrev_np(WTERMSIG(status)));
        end("killed by signal %d", WTERMSIG(status));
    }
}

static void obey(void)
{
    char order;
    if (read(CONTROL, &order, 1) != 1) /* the launcher is gone */
        _exit(0);
    if (order == CONTROL_TERMINATE)
        kill(-1, SIGTERM);
}

static _Noreturn void supervise(const struct plan *plan, pid_t server, const sigset_t *children)
{
    enum { ORDERS, SIGNALS, MOUNTS, WATCH_COUNT };
    struct pollfd watches[WATCH_COUNT] = {
        [ORDERS] = {CONTROL, POLLIN, 0},
        [SIGNALS] = {signalfd(-1, children, 0), POLLIN, 0},
        [MOUNTS] = {open("/proc/self/mountinfo", O_RDONLY), POLLPRI, 0},
    };
    require(watches[SIGNALS].fd >= 0 && watches[MOUNTS].fd >= 0, "watch the server");
    for (;;) {
        int ready = poll(watches, WATCH_COUNT, *plan->guarded ? GUARD_INTERVAL_MS : -1);
        require(ready >= 0 || errno == EINTR, "watch the server");
        check_guards(plan->guarded);
        if (ready > 0 && watches[ORDERS].revents)
            obey();
        if (ready > 0 && watches[SIGNALS].revents)
            reap(watches[SIGNALS].fd, server);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2 || getpid() != 1)
        end("this program is the first process of a Postern sandbox\n");
    require(prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
                prctl(PR_SET_NAME, "postern-init") == 0,
            "protect its init");
    require(close_range(STDIO_COUNT, ~0U, CLOSE_RANGE_CLOEXEC) == 0, "close descriptors");

    struct plan plan = read_plan(to_descriptor(argv[1]));
    require(landlock_confine(plan.writable), "apply Landlock");
    check_guards(plan.guarded);
    set_limits(&plan);

    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    require(!*plan.reports || watch_start(to_descriptor(*plan.reports), *plan.program),
            "record activity");
    pid_t server = start_server(&plan);
    close_range(STDIO_COUNT, ~0U, 0);
    require(write(CONTROL, &(char){CONTROL_STARTED}, 1) == 1, "report");
    supervise(&plan, server, &children);
}
