/* Process 1 of a sandbox. It finishes the walls, starts the server, and says how that ended. When
 * it exits, the kernel kills everything else inside. plan.h names its roles in other engines. */
#include "handover.h"
#include "landlock.h"
#include "plan.h"
#include "trace.h"
#include "tree.h"
#include "watch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CONTROL = STDERR_FILENO, STDIO_COUNT = 3, GUARD_INTERVAL_MS = 100, USUAL_OPEN_FILES = 1024 };
enum { MAX_REASON = 1000 };

static enum { PLAIN, HOST, WARDEN, GUEST } role;

/* Each list ends in NULL. */
struct plan {
    struct handover descriptors;
    char **reports, **program, **arguments, **variables, **writable, **guarded;
    char **data_limit, **task_limit;
};

__attribute__((format(printf, 1, 2))) static _Noreturn void end(const char *format, ...)
{
    tree_end();
    char reason[MAX_REASON];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    dprintf(CONTROL, "%c%s%c", CONTROL_REASON, reason, CONTROL_DETAIL);
    va_end(args);
    _exit(0);
}

static _Noreturn void end_silently(void)
{
    tree_end();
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
    char *text = malloc(size);
    require(text && pread(fd, text, size, 0) == status.st_size, "read its plan");
    struct handover descriptors = {.plan = fd};
    char **stdio = list_items(text, size, PLAN_STDIO);
    for (int i = 0; i < STDIO_COUNT && stdio[i]; i++)
        descriptors.stdio[i] = to_descriptor(stdio[i]);
    free(stdio);
    return (struct plan){
        .descriptors = descriptors,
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

/* A busy launcher's numbers lie above the server's limit, where posix_spawn refuses them. */
static void renumber_stdio(int *stdio)
{
    for (int i = 0; i < STDIO_COUNT; i++) {
        int low = fcntl(stdio[i], F_DUPFD_CLOEXEC, STDIO_COUNT);
        require(low >= 0 && close(stdio[i]) == 0, "pass on stdio");
        stdio[i] = low;
    }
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
    /* Descriptors waiting in sockets count for the whole user, against each sender's own limit.
     * With the launcher's limit, a server could keep it from passing any. */
    if (files.rlim_max / 2 >= files.rlim_cur)
        files.rlim_max /= 2;
    require(setrlimit(RLIMIT_NOFILE, &files) == 0, "set its limits");
}

/* The warden looks at the view from outside, as gVisor's kernel cannot see the host's mounts. */
static int look_at(const char *path, struct statx *status)
{
    if (role != WARDEN)
        return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, 0, status);
    struct open_how how = {.flags = O_PATH | O_NOFOLLOW, .resolve = RESOLVE_IN_ROOT};
    int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    return fd < 0 || statx(fd, "", AT_EMPTY_PATH, 0, status) < 0 ? -1 : close(fd);
}

/* A mount covers a file, not a name: one that the host creates or swaps in later is bare. */
static void check_guard(const char *path)
{
    struct statx status;
    bool holds = look_at(path, &status) == 0 ? (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0
                                             : errno == ENOENT || errno == ENOTDIR;
    if (!holds)
        end("stopped because a hidden or protected file was created or replaced%c%s",
            CONTROL_DETAIL, path);
}

static void check_guards(char *const *guarded)
{
    for (; *guarded; guarded++)
        check_guard(*guarded);
}

static pid_t start_server(const struct plan *plan)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    errno = posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < STDIO_COUNT && !errno; i++)
        errno = posix_spawn_file_actions_adddup2(&actions, plan->descriptors.stdio[i], i);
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

static const char *remark_on_tmp(void)
{
    struct statvfs tmp;
    bool is_own = role == PLAIN || role == GUEST;
    bool full = is_own && statvfs("/tmp", &tmp) == 0 && tmp.f_blocks > 0 && tmp.f_bavail == 0;
    return full ? "; /tmp is full (limits.tmp)" : "";
}

static void reap(int signals, pid_t server)
{
    struct signalfd_siginfo signal;
    require(read(signals, &signal, sizeof signal) > 0, "read a signal");
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (child != server)
            continue;
        if (role == WARDEN && status == 0) /* the guest has said why */
            end_silently();
        const char *who = role == WARDEN ? "gVisor " : "";
        if (WIFEXITED(status))
            end("%sexited with status %d%s", who, WEXITSTATUS(status), remark_on_tmp());
        if (sigabbrev_np(WTERMSIG(status)))
            end("%skilled by SIG%s%s", who, sigabbrev_np(WTERMSIG(status)), remark_on_tmp());
        end("%skilled by signal %d", who, WTERMSIG(status));
    }
}

static void obey(pid_t server)
{
    /* The end of input means that the launcher is gone. The guest leaves that to the warden, since
     * gVisor can report an end that is none. */
    char order = 0;
    if (role == WARDEN || (read(CONTROL, &order, 1) != 1 && role != GUEST))
        end_silently();
    if (order == CONTROL_TERMINATE)
        kill(role == HOST ? -server : -1, SIGTERM);
}

static _Noreturn void supervise(const struct plan *plan, pid_t server, const sigset_t *children)
{
    enum { ORDERS, SIGNALS, MOUNTS, WATCH_COUNT };
    struct pollfd watches[WATCH_COUNT] = {
        [ORDERS] = {CONTROL, role == WARDEN ? POLLRDHUP : POLLIN, 0}, /* orders are the guest's */
        [SIGNALS] = {signalfd(-1, children, 0), POLLIN, 0},
        [MOUNTS] = {*plan->guarded ? open("/proc/self/mountinfo", O_RDONLY) : -1, POLLPRI, 0},
    };
    require(watches[SIGNALS].fd >= 0 && (watches[MOUNTS].fd >= 0 || !*plan->guarded),
            "watch the server");
    for (;;) {
        int ready = poll(watches, WATCH_COUNT, *plan->guarded ? GUARD_INTERVAL_MS : -1);
        require(ready >= 0 || errno == EINTR, "watch the server");
        check_guards(plan->guarded);
        if (ready > 0 && watches[ORDERS].revents)
            obey(server);
        if (ready > 0 && watches[SIGNALS].revents)
            reap(watches[SIGNALS].fd, server);
    }
}

static bool map_id(const char *file, unsigned outside)
{
    return dprintf(open(file, O_WRONLY | O_CLOEXEC), "0 %u 1", outside) > 0;
}

/* Rootless runsc would make these namespaces itself, and then load its large program once more. */
static _Noreturn void become_runsc(char *const *command)
{
    unsigned uid = geteuid(), gid = getegid();
    sigset_t none;
    sigemptyset(&none);
    require(sigprocmask(SIG_SETMASK, &none, NULL) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0 &&
                unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
                dprintf(open("/proc/self/setgroups", O_WRONLY | O_CLOEXEC), "deny") > 0 &&
                map_id("/proc/self/uid_map", uid) && map_id("/proc/self/gid_map", gid),
            "make a user namespace for runsc");
    execve(*command, command, (char *[]){NULL});
    end("the sandbox cannot run runsc: %s", strerror(errno));
}

static pid_t start_runsc(const struct plan *plan, char *const *command)
{
    require(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0, "turn off core dumps");
    /* Inside, they belong to nobody, and the server could not open /dev/stdout. */
    for (int i = 0; i < STDIO_COUNT; i++)
        require(fchmod(plan->descriptors.stdio[i], DEFFILEMODE) == 0, "pass on stdio");
    require(*plan->reports && trace_start(to_descriptor(*plan->reports)), "record activity");
    int socket = handover_send(plan->descriptors);
    require(socket >= 0 && dup2(socket, STDIN_FILENO) == 0, "pass on stdio");

    pid_t runsc = fork();
    require(runsc >= 0, "run runsc");
    if (runsc == 0)
        become_runsc(command);
    return runsc;
}

/* The same filter as bubblewrap loads. gVisor has no Landlock, and the warden keeps the guards. */
static struct plan arrive_as_guest(void)
{
    struct handover descriptors;
    require(handover_receive(STDIN_FILENO, &descriptors), "receive its plan");
    struct plan plan = read_plan(descriptors.plan);
    close(descriptors.plan);
    plan.descriptors = descriptors;
    *plan.guarded = NULL;

    struct sock_filter steps[BPF_MAXINSNS];
    ssize_t size = read(open(GUEST_FILTER, O_RDONLY | O_CLOEXEC), steps, sizeof steps);
    struct sock_fprog filter = {(unsigned short)((size_t)size / sizeof *steps), steps};
    require(size > 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0,
            "load its system call filter");
    return plan;
}

static void take_role(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], ROLE_GUEST))
        role = GUEST;
    else if (argc == 3 && !strcmp(argv[2], ROLE_HOST))
        role = HOST;
    else if (argc > 3 && !strcmp(argv[2], ROLE_WARDEN))
        role = WARDEN;
    if ((role == PLAIN && argc != 2) || (role != HOST && getpid() != 1))
        end("this program is the first process of a Postern sandbox\n");

    require(prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NAME, "postern-init") == 0 &&
                (role == HOST ? tree_adopt() : prctl(PR_SET_PDEATHSIG, SIGKILL) == 0),
            "protect its init");
    require(role == GUEST || close_range(STDIO_COUNT, ~0U, CLOSE_RANGE_CLOEXEC) == 0,
            "close descriptors");
    require(role != WARDEN || chdir(WARDEN_VIEW) == 0, "find its view");
}

int main(int argc, char **argv)
{
    take_role(argc, argv);
    struct plan plan = role == GUEST ? arrive_as_guest() : read_plan(to_descriptor(argv[1]));
    require(role != PLAIN || landlock_confine(plan.writable), "apply Landlock");
    check_guards(plan.guarded);

    /* On the host, a signal could end the init before it has ended the rest. */
    sigset_t children, all;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    if (role == WARDEN) {
        pid_t runsc = start_runsc(&plan, argv + 3);
        close_range(STDIO_COUNT, ~0U, 0);
        supervise(&plan, runsc, &children);
    }

    renumber_stdio(plan.descriptors.stdio);
    set_limits(&plan);
    require(role != PLAIN || !*plan.reports ||
                watch_start(to_descriptor(*plan.reports), *plan.program,
                            (struct guards){plan.guarded, check_guard}),
            "record activity");
    pid_t server = start_server(&plan);
    for (int i = 0; i < STDIO_COUNT; i++) /* gVisor may have no close_range */
        close(plan.descriptors.stdio[i]);
    close_range(STDIO_COUNT, ~0U, 0);
    require(write(CONTROL, &(char){CONTROL_STARTED}, 1) == 1, "report");
    supervise(&plan, server, &children);
}
