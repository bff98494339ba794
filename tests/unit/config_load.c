/* The checks that look at real files. */
#include "config_fixture.h"

#include "base/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

static char root[] = "/tmp/postern-config-XXXXXX";

static void put(const char *path, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0700);
    struct error err;
    assert_true(fd_write_all(fd, str_from(text), &err));
}

static int build_tree(void **state)
{
    (void)state;
    static const char *const folders[] = {"etc", "data", "code", "state", "state/sub", "tls"};
    assert_non_null(mkdtemp(root));
    assert_int_equal(chdir(root), 0);
    for (size_t i = 0; i < ARRAY_LEN(folders); i++)
        assert_int_equal(mkdir(folders[i], 0700), 0);
    put("code/run", "");
    put("tls/pem", "");
    AUTO_FREE char *code = format_text("%s/code", root);
    return symlink("../etc", "data/to-etc") || symlink(code, "data/to-code") ||
           symlink("../state", "data/to-state");
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_tree(void **state)
{
    (void)state;
    return nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

/* An empty `want` means that the policy is valid. */
static void expect(const char *name, const char *want)
{
    AUTO_FREE char *path = format_text("%s/etc/%s", root, name);
    AUTO_FREE char *state = format_text("%s/state", root);
    AUTO_BUFFER struct buffer text = {0}, problems = {0};
    struct policy *policy =
        config_load(&(struct config_origin){path, state, root}, &text, &problems);
    if (!policy != !!want[0] || !strstr(buffer_text(&problems), want))
        fail_msg("%s: wanted \"%s\", got \"%s\"", buffer_text(&text), want, buffer_text(&problems));
    policy_release(&policy);
}

static void grants_that_would_undo_the_sandbox_are_refused(void **state)
{
    (void)state;
    static const struct {
        const char *server, *pem, *want;
    } rows[] = {
        {"command: missing, read: [., ../data], write: ../data", "", ""},
        {"command: x, write: .", "", "covers the policy file"},
        {"command: x, write: ..", "", "covers the policy file"},
        {"command: x, write: ../data/to-etc", "", "covers the policy file"},
        {"command: ../code/run, write: ../code", "", "the code of the server \"s\""},
        {"command: ../data/to-code/run, write: ../code", "", "the code of the server \"s\""},
        {"command: ../data/to-code/run, write: ../data", "", "the code of the server \"s\""},
        {"command: ../code/not-yet, write: ../code", "", "the code of the server \"s\""},
        {"command: run, write: ../code", "", "the code of the server \"s\""},
        {"command: /x/python3.11, args: [-u, ../code/run], write: ../code", "",
         "the code of the server \"s\""},
        {"command: /x/node, args: [-r, a, ../code/run], write: ../code", "",
         "the code of the server \"s\""},
        {"command: /x/node, args: [../code/run, ../data], write: ../data", "", ""},
        {"command: x, read: /", "", "covers /run"},
        {"command: x, read: /run", "", "covers /run"},
        {"command: x, read: /proc/self", "", "is in /proc"},
        {"command: x, write: /dev/null", "", "is in /dev"},
        {"command: x, read: ../state", "", "in the state folder"},
        {"command: x, read: ../data/to-state/sub", "", "in the state folder"},
        {"command: x, read: ../nothing", "", "does not exist"},
        {"command: x, hide: ../nothing", "", ""},
        {"command: x, read: ../tls", "../tls/pem", "exposes the TLS key"},
        {"command: x, read: ../tls, hide: ../tls/pem", "../tls/pem", ""},
        {"command: x, write: ../tls, hide: ../tls/pem", "../tls/pem", "covers the TLS key"},
        {"command: x", "../tls/nothing", "cannot read"},
        {"command: x", "../tls", "not a file"},
    };
    AUTO_FREE char *code = format_text("%s/code", root);
    assert_int_equal(setenv("PATH", code, 1), 0);
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        AUTO_BUFFER struct buffer text = {0};
        buffer_printf(&text, "servers: {s: {%s}}\n", rows[i].server);
        if (rows[i].pem[0])
            buffer_printf(&text, "tls: {certificate: %s, key: %s}\n", rows[i].pem, rows[i].pem);
        put("etc/policy.yaml", buffer_text(&text));
        expect("policy.yaml", rows[i].want);
    }
}

static void a_scope_cannot_grant_another_servers_code(void **state)
{
    (void)state;
    put("etc/policy.yaml", "servers: {a: {command: ~/code/run}, b: {command: /x}}\n"
                           "scopes: {w: [{server: b, write: [~/data, ~/code]}]}\n");
    expect("policy.yaml", "policy.yaml:2:42: a write grant");
}

static void no_grant_can_replace_an_engine_or_postern(void **state)
{
    (void)state;
    AUTO_FREE char *path = format_text("%s/data/bin:/usr/bin", root);
    assert_int_equal(setenv("PATH", path, 1), 0);
    put("etc/policy.yaml", "servers: {s: {command: /x, write: ~/data}}\n");
    expect("policy.yaml", "where bwrap is looked for");

    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *text = format_text("servers: {s: {command: /x, write: '%s'}}\n", self);
    put("etc/policy.yaml", text);
    expect("policy.yaml", "Postern's own program");
}

static void a_missing_policy_is_an_error(void **state)
{
    (void)state;
    expect("absent.yaml", "absent.yaml:1:1: cannot read the policy");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(grants_that_would_undo_the_sandbox_are_refused),
        cmocka_unit_test(a_scope_cannot_grant_another_servers_code),
        cmocka_unit_test(no_grant_can_replace_an_engine_or_postern),
        cmocka_unit_test(a_missing_policy_is_an_error),
    };
    return cmocka_run_group_tests(tests, build_tree, remove_tree);
}
