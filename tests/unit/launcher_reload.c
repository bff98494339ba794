/* How the launcher follows the policy file. */
#include "launcher_support.h"

static void expect_policy(uint64_t generation, const char *part)
{
    expect_event(LAUNCHER_POLICY);
    assert_int_equal(site.event.generation, generation);
    assert_non_null(strstr(buffer_text(&site.event.text), part));
}

static void every_way_of_saving_is_noticed(void **state)
{
    (void)state;
    start_launcher("command: /bin/true");
    put_policy("policy.yaml", "command: /bin/true, args: [rewritten]");
    expect_policy(2, "rewritten");

    put_policy("new.yaml", "command: /bin/true, args: [renamed]");
    assert_int_equal(rename("new.yaml", "policy.yaml"), 0);
    expect_policy(3, "renamed");

    put_policy("target.yaml", "command: /bin/true, args: [linked]");
    assert_int_equal(symlink("target.yaml", "link") | rename("link", "policy.yaml"), 0);
    expect_policy(4, "linked");

    launcher_reload(site.launcher);
    expect_policy(5, "linked");
}

static void a_bad_policy_leaves_the_old_one_in_force(void **state)
{
    (void)state;
    start_launcher("command: /bin/true");
    put_file("policy.yaml", "sevrers: {}\n");
    expect_event(LAUNCHER_BAD_POLICY);
    assert_non_null(strstr(buffer_text(&site.event.text), "policy.yaml:1:1: "));
    spawn(1);
    expect_event(LAUNCHER_STARTED);
}

/* Every prefix of it is a valid policy, as one cut off before its `deny` would be. */
static void a_file_that_is_still_growing_is_not_loaded(void **state)
{
    (void)state;
    start_launcher("command: /bin/true");
    AUTO_CLOSE int fd = open("policy.yaml", O_WRONLY | O_APPEND);
    for (int i = 0; i < 100; i++) {
        dprintf(fd, "# line %d\n", i);
        usleep(8000);
    }
    expect_policy(2, "# line 99\n");
}

static void a_policy_larger_than_the_socket_arrives_whole(void **state)
{
    (void)state;
    start_launcher("command: /bin/true");
    AUTO_CLOSE int fd = open("policy.yaml", O_WRONLY | O_APPEND);
    dprintf(fd, "#%*s\n", 600000, "the end");
    expect_policy(2, "the end\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(every_way_of_saving_is_noticed),
        SITE_TEST(a_bad_policy_leaves_the_old_one_in_force),
        SITE_TEST(a_file_that_is_still_growing_is_not_loaded),
        SITE_TEST(a_policy_larger_than_the_socket_arrives_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
