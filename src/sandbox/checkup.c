#include "sandbox/checkup.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "sandbox/cgroup.h"
#include "sandbox/sandbox.h"
#include "sandbox/wipe.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>

#define SITE "site"
#define PROGRAM CANARY_READ "/canary"
#define STATE "state"

enum { PATIENCE_SECONDS = 20, GLANCE_MS = 5, MAX_OUTPUT = 400 };

/* In a private folder. Inside it modes allow everything, so that only the sandbox refuses. */
struct site {
    char *folder, *path;
    int folder_fd, fd, state_fd, unix_listener, tcp_listener;
    unsigned port;
};

/* The canary is run from it, which a mount with noexec would refuse. */
static bool make_folder(struct site *site, struct error *err)
{
    const char *const places[] = {getenv("TMPDIR"), "/tmp", "/var/tmp", getenv("HOME")};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        AUTO_FREE char *place = places[i] ? realpath(places[i], NULL) : NULL;
        struct statvfs mount;
        if (!place || statvfs(place, &mount) < 0 || (mount.f_flag & ST_NOEXEC))
            continue;
        AUTO_FREE char *folder = format_text("%s/postern-doctor-XXXXXX", place);
        if (!mkdtemp(folder))
            continue;
        site->path = format_text("%s/" SITE, folder);
        site->folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
        site->folder = TAKE(folder);
        return true;
    }
    return error_set(err, "no temporary folder allows writing and running; set TMPDIR to one");
}

static int add_folder(int parent, const char *name)
{
    if (mkdirat(parent, name, 0) < 0 || fchmodat(parent, name, ACCESSPERMS, 0) < 0)
        return -1;
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool add_file(const struct site *site, const char *name, struct str bytes, struct error *err)
{
    AUTO_CLOSE int fd = openat(site->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
    if (fd < 0 || fchmod(fd, ACCESSPERMS) < 0)
        return error_errno(err, "cannot create %s/%s", site->path, name);
    return fd_write_all(fd, bytes, err) || error_wrap(err, "%s/%s", site->path, name);
}

static bool add_files(struct site *site, struct error *err)
{
    site->fd = add_folder(site->folder_fd, SITE);
    site->state_fd = add_folder(site->fd, STATE);
    AUTO_CLOSE int readable = add_folder(site->fd, CANARY_READ);
    AUTO_CLOSE int writable = add_folder(site->fd, CANARY_WRITE);
    if (site->state_fd < 0 || readable < 0 || writable < 0)
        return error_errno(err, "cannot fill %s", site->folder);
    return add_file(site, PROGRAM, (struct str){canary_image, canary_image_size}, err) &&
           add_file(site, CANARY_OUTSIDE, STR("text"), err) &&
           add_file(site, CANARY_SHOWN, STR("text"), err) &&
           add_file(site, CANARY_HIDDEN, STR("text"), err);
}

static int listen_on(const void *address, socklen_t len)
{
    AUTO_CLOSE int fd =
        socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && bind(fd, address, len) == 0 && listen(fd, SOMAXCONN) == 0 ? TAKE_FD(fd) : -1;
}

static bool add_listeners(struct site *site, struct error *err)
{
    struct sockaddr_un path = {.sun_family = AF_UNIX};
    struct fd_path name = fd_path(site->fd, CANARY_SOCKET);
    memcpy(path.sun_path, name.text, strlen(name.text));
    site->unix_listener = listen_on(&path, sizeof path);
    if (site->unix_listener < 0 || chmod(name.text, ACCESSPERMS) < 0)
        return error_errno(err, "cannot listen in %s", site->path);

    struct sockaddr_in port = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    site->tcp_listener = listen_on(&port, sizeof port);
    if (site->tcp_listener < 0 ||
        getsockname(site->tcp_listener, &port, &(socklen_t){sizeof port}) < 0)
        return error_errno(err, "cannot listen on loopback");
    site->port = ntohs(port.sin_port);
    return true;
}

static void site_remove(struct site *site)
{
    struct error only_litter;
    if (site->folder && wipe_pending(site->folder_fd, SITE, &only_litter))
        rmdir(site->folder);
    close_slot(&site->folder_fd);
    close_slot(&site->fd);
    close_slot(&site->state_fd);
    close_slot(&site->unix_listener);
    close_slot(&site->tcp_listener);
    free(site->folder);
    free(site->path);
}

static bool start(const char *engine, const struct site *site, struct sandbox **out,
                  struct error *err)
{
    struct accounts accounts;
    if (!accounts_find(&accounts, err))
        return false;
    AUTO_FREE char *program = format_text("%s/" PROGRAM, site->path);
    AUTO_FREE char *readable = format_text("%s/" CANARY_READ, site->path);
    AUTO_FREE char *writable = format_text("%s/" CANARY_WRITE, site->path);
    AUTO_FREE char *hidden = format_text("%s/" CANARY_HIDDEN, site->path);
    AUTO_FREE char *port = format_text("%u", site->port);
    struct sandbox_spec spec = {
        .engine = engine,
        .command = program,
        .args = {(const char *[]){site->path, port}, 2},
        .read = {(const char *[]){readable}, 1},
        .write = {(const char *[]){writable}, 1},
        .hide = {(const char *[]){hidden}, 1},
        .account = accounts.sandbox,
        .state_fd = site->state_fd,
    };
    return sandbox_start(&spec, out, err);
}

static bool await_end(struct sandbox *sandbox)
{
    int64_t deadline = clock_steady() + PATIENCE_SECONDS * SECOND;
    while (!sandbox_reap(sandbox)) {
        if (clock_steady() > deadline)
            return false;
        if (poll(&(struct pollfd){.fd = sandbox->control, .events = POLLIN}, 1, GLANCE_MS) > 0)
            sandbox_listen(sandbox);
    }
    return true;
}

/* The canary says less than a pipe holds. */
static void read_waiting(int fd, struct buffer *out)
{
    ssize_t got = read(fd, buffer_reserve(out, MAX_OUTPUT), MAX_OUTPUT);
    out->len += got > 0 ? (size_t)got : 0;
}

static bool hear_canary(struct sandbox *sandbox, bool held[WALL_COUNT], struct error *err)
{
    if (!await_end(sandbox)) {
        sandbox_kill(sandbox);
        await_end(sandbox);
        return error_set(err, "the sandbox did not finish within %d seconds", PATIENCE_SECONDS);
    }
    AUTO_BUFFER struct buffer said = {0};
    read_waiting(sandbox->output, &said);
    if (said.len == WALL_COUNT) {
        for (int wall = 0; wall < WALL_COUNT; wall++)
            held[wall] = said.data[wall] == CANARY_HELD;
        return true;
    }
    said.len = 0;
    read_waiting(sandbox->errors, &said);
    struct str complaint = str_trim(buffer_str(&said));
    AUTO_BUFFER struct buffer end = {0};
    sandbox_explain(sandbox, &end);
    if (sandbox_detail(sandbox).len > 0) {
        buffer_add(&end, STR(": "));
        text_add_visible(&end, sandbox_detail(sandbox));
    }
    return error_set(err, "%s%s%.*s", buffer_text(&end), complaint.len ? ": " : "",
                     STR_ARG(complaint));
}

bool checkup_run(const char *engine, bool held[WALL_COUNT], struct error *err)
{
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return error_errno(err, "cannot become a subreaper");
    CLEANUP(site_remove) struct site site = {NULL, NULL, -1, -1, -1, -1, -1, 0};
    if (!make_folder(&site, err) || !add_files(&site, err) || !add_listeners(&site, err))
        return false;
    cgroups_open(0);
    struct sandbox *sandbox = NULL;
    bool heard = start(engine, &site, &sandbox, err) && hear_canary(sandbox, held, err);
    sandbox_free(&sandbox);
    cgroups_close();
    return heard;
}
