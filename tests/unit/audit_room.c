/* A full disk, on a small tmpfs in a mount namespace of this process's own. */
#include "audit_fixture.h"

#include "base/file.h"
#include "base/memory.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

static bool may_mount;
static char text[MIB];

static bool write_to(const char *path, const char *content)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY);
    return fd >= 0 && fd_write_all(fd, str_from(content), &err);
}

static bool enter_namespace(void)
{
    AUTO_FREE char *uid_map = format_text("0 %u 1", getuid());
    AUTO_FREE char *gid_map = format_text("0 %u 1", getgid());
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && write_to("/proc/self/setgroups", "deny") &&
           write_to("/proc/self/uid_map", uid_map) && write_to("/proc/self/gid_map", gid_map) &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static void use_small_disk(void)
{
    if (!may_mount) {
        print_message("skipped: this user may not make a mount namespace\n");
        skip();
    }
    assert_int_equal(mount("tmpfs", folder_path, "tmpfs", 0, "size=24m"), 0);
    close(folder);
    folder = open(folder_path, O_RDONLY | O_DIRECTORY);
    assert_int_equal(umount2(folder_path, MNT_DETACH), 0); /* it lasts as long as `folder` */
}

static void fill_disk(off_t room)
{
    AUTO_CLOSE int fd = openat(folder, "filler", O_WRONLY | O_CREAT | O_APPEND, 0600);
    while (fd_write_all(fd, (struct str){text, sizeof text}, &err))
        continue;
    assert_int_equal(err.number, ENOSPC);
    assert_int_equal(ftruncate(fd, lseek(fd, 0, SEEK_END) - room), 0);
}

static void make_room(void)
{
    assert_int_equal(unlinkat(folder, "filler", 0), 0);
}

static off_t size_of(const char *name)
{
    struct stat status;
    assert_int_equal(fstatat(folder, name, &status, 0), 0);
    return status.st_size;
}

static bool is_spool_empty(void)
{
    return size_of("audit.spool-a") + size_of("audit.spool-b") == 0;
}

static bool try_call(struct audit *audit, struct str arguments)
{
    add_call(audit, arguments);
    return audit_flush(audit, &err);
}

static void requests_are_dropped_and_the_rest_waits_for_room(void **state)
{
    (void)state;
    use_small_disk();
    struct audit *audit = open_audit();
    int64_t first = add_call(audit, STR("first"));
    assert_ok(audit_flush(audit, &err));
    AWAIT(is_spool_empty());
    fill_disk(8 * KIB);

    int64_t dropped = add_call(audit, (struct str){text, 20 * KIB});
    audit_add_outcome(audit, &(struct audit_outcome){.request_id = first, .outcome = "ok"});
    audit_add_egress(audit, &(struct audit_egress){.kind = "http", .allowed = true});
    audit_add_activity(audit, &(struct audit_activity){.kind = "exec"});
    assert_false(audit_flush(audit, &err));
    assert_int_equal(err.number, ENOSPC);
    assert_true(is_spool_empty());
    assert_true(audit_has_staged(audit));

    make_room();
    assert_true(add_call(audit, STR("last")) > dropped);
    assert_ok(audit_flush(audit, &err));
    audit_close(&audit);
    assert_string_equal(rows("SELECT arguments, outcome FROM calls"), "first|ok last|NULL");
    assert_string_equal(rows("SELECT kind FROM egress UNION SELECT kind FROM activity"), "exec");
    assert_chain_holds();
}

static void what_waits_is_bounded_and_the_loss_is_recorded(void **state)
{
    (void)state;
    use_small_disk();
    struct audit *audit = open_audit();
    AWAIT(is_spool_empty());
    fill_disk(0);
    for (int i = 0; i < 10; i++) {
        audit_add_admin(audit,
                        &(struct audit_admin){.action = STR("big"), .detail = {text, sizeof text}});
        assert_false(audit_flush(audit, &err));
    }
    make_room();
    audit_close(&audit);
    assert_int_equal(number("SELECT count(*) FROM admin WHERE action = 'big'"), 3);
    assert_string_equal(rows("SELECT detail FROM admin WHERE action = 'audit.lost'"),
                        "{\"events\":7}");
}

/* Leaves a call in the spool that the database has no room for, and counts the accepted calls. */
static int64_t starve_database(struct audit *audit)
{
    AWAIT(is_spool_empty());
    fill_disk(MIB + MIB / 2);
    assert_ok(try_call(audit, (struct str){text, sizeof text}));
    int64_t accepted = 1;
    AWAIT(!(try_call(audit, NO_STR) && ++accepted) && strstr(err.message, "audit.db"));
    assert_int_equal(err.number, ENOSPC);
    return accepted;
}

static void the_database_recovers_by_itself(void **state)
{
    (void)state;
    use_small_disk();
    struct audit *audit = open_audit();
    int64_t accepted = starve_database(audit);
    make_room();
    AWAIT(number("SELECT count(*) FROM calls") == accepted);
    AWAIT(try_call(audit, NO_STR));
    audit_close(&audit);
    assert_int_equal(number("SELECT count(*) FROM calls"), accepted + 1);
    assert_chain_holds();
}

static void a_start_on_a_full_disk_waits_for_room(void **state)
{
    (void)state;
    use_small_disk();
    struct audit *audit = open_audit();
    int64_t accepted = starve_database(audit);
    audit_close(&audit);
    assert_true(audit_is_unfinished(folder));
    unlinkat(folder, "audit.db-shm", 0); /* so that the database cannot even be opened */
    fill_disk(0);

    audit = open_audit();
    assert_false(try_call(audit, NO_STR));
    assert_int_equal(err.number, ENOSPC);
    make_room();
    AWAIT(try_call(audit, NO_STR));
    audit_close(&audit);
    assert_int_equal(number("SELECT count(*) FROM calls WHERE outcome = 'unknown'"), accepted);
    assert_int_equal(number("SELECT count(*) FROM calls"), accepted + 1);
    assert_chain_holds();
}

static void only_a_large_backlog_pushes_back(void **state)
{
    (void)state;
    struct audit *audit = open_audit();
    AWAIT(is_spool_empty());
    sqlite3 *other = NULL;
    assert_ok(database_open(folder, "audit.db", (struct schema){.version = 1}, &other, &err));
    assert_ok(database_run(other, "BEGIN IMMEDIATE", &err));
    int64_t accepted = 0;
    while (accepted < 600 && try_call(audit, (struct str){text, sizeof text}))
        accepted++;
    assert_in_range(accepted, 256, 512);
    assert_non_null(strstr(err.message, "behind"));

    database_close(&other);
    AWAIT(try_call(audit, NO_STR));
    audit_close(&audit);
    assert_int_equal(number("SELECT count(*) FROM calls"), accepted + 1);
    assert_true(is_spool_empty());
}

int main(void)
{
    may_mount = enter_namespace();
    memset(text, 'x', sizeof text);
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(requests_are_dropped_and_the_rest_waits_for_room),
        FOLDER_TEST(what_waits_is_bounded_and_the_loss_is_recorded),
        FOLDER_TEST(the_database_recovers_by_itself),
        FOLDER_TEST(a_start_on_a_full_disk_waits_for_room),
        FOLDER_TEST(only_a_large_backlog_pushes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
