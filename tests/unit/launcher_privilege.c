/* The state folder, and what is left of the gateway's rights. */
#include "launcher_support.h"

#include "base/database.h"

#include <linux/capability.h>
#include <linux/keyctl.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>

static void expect_refusal(const char *path, const char *why)
{
    struct error err;
    int fd;
    assert_false(state_folder_open(path, true, &fd, &err));
    if (!strstr(err.message, why))
        fail_msg("refused with \"%s\", wanted \"%s\"", err.message, why);
}

static struct stat status_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status;
}

static void expect_private(const char *path)
{
    struct error err;
    struct accounts accounts;
    AUTO_CLOSE int fd = -1;
    assert_true(accounts_find(&accounts, &err) && state_folder_open(path, true, &fd, &err));
    assert_int_equal(status_of(path).st_mode & 07777, 0700);
    assert_int_equal(status_of(path).st_uid, accounts.gateway.uid);
    assert_int_not_equal(accounts.gateway.uid, 0);
}

static void new_empty_and_restored_folders_become_private(void **state)
{
    (void)state;
    expect_private("a/b/new");
    assert_int_equal(mkdir("empty", 0755) | mkdir("restored", 0755), 0);
    expect_private("empty");

    put_file("outside", "");
    put_file("restored/state.db", "");
    assert_int_equal(symlink("../outside", "restored/soft") | link("outside", "restored/hard"), 0);
    expect_private("restored");
    assert_int_equal(status_of("restored/state.db").st_uid, status_of("restored").st_uid);
    assert_int_equal(status_of("outside").st_uid, geteuid());
}

static void other_folders_are_left_as_they_are(void **state)
{
    (void)state;
    assert_int_equal(mkdir("shared", 0700) | chmod("shared", 0777), 0);
    expect_refusal("shared", "other users can write");

    assert_int_equal(mkdir("documents", 0700) | chmod("documents", 0755), 0);
    put_file("documents/letter", "");
    expect_refusal("documents", "holds other files");
    assert_int_equal(status_of("documents").st_mode & 07777, 0755);
    assert_int_equal(status_of("documents").st_uid, geteuid());

    if (geteuid() == 0) {
        assert_int_equal(mkdir("theirs", 0700) | chown("theirs", ORDINARY_ID, ORDINARY_ID), 0);
        expect_refusal("theirs", "belongs to uid");
    }
}

static void root_trusts_no_path_that_the_gateway_can_change(void **state)
{
    (void)state;
    if (geteuid() != 0)
        skip(); /* the gateway is the admin */
    assert_int_equal(mkdir("system", 0755) | symlink("../system", "state/next"), 0);
    expect_refusal("state/next", "can change state");
    assert_int_equal(status_of("system").st_uid, 0);

    struct error err;
    put_policy("state/policy.yaml", "command: /bin/true");
    assert_int_equal(symlink("state/policy.yaml", site.policy), 0);
    assert_true(launcher_start(&site.origin, site.state_fd, &site.launcher, &err));
    expect_event(LAUNCHER_BAD_POLICY);
    assert_non_null(strstr(buffer_text(&site.event.text), "out of the gateway's reach"));
}

static void expect_of_child(const char *(*find_fault)(void))
{
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        const char *fault = find_fault();
        if (fault)
            print_error("wrong: %s\n", fault);
        exit(fault != NULL); /* not _exit: LeakSanitizer has to work here too */
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static const char *try_keeping_rights(void)
{
    struct error err;
    long keyring = syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL);
    if (prctl(PR_SET_KEEPCAPS, 1) < 0 ||
        !account_become((struct account){ORDINARY_ID, ORDINARY_ID}, &err))
        return "switching";
    prctl(PR_SET_DUMPABLE, 1); /* for LeakSanitizer */
    if (keyring >= 0 &&
        keyring == syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_SESSION_KEYRING, 0))
        return "root's keyring";
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    return syscall(SYS_capget, &header, sets) < 0 || sets[0].permitted ? "capabilities" : NULL;
}

static void no_capability_or_key_comes_along(void **state)
{
    (void)state;
    if (geteuid() != 0)
        skip(); /* there are none to begin with */
    expect_of_child(try_keeping_rights);
}

static void *do_nothing(void *argument)
{
    return argument;
}

/* Returns the first thing that is not as it should be. */
static const char *try_confined(void)
{
    struct error err;
    if (!privilege_drop(&err) || !privilege_confine(&err))
        return "confining";
    if (geteuid() == 0 || setuid(0) == 0)
        return "root";
    if (execl("/bin/false", "false", NULL) == 0 || errno != ENOSYS)
        return "execve";
    if (fork() >= 0)
        return "fork";
    if (kill(getppid(), 0) == 0)
        return "signalling another process";

    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL))
        return "threads";
    CLEANUP(database_close) sqlite3 *db = NULL;
    struct schema schema = {(const char *[]){"CREATE TABLE t (x)"}, 1};
    if (!database_open(site.state_fd, "state.db", schema, &db, &err))
        return "SQLite";
    struct addrinfo *found;
    if (getaddrinfo("localhost", "80", NULL, &found))
        return "getaddrinfo";
    freeaddrinfo(found);
    return NULL;
}

static void the_gateway_can_work_but_start_nothing(void **state)
{
    (void)state;
    expect_of_child(try_confined);
}

static int run(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(new_empty_and_restored_folders_become_private),
        SITE_TEST(other_folders_are_left_as_they_are),
        SITE_TEST(root_trusts_no_path_that_the_gateway_can_change),
        SITE_TEST(no_capability_or_key_comes_along),
        SITE_TEST(the_gateway_can_work_but_start_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
    return for_each_user(run);
}
