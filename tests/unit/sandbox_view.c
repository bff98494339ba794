/* Views of awkward folders, built without starting anything. */
#include "test.h"

#include "base/memory.h"
#include "sandbox/view.h"

#include <elf.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>

enum { ABSENT = -1, ORDINARY_ID = 64123 };

static char site[32];

static const char *at(const char *name)
{
    static char paths[16][PATH_MAX];
    static size_t next;
    char *path = paths[next++ % ARRAY_LEN(paths)];
    snprintf(path, PATH_MAX, "%s/%s", site, name);
    return path;
}

#define ONE(name) ((struct strings){(const char *[]){at(name)}, 1})

static int open_site(void **state)
{
    (void)state;
    snprintf(site, sizeof site, "/tmp/postern-test-XXXXXX");
    return !mkdtemp(site) || chdir(site) || mkdir("state", 0700) || mkdir("work", 0700) ||
           mkdir("work/inner", 0700) || mkdir("other", 0700);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status, (void)type, (void)where;
    return remove(path);
}

static int close_site(void **state)
{
    (void)state;
    return chdir("/") || nftw(site, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* The kind of mount at `name`, or ABSENT. A failure leaves its words in `err`. */
static int kind_at(struct sandbox_spec spec, const char *name, struct error *err)
{
    AUTO_CLOSE int state_fd = open("state", O_PATH);
    CLEANUP(view_free) struct view view = {0};
    spec.command = spec.command ? spec.command : "/bin/true";
    spec.state_fd = state_fd;
    spec.writable = ONE("work");
    *err = (struct error){0};
    if (!view_build(&view, &spec, err))
        return ABSENT;
    const struct mount *mount = map_get(&view.mounts, str_from(at(name)));
    return mount ? (int)mount->kind : ABSENT;
}

static void expect_kind(struct sandbox_spec spec, const char *name, int kind)
{
    struct error err;
    int found = kind_at(spec, name, &err);
    assert_string_equal(err.message, "");
    assert_int_equal(found, kind);
}

static void expect_refusal(struct sandbox_spec spec, const char *why)
{
    struct error err;
    kind_at(spec, "", &err);
    if (!strstr(err.message, why))
        fail_msg("got \"%s\", wanted \"%s\"", err.message, why);
}

static void links_are_followed_only_outside_write_grants(void **state)
{
    (void)state;
    assert_int_equal(symlink("work/../other", "alias") | symlink("../other", "work/trap") |
                         symlink("work/trap", "indirect") | symlink("loop", "loop") |
                         symlink("state", "private") | symlink("/", "top"),
                     0);
    expect_kind((struct sandbox_spec){.read = ONE("alias")}, "alias", MOUNT_LINK);
    expect_kind((struct sandbox_spec){.read = ONE("alias")}, "other", MOUNT_READ);
    expect_refusal((struct sandbox_spec){.read = ONE("indirect")}, "trap is a symbolic link");
    expect_refusal((struct sandbox_spec){.hide = ONE("work/trap/x")}, "trap is a symbolic link");
    expect_refusal((struct sandbox_spec){.read = ONE("loop")}, "too many levels");
    expect_refusal((struct sandbox_spec){.read = ONE("private")}, "in the state folder");
    expect_refusal((struct sandbox_spec){.read = ONE("top")}, "cannot be granted");
}

static void grants_add_up_and_hiding_wins(void **state)
{
    (void)state;
    expect_kind((struct sandbox_spec){.read = ONE("work"), .write = ONE("work")}, "work",
                MOUNT_WRITE);
    expect_kind((struct sandbox_spec){.read = ONE("work/inner"), .write = ONE("work")},
                "work/inner", ABSENT);
    expect_kind((struct sandbox_spec){.write = ONE("work/inner"), .hide = ONE("work")},
                "work/inner", ABSENT);
    expect_kind((struct sandbox_spec){.read = ONE("work"), .hide = ONE("work")}, "work", ABSENT);
    expect_kind((struct sandbox_spec){.read = ONE("work"), .hide = ONE("wor")}, "work", MOUNT_READ);
}

static void protection_is_never_skipped_quietly(void **state)
{
    (void)state;
    assert_int_equal(mkdir("work/inner/.git", 0700) | mkdir("work/inner/.git/hooks", 0700), 0);
    expect_kind((struct sandbox_spec){.write = ONE("work/inner/.git")}, "work/inner/.git/hooks",
                MOUNT_READ);

    assert_int_equal(chmod("work/inner", 0), 0);
    expect_refusal((struct sandbox_spec){.write = ONE("work")}, "cannot search");
    expect_refusal((struct sandbox_spec){.hide = ONE("work/inner/.env")}, "Permission denied");
    assert_int_equal(chmod("work/inner", 0700), 0);

    assert_int_equal(symlink("inner", "work/.mcp.json"), 0);
    expect_refusal((struct sandbox_spec){.write = ONE("work")}, ".mcp.json read-only");
}

static void put_program(const char *name, mode_t mode, const char *start, const char *rest)
{
    AUTO_CLOSE int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, mode);
    assert_true(dprintf(fd, "%s%s\n", start, rest) > 0);
}

static void a_first_line_gets_a_server_only_a_compiled_interpreter(void **state)
{
    (void)state;
    put_program("other/key", 0600, "secret", "");
    put_program("other/script", 0700, "#!/bin/sh", "");
    put_program("other/core", 0600, ELFMAG, "");
    put_program("other/runtime", 0700, ELFMAG, "");
    put_program("work/runtime", 0700, ELFMAG, "");
    static const char *const refused[][2] = {{"other/key", "needs a read grant"},
                                             {"other/script", "needs a read grant"},
                                             {"other/core", "needs a read grant"},
                                             {"work/runtime", "is in a write grant"}};
    for (size_t i = 0; i < ARRAY_LEN(refused); i++) {
        put_program("server", 0700, "#!/usr/bin/env -S -u ", at(refused[i][0]));
        expect_refusal((struct sandbox_spec){.command = at("server")}, refused[i][1]);
    }
    put_program("server", 0700, "#!", at("other/runtime"));
    expect_kind((struct sandbox_spec){.command = at("server")}, "other/runtime", MOUNT_READ);
}

int main(void)
{
    struct error err; /* root could read a locked folder */
    if (!account_become((struct account){ORDINARY_ID, ORDINARY_ID}, &err))
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(links_are_followed_only_outside_write_grants, open_site,
                                        close_site),
        cmocka_unit_test_setup_teardown(grants_add_up_and_hiding_wins, open_site, close_site),
        cmocka_unit_test_setup_teardown(a_first_line_gets_a_server_only_a_compiled_interpreter,
                                        open_site, close_site),
        cmocka_unit_test_setup_teardown(protection_is_never_skipped_quietly, open_site, close_site),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
