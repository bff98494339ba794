#include "sandbox/filter.h"

#include "base/file.h"
#include "base/memory.h"

#include <linux/netlink.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

static const char basic_calls[] =
    /* Memory. */
    "brk mmap munmap mremap mprotect madvise msync mlock mlock2 munlock membarrier "
    /* Threads and signals. */
    "futex set_robust_list set_tid_address rseq exit exit_group sched_yield sched_getaffinity "
    "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait rt_sigsuspend "
    "sigaltstack restart_syscall signalfd signalfd4 wait4 waitid "
    /* Facts about itself. */
    "getpid getppid gettid getuid geteuid getgid getegid getresuid getresgid getgroups getrlimit "
    "getrusage getcpu getcwd uname sysinfo getrandom times "
    /* Time. */
    "clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time alarm pause "
    "timerfd_create timerfd_settime timerfd_gettime "
    /* Descriptors. */
    "read readv pread64 preadv write writev pwrite64 pwritev lseek sendfile close dup dup2 dup3 "
    "fcntl flock pipe pipe2 eventfd eventfd2 poll ppoll select pselect6 epoll_create "
    "epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 "
    /* Files. */
    "stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink "
    "readlinkat getdents64 mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 "
    "ftruncate fallocate fadvise64 fsync fdatasync sync_file_range fchown utimensat umask "
    /* Sockets. */
    "socketpair bind listen accept accept4 connect shutdown getsockname getpeername getsockopt "
    "setsockopt sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg";

/* Left out on purpose: tracing, mounts, keyrings, BPF, perf, userfaultfd, modules and handles;
 * and io_uring, clone3 and openat2, whose arguments a filter cannot see. */
static const char server_calls[] =
    /* Processes. */
    "execve execveat fork vfork arch_prctl prctl kill tkill tgkill rt_sigqueueinfo "
    "rt_tgsigqueueinfo pidfd_open pidfd_send_signal setsid getsid setpgid getpgid getpgrp capget "
    "capset setuid setgid setreuid setregid setresuid setresgid setfsuid setfsgid setgroups "
    "setrlimit prlimit64 getpriority setpriority ioprio_get ioprio_set sched_setaffinity "
    "sched_getparam sched_setparam sched_getscheduler sched_setscheduler sched_getattr "
    "sched_setattr sched_get_priority_max sched_get_priority_min sched_rr_get_interval "
    /* Confining itself further. */
    "seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self "
    /* Memory and timers. */
    "mincore mlockall munlockall memfd_create pkey_alloc pkey_free pkey_mprotect get_mempolicy "
    "futex_waitv getitimer setitimer timer_create timer_settime timer_gettime timer_getoverrun "
    "timer_delete "
    /* Files. */
    "ioctl close_range chdir fchdir getdents link linkat symlink symlinkat truncate chown lchown "
    "fchownat utime utimes futimesat preadv2 pwritev2 copy_file_range splice tee readahead syncfs "
    "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr "
    "removexattr lremovexattr fremovexattr inotify_init inotify_init1 inotify_add_watch "
    "inotify_rm_watch "
    /* IPC, in a namespace of its own. */
    "shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl";

static void add_rule(struct filter *filter, uint32_t action, const char *name, unsigned count,
                     const struct scmp_arg_cmp *conditions)
{
    int number = seccomp_syscall_resolve_name(name);
    if (number >= 0 && !filter->failure)
        filter->failure =
            -seccomp_rule_add_array(filter->context, action, number, count, conditions);
}

void filter_allow(struct filter *filter, const char *names)
{
    AUTO_FREE char *copy = copy_text(str_from(names));
    for (char *rest = copy; rest;)
        add_rule(filter, SCMP_ACT_ALLOW, strsep(&rest, " "), 0, NULL);
}

void filter_allow_if(struct filter *filter, const char *name, unsigned argument, uint64_t mask,
                     uint64_t value)
{
    add_rule(filter, SCMP_ACT_ALLOW, name, 1, &SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, mask, value));
}

void filter_allow_without(struct filter *filter, const char *name, unsigned argument, uint64_t bits)
{
    filter_allow_if(filter, name, argument, bits, 0);
    for (uint64_t bit = 1; bit; bit <<= 1)
        if (bits & bit)
            add_rule(filter, SCMP_ACT_ERRNO(EPERM), name, 1,
                     &SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, bit, bit));
}

/* Under root, a sandbox's files in a grant can belong to root, so none may become setuid. */
static void allow_plain_modes(struct filter *filter)
{
    static const struct {
        const char *name;
        unsigned mode;
    } calls[] = {
        {"chmod", 1},     {"fchmod", 1}, {"creat", 1},   {"mknod", 1},  {"fchmodat", 2},
        {"fchmodat2", 2}, {"open", 2},   {"mknodat", 2}, {"openat", 3},
    };
    for (size_t i = 0; i < ARRAY_LEN(calls); i++)
        filter_allow_without(filter, calls[i].name, calls[i].mode, S_ISUID | S_ISGID);
}

/* Some other families, such as vsock, lead out of a network namespace. */
static void allow_usual_sockets(struct filter *filter)
{
    filter_allow_if(filter, "socket", 0, UINT32_MAX, AF_UNIX);
    filter_allow_if(filter, "socket", 0, UINT32_MAX, AF_INET);
    filter_allow_if(filter, "socket", 0, UINT32_MAX, AF_INET6);
    const struct scmp_arg_cmp routing[] = {
        SCMP_A0(SCMP_CMP_MASKED_EQ, UINT32_MAX, AF_NETLINK),
        SCMP_A2(SCMP_CMP_MASKED_EQ, UINT32_MAX, NETLINK_ROUTE),
    };
    add_rule(filter, SCMP_ACT_ALLOW, "socket", ARRAY_LEN(routing), routing);
}

struct filter filter_new(void)
{
    enum { BINARY_TREE = 2 };
    struct filter filter = {.context = seccomp_init(SCMP_ACT_ERRNO(ENOSYS))};
    if (!filter.context ||
        seccomp_attr_set(filter.context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)) < 0 ||
        seccomp_attr_set(filter.context, SCMP_FLTATR_CTL_OPTIMIZE, BINARY_TREE) < 0)
        filter.failure = EINVAL;
    filter_allow(&filter, basic_calls);
    allow_plain_modes(&filter);
    allow_usual_sockets(&filter);
    return filter;
}

void filter_free(struct filter *filter)
{
    seccomp_release(TAKE(filter->context));
}

bool filter_load(struct filter *filter, struct error *err)
{
    errno = filter->failure;
    if (!errno)
        errno = -seccomp_attr_set(filter->context, SCMP_FLTATR_CTL_TSYNC, 1);
    if (!errno)
        errno = -seccomp_load(filter->context);
    return !errno || error_errno(err, "cannot load the system call filter");
}

bool filter_for_servers(struct buffer *program, struct error *err)
{
    const uint64_t namespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET |
                                CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;
    CLEANUP(filter_free) struct filter filter = filter_new();
    filter_allow(&filter, server_calls);
    filter_allow_without(&filter, "clone", 0, namespaces);
    filter_allow_without(&filter, "unshare", 0, namespaces | CLONE_NEWTIME);

    AUTO_CLOSE int fd = memfd_create("filter", MFD_CLOEXEC);
    if (fd >= 0)
        errno = filter.failure ? filter.failure : -seccomp_export_bpf(filter.context, fd);
    if (errno || lseek(fd, 0, SEEK_SET) < 0)
        return error_errno(err, "cannot build the system call filter");
    return fd_read_all(fd, MIB, program, err);
}
