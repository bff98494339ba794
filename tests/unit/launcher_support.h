/* For tests that drive a real launcher: a temporary site, and running as each kind of user. */
#ifndef TESTS_LAUNCHER_SUPPORT_H
#define TESTS_LAUNCHER_SUPPORT_H

#include "test.h"

#include "base/file.h"
#include "base/memory.h"
#include "launcher/launcher.h"
#include "launcher/privilege.h"
#include "sandbox/account.h"

#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { PATIENCE_MS = 20000, ORDINARY_ID = 64123 };

/* Tests run with the site as their working folder. */
static struct {
    char folder[32], policy[64], state[64];
    struct config_origin origin;
    int state_fd;
    struct launcher *launcher;
    struct launcher_event event;
} site;

static inline void put_file(const char *path, const char *text)
{
    struct error err;
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0700);
    assert_true(fd_write_all(fd, str_from(text), &err));
}

static inline int open_site(void **state)
{
    (void)state;
    snprintf(site.folder, sizeof site.folder, "/tmp/postern-test-XXXXXX");
    if (!mkdtemp(site.folder) || chdir(site.folder) < 0)
        return -1;
    snprintf(site.policy, sizeof site.policy, "%s/policy.yaml", site.folder);
    snprintf(site.state, sizeof site.state, "%s/state", site.folder);
    site.origin = (struct config_origin){site.policy, site.state, site.folder};
    site.event = (struct launcher_event){.input = -1, .output = -1, .errors = -1, .reports = -1};
    struct error err;
    return state_folder_open(site.state, true, &site.state_fd, &err) ? 0 : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int type,
                               struct FTW *where)
{
    (void)status, (void)type, (void)where;
    return remove(path);
}

static inline int close_site(void **state)
{
    (void)state;
    launcher_event_free(&site.event);
    launcher_stop(&site.launcher);
    close_slot(&site.state_fd);
    return chdir("/") || nftw(site.folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

#define SITE_TEST(test) cmocka_unit_test_setup_teardown(test, open_site, close_site)

static inline void await_input(int fd)
{
    assert_int_equal(poll(&(struct pollfd){fd, POLLIN, 0}, 1, PATIENCE_MS), 1);
}

/* Into site.event. */
static inline enum launcher_event_type next_event(void)
{
    launcher_event_free(&site.event);
    while (!launcher_receive(site.launcher, &site.event))
        await_input(launcher_fd(site.launcher));
    return site.event.type;
}

static inline void expect_event(enum launcher_event_type type)
{
    if (next_event() != type)
        fail_msg("got event %d, wanted %d: %s", site.event.type, type,
                 buffer_text(&site.event.text));
}

/* A policy in which the client `c` may use the server `s`, given as the inside of a mapping. */
static inline void put_policy(const char *path, const char *server)
{
    AUTO_FREE char *text = format_text("servers: {s: {%s}}\n"
                                       "scopes: {all: [{server: s, tools: ['*']}]}\n"
                                       "clients: {c: {scopes: [all]}, idle: {scopes: []}}\n",
                                       server);
    put_file(path, text);
}

static inline void start_launcher(const char *server)
{
    struct error err;
    put_policy(site.policy, server);
    assert_true(launcher_start(&site.origin, site.state_fd, &site.launcher, &err));
    expect_event(LAUNCHER_POLICY);
}

static inline void spawn(uint64_t id)
{
    launcher_spawn(site.launcher, &(struct spawn_request){id, 1, "s", "u", "c", false});
}

/* Runs the tests, and under root runs them again as an ordinary user. */
static inline int for_each_user(int (*run)(void))
{
    struct error err;
    int failed = run();
    if (geteuid() != 0)
        return failed;
    if (!account_become((struct account){ORDINARY_ID, ORDINARY_ID}, &err))
        return 1;
    prctl(PR_SET_DUMPABLE, 1);
    return failed + run();
}

#endif
