/* Real sandboxes through launcher.h: how they start, how they end, and what is said of it. */
#include "launcher_support.h"

#include <signal.h>
#include <sys/resource.h>

#define SHELL(script) "command: /bin/sh, args: [-c, '" script "']"

static void expect_output(int fd, const char *want)
{
    char got[256] = "";
    for (size_t len = 0; len < strlen(want);) {
        await_input(fd);
        ssize_t more = read(fd, got + len, sizeof got - 1 - len);
        if (more <= 0)
            break;
        len += (size_t)more;
    }
    assert_string_equal(got, want);
}

static void expect_end(const char *why)
{
    if (next_event() == LAUNCHER_STARTED)
        next_event();
    assert_int_equal(site.event.type, LAUNCHER_ENDED);
    if (!strstr(buffer_text(&site.event.text), why))
        fail_msg("ended with \"%s\", wanted \"%s\"", site.event.text.data, why);
}

static void stdio_works_also_by_name(void **state)
{
    (void)state;
    start_launcher(SHELL("read x </dev/stdin; echo out $x >/dev/stdout; echo err >/dev/stderr"));
    spawn(1);
    expect_event(LAUNCHER_STARTED);
    assert_non_null(strstr(site.event.engine_version, "bubblewrap"));
    assert_int_equal(write(site.event.input, "in\n", 3), 3);
    expect_output(site.event.output, "out in\n");
    expect_output(site.event.errors, "err\n");
    expect_end("exited with status 0");
}

static void endings_are_explained(void **state)
{
    (void)state;
    static const struct {
        const char *server, *removed, *why;
    } cases[] = {
        {SHELL("exit 3"), NULL, "exited with status 3"},
        {SHELL("exit 139"), NULL, "exited with status 139"},
        {SHELL("kill -SEGV $$"), NULL, "killed by SIGSEGV"},
        {SHELL("kill -KILL 1; kill -STOP 1; exit 4"), NULL, "exited with status 4"},
        {"command: ./gone", "gone", "command not found: /tmp/"},
        {"command: /bin/true, read: [gone]", "gone", "/gone: No such file or directory"},
        {"command: ./orphan", NULL, "its sandbox cannot be made; the gateway's log has more"},
        {SHELL("prlimit -p 1 -n3 || prlimit -p 2 -n3 || prlimit -p $$ -n9 && exit 5$(ulimit -n)"),
         NULL, "exited with status 59"},
        {"command: ./windows", NULL, "Windows line end"},
        {"command: ./text", NULL, "Exec format error"},
    };
    put_file("orphan", "#!/no/such/interpreter\n");
    put_file("windows", "#!/bin/sh\r\n");
    put_file("text", "words\n");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        put_file("gone", "");
        start_launcher(cases[i].server);
        if (cases[i].removed)
            unlink(cases[i].removed);
        spawn(1);
        expect_end(cases[i].why);
        launcher_stop(&site.launcher);
    }
}

static void a_command_is_found_through_path_links_and_interpreters(void **state)
{
    (void)state;
    assert_int_equal(mkdir("bin", 0700) | mkdir("lib", 0700) | mkdir("runtime", 0700), 0);
    put_file("runtime/interpreter", "#!/bin/sh\nexec /bin/sh \"$@\"\n");
    put_file("lib/real", "#!/usr/bin/env interpreter\nls \"${0%/*}/../lib\"\n");
    put_file("lib/neighbour", "");
    assert_int_equal(symlink("../lib/real", "bin/tool"), 0);
    AUTO_FREE char *path = format_text("%s/bin:%s/runtime:/usr/bin", site.folder, site.folder);
    setenv("PATH", path, 1);

    start_launcher("command: tool, read: [runtime]");
    spawn(1);
    expect_event(LAUNCHER_STARTED);
    expect_output(site.event.output, "real\n");
    expect_end("exited with status 0");
    unlink("bin/tool");
    spawn(2);
    expect_end("command not found: tool");
}

static void a_server_cannot_reach_the_launchers_limit_on_descriptors(void **state)
{
    (void)state;
    struct rlimit files;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
    if (files.rlim_max < 2048)
        skip(); /* half would be too few for a server */
    AUTO_FREE char *half = format_text("%lu\n", files.rlim_max / 2);
    start_launcher(SHELL("ulimit -Hn"));
    spawn(1);
    expect_event(LAUNCHER_STARTED);
    expect_output(site.event.output, half);
}

static void ending_goes_from_gentle_to_forced(void **state)
{
    (void)state;
    static const struct {
        const char *server, *why;
        bool at_once;
    } cases[] = {
        {SHELL("echo up; cat"), "exited with status 0", false},
        {SHELL("echo up; exec sleep 60"), "killed by SIGTERM", false},
        {SHELL("trap \"\" TERM; echo up; sleep 60"), "killed by the gateway", false},
        {SHELL("echo up; sleep 60"), "killed by the gateway", true},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        start_launcher(cases[i].server);
        spawn(1);
        expect_event(LAUNCHER_STARTED);
        expect_output(site.event.output, "up\n");
        close_slot(&site.event.input);
        launcher_end(site.launcher, 1, cases[i].at_once);
        expect_end(cases[i].why);
        launcher_stop(&site.launcher);
    }
}

static void requests_outside_the_policy_are_refused(void **state)
{
    (void)state;
    char long_name[300] = "";
    memset(long_name, 'x', sizeof long_name - 1);
    const struct {
        struct spawn_request request;
        const char *why;
    } cases[] = {
        {{1, 2, "s", "u", "c", false}, "the policy has changed"},
        {{2, 1, "other", "u", "c", false}, "does not give"},
        {{3, 1, "s", "u", "other", false}, "does not give"},
        {{4, 1, "s", "u", "idle", true}, "does not give"},
        {{5, 1, "s", "", "c", false}, "a name must be"},
        {{6, 1, "s", "a\nb", "c", false}, "a name must be"},
        {{7, 1, "s", long_name, "c", false}, "a name must be"},
    };
    start_launcher("command: /bin/true");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        launcher_spawn(site.launcher, &cases[i].request);
        expect_end(cases[i].why);
        assert_int_equal(site.event.id, cases[i].request.id);
        assert_int_equal(site.event.stale, i == 0);
    }
}

static void a_remote_server_is_not_started(void **state)
{
    (void)state;
    start_launcher("url: 'https://a.test'");
    spawn(1);
    expect_end("no program to start");
}

static void an_id_in_use_ends_the_launcher(void **state)
{
    (void)state;
    start_launcher(SHELL("sleep 60"));
    spawn(1);
    expect_event(LAUNCHER_STARTED);
    spawn(1);
    expect_end("killed by the gateway");
    expect_event(LAUNCHER_GONE);
}

static void a_home_stays_inside_the_state_folder(void **state)
{
    (void)state;
    start_launcher(SHELL("echo >file"));
    assert_int_equal(mkdir("elsewhere", 0700) | symlink("../elsewhere", "state/homes"), 0);
    spawn(1);
    expect_end("cannot open the server's HOME");
    assert_int_equal(rmdir("elsewhere") | unlink("state/homes"), 0);

    launcher_spawn(site.launcher, &(struct spawn_request){2, 1, "s", "../u", "c", false});
    expect_end("exited with status 0");
    assert_int_equal(access("state/homes/%2E.%2Fu/c/s/file", F_OK), 0);

    launcher_spawn(site.launcher, &(struct spawn_request){3, 1, "s", "u", "c", true});
    expect_end("exited with status 0");
    assert_int_equal(access("state/homes/u", F_OK), -1);
}

static void a_burst_larger_than_the_socket_is_answered(void **state)
{
    (void)state;
    enum { BURST = 3000 };
    start_launcher("command: /bin/true");
    for (uint64_t id = 0; id < BURST; id++)
        launcher_spawn(site.launcher, &(struct spawn_request){id, 0, "s", "u", "c", false});
    for (uint64_t id = 0; id < BURST; id++) {
        expect_event(LAUNCHER_ENDED);
        assert_int_equal(site.event.id, id);
    }
}

static pid_t only_child(void)
{
    struct error err;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *folder = format_text("/proc/%d/task/%d/children", getpid(), getpid());
    if (!file_read(AT_FDCWD, folder, KIB, &text, &err))
        return 0;
    return (pid_t)strtol(buffer_text(&text), NULL, 10);
}

/* This process adopts every orphan, so having no child left means that nothing is left. */
static void nothing_outlives_a_killed_launcher_even_mid_start(void **state)
{
    (void)state;
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    for (int round = 0; round < 30; round++) {
        start_launcher(SHELL("setsid sleep 60 & sleep 60"));
        pid_t launcher = only_child();
        if (!launcher) {
            print_message("this kernel does not list a process's children\n");
            skip();
        }
        for (uint64_t id = 0; id < 3; id++)
            spawn(id);
        usleep((useconds_t)pick(30000));
        kill(launcher, SIGKILL);
        while (next_event() != LAUNCHER_GONE)
            continue;
        launcher_stop(&site.launcher);
        for (int waited = 0; waitpid(-1, NULL, WNOHANG) >= 0; waited++) {
            assert_true(waited < PATIENCE_MS);
            usleep(1000);
        }
    }
}

static int run(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(stdio_works_also_by_name),
        SITE_TEST(endings_are_explained),
        SITE_TEST(a_command_is_found_through_path_links_and_interpreters),
        SITE_TEST(a_server_cannot_reach_the_launchers_limit_on_descriptors),
        SITE_TEST(ending_goes_from_gentle_to_forced),
        SITE_TEST(requests_outside_the_policy_are_refused),
        SITE_TEST(a_remote_server_is_not_started),
        SITE_TEST(an_id_in_use_ends_the_launcher),
        SITE_TEST(a_home_stays_inside_the_state_folder),
        SITE_TEST(a_burst_larger_than_the_socket_is_answered),
        SITE_TEST(nothing_outlives_a_killed_launcher_even_mid_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
    return for_each_user(run);
}
