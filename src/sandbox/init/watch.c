#include "watch.h"

#include "deed.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Newer than Debian 12's kernel headers. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SYNC_WAKE_UP 1UL

enum { LISTENER, REPORTS, CONTROL, FIRST_FREE };
enum { STACK_SIZE = 256 * 1024, PROC_NAME_SIZE = 64, USUAL_PATH = 256 };

static sem_t listening;
static struct guards guarded;

static void report(struct deed_message *deed, size_t len)
{
    while (send(REPORTS, deed, offsetof(struct deed_message, subject) + len, MSG_NOSIGNAL) < 0 &&
           errno == EINTR) {
    }
}

static void report_text(enum deed_type type, const char *text)
{
    struct deed_message deed = {.type = (uint16_t)type};
    snprintf(deed.subject, sizeof deed.subject, "%s", text);
    report(&deed, strlen(deed.subject));
}

/* Returns how much could be read. A process that is closed to the init is reported. */
static size_t peek(unsigned pid, uint64_t address, char *out, size_t size)
{
    char name[PROC_NAME_SIZE];
    snprintf(name, sizeof name, "/proc/%u/mem", pid);
    int memory = open(name, O_RDONLY);
    if (memory < 0) {
        if (errno != ENOENT && errno != ESRCH)
            report_text(DEED_UNSEEN, "a process's memory cannot be read");
        return 0;
    }
    ssize_t got = pread(memory, out, size, (off_t)address);
    close(memory);
    return got < 0 ? 0 : (size_t)got;
}

static bool peek_path(unsigned pid, uint64_t address, char path[PATH_MAX])
{
    size_t got = peek(pid, address, path, USUAL_PATH);
    if (got == USUAL_PATH && !memchr(path, '\0', got))
        got = peek(pid, address, path, PATH_MAX);
    return memchr(path, '\0', got);
}

static bool read_link(const char *name, char *out)
{
    ssize_t len = readlink(name, out, PATH_MAX - 1);
    if (len > 0)
        out[len] = '\0';
    return len > 0;
}

/* Leaves `subject` as it is unless `route` leads somewhere. */
static bool find_real_path(const char *route, int flags, char *subject)
{
    int fd = open(route, O_PATH | (flags & O_NOFOLLOW));
    if (fd < 0)
        return false;
    char name[PROC_NAME_SIZE];
    snprintf(name, sizeof name, "/proc/thread-self/fd/%d", fd);
    struct stat status;
    /* The kernel adds this to the name of a mask, whose source is unlinked. */
    if (read_link(name, subject) && fstat(fd, &status) == 0 && status.st_nlink == 0) {
        char *last_word = strrchr(subject, ' ');
        if (last_word && !strcmp(last_word, " (deleted)"))
            *last_word = '\0';
    }
    close(fd);
    return true;
}

/* The error, if any, of creating `route`. Its folder's real path goes into `subject`. */
static int try_creating(char *route, char *subject)
{
    char *name = strrchr(route, '/');
    *name++ = '\0';
    const char *folder = *route ? route : "/";
    if (!find_real_path(folder, 0, subject))
        return errno;
    size_t len = strlen(subject);
    snprintf(subject + len, PATH_MAX, "/%s", name);
    return access(folder, W_OK) == 0 ? 0 : errno;
}

/* The init has the server's mounts and rights, so it can tell where a path leads and what the walls
 * will say. `route` is how the init gets there; `subject` is the path as the server knows it. */
static int try_path(char *route, int flags, int mode, char *subject)
{
    if (find_real_path(route, flags, subject))
        return access(route, mode) == 0 ? 0 : errno;
    return errno == ENOENT && (flags & O_CREAT) ? try_creating(route, subject) : errno;
}

/* What follows a prefix that means one thing to the server and another to the init, or NULL. */
static const char *within_own_proc(const char *path)
{
    static const char *const prefixes[] = {"/proc/self/", "/proc/thread-self/"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (!strncmp(path, prefixes[i], strlen(prefixes[i])))
            return path + strlen(prefixes[i]);
    return strncmp(path, "/dev/fd/", strlen("/dev/fd/")) ? NULL : path + strlen("/dev/");
}

static void check_guards_around(const char *path)
{
    for (char *const *guard = guarded.paths; *guard; guard++) {
        size_t len = strlen(*guard);
        if (!strncmp(path, *guard, len) && (path[len] == '\0' || path[len] == '/'))
            guarded.check(*guard);
    }
}

static void see_path(unsigned pid, enum deed_type type, int folder, uint64_t address, int flags)
{
    char path[PATH_MAX] = "", route[PATH_MAX + PROC_NAME_SIZE];
    if (!peek_path(pid, address, path))
        return;
    struct deed_message deed;
    deed.subject[0] = '\0';
    const char *own = within_own_proc(path), *slash = "";
    if (own) {
        snprintf(route, sizeof route, "/proc/%u/%.*s", pid, PATH_MAX, own);
    } else if (*path == '/') {
        snprintf(route, sizeof route, "%s", path);
    } else {
        int len = folder == AT_FDCWD
                      ? snprintf(route, PROC_NAME_SIZE, "/proc/%u/cwd", pid)
                      : snprintf(route, PROC_NAME_SIZE, "/proc/%u/fd/%d", pid, folder);
        read_link(route, deed.subject);
        slash = *path ? "/" : "";
        snprintf(route + len, PATH_MAX + 1, "%s%s", slash, path);
    }
    snprintf(deed.subject + strlen(deed.subject), PATH_MAX + 1, "%s%s", slash, path);

    int mode = type == DEED_EXEC ? X_OK : type == DEED_WRITE ? W_OK : R_OK;
    deed.type = (uint16_t)type;
    deed.error = (uint16_t)try_path(route, flags, mode, deed.subject);
    /* The init's route is longer than the server's, so these may be its own failures. */
    if (deed.error == ENAMETOOLONG || deed.error == ELOOP || deed.error == EMFILE)
        report_text(DEED_UNSEEN, "a path cannot be followed");
    else
        report(&deed, strlen(deed.subject));
    check_guards_around(deed.subject);
}

static void see_open(unsigned pid, int folder, uint64_t address, int flags)
{
    bool writes = flags & (O_ACCMODE | O_CREAT | O_TRUNC);
    see_path(pid, writes ? DEED_WRITE : DEED_READ, folder, address, flags);
}

static void see_connect(unsigned pid, uint64_t address, uint32_t size)
{
    struct deed_message deed = {.type = DEED_CONNECT};
    size_t most = sizeof(struct sockaddr_storage);
    size_t got = peek(pid, address, deed.subject, size < most ? size : most);
    if (got > 0)
        report(&deed, got);
}

static void see(const struct seccomp_notif *call)
{
    const __u64 *args = call->data.args;
    switch (call->data.nr) {
#ifdef SYS_open
    case SYS_open:
        see_open(call->pid, AT_FDCWD, args[0], (int)args[1]);
        break;
    case SYS_creat:
        see_open(call->pid, AT_FDCWD, args[0], O_CREAT);
        break;
#endif
    case SYS_openat:
        see_open(call->pid, (int)args[0], args[1], (int)args[2]);
        break;
    case SYS_execve:
        see_path(call->pid, DEED_EXEC, AT_FDCWD, args[0], 0);
        break;
    case SYS_execveat:
        see_path(call->pid, DEED_EXEC, (int)args[0], args[1], 0);
        break;
    default:
        see_connect(call->pid, args[1], (uint32_t)args[2]);
    }
}

static void *serve(void *unused)
{
    (void)unused;
    while (sem_wait(&listening) < 0) {
    }
    /* With descriptors of its own, the main thread can close none under it. */
    if (close_range(FIRST_FREE, ~0U, CLOSE_RANGE_UNSHARE) < 0)
        _exit(1);
    for (bool server_runs = false;;) {
        struct seccomp_notif call = {0};
        if (ioctl(LISTENER, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0) {
            if (errno != EINTR && errno != ENOENT)
                _exit(1);
            continue;
        }
        if (server_runs && call.pid != 1)
            see(&call);
        server_runs |= call.data.nr == SYS_execve;
        struct seccomp_notif_resp answer = {.id = call.id,
                                            .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        ioctl(LISTENER, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define SKIP_IF(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, count, 0)
#define SKIP_IF_ABOVE(value, count) BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, value, count, 0)
#define NOTIFY(call) SKIP_UNLESS(call, 1), RETURN(SECCOMP_RET_USER_NOTIF)

/* The allowlist beneath this filter refuses other architectures' calls. The kernel allows one
 * listener among a process's filters, so the server cannot put its own in front. */
static int load_filter(void)
{
    static struct sock_filter code[] = {
        LOAD(nr),
#ifdef SYS_open
        NOTIFY(SYS_open),
        NOTIFY(SYS_creat),
#endif
        NOTIFY(SYS_openat),
        NOTIFY(SYS_execve),
        NOTIFY(SYS_execveat),
        NOTIFY(SYS_connect),
        /* With lowered limits, the init could no longer look. Its threads are 1 and 2. */
        SKIP_UNLESS(SYS_prlimit64, 5),
        LOAD(args[0]),
        SKIP_IF(0, 2),
        SKIP_IF_ABOVE(2, 1),
        RETURN(SECCOMP_RET_ERRNO | EPERM),
        RETURN(SECCOMP_RET_ALLOW),
        /* This would close the process's memory to the init, so it succeeds and does nothing. */
        SKIP_UNLESS(SYS_prctl, 3),
        LOAD(args[0]),
        SKIP_UNLESS(PR_SET_DUMPABLE, 1),
        RETURN(SECCOMP_RET_ERRNO),
        RETURN(SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof code / sizeof *code, code};
    /* From Linux 5.19, a signal does not interrupt a call that is being looked at. */
    long listener = syscall(
        SYS_seccomp, SECCOMP_SET_MODE_FILTER,
        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, &program);
    if (listener < 0 && errno == EINVAL)
        listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                           &program);
    return (int)listener;
}

bool watch_start(int reports, const char *program, struct guards guards)
{
    guarded = guards;
    if (dup3(reports, REPORTS, O_CLOEXEC) < 0 || sem_init(&listening, 0, 0) < 0)
        return false;
    report_text(DEED_EXEC, program);

    /* The thread comes first, so that the filter is not on it. */
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    errno = pthread_create(&thread, &attributes, serve, NULL);
    if (errno)
        return false;
    int listener = load_filter();
    if (listener < 0 && errno == EBUSY) {
        report_text(DEED_UNSEEN, "everything: the host has a seccomp listener of its own");
        return true;
    }
    if (listener < 0 || dup3(listener, LISTENER, O_CLOEXEC) < 0)
        return false;
    ioctl(LISTENER, NOTIF_SET_FLAGS, SYNC_WAKE_UP); /* faster, where the kernel has it */
    return sem_post(&listening) == 0;
}
