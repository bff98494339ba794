#include "auth/store.h"
#include "auth/user.h"
#include "base/clock.h"
#include "base/database.h"
#include "base/file.h"
#include "test.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

static char folder[32];
static int folder_fd;
static struct store *store;
static struct error err;

static void reopen(void)
{
    store_close(&store);
    if (!store_open(folder_fd, &store, &err))
        fail_msg("%s", err.message);
}

static int set_up(void **state)
{
    (void)state;
    snprintf(folder, sizeof folder, "/tmp/postern-store-XXXXXX");
    assert_non_null(mkdtemp(folder));
    folder_fd = open(folder, O_RDONLY | O_DIRECTORY);
    reopen();
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    store_close(&store);
    close(folder_fd);
    return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static struct token_secret add_token(struct token *token)
{
    struct token_secret secret = token_mint(token);
    assert_true(store_add_token(store, token, &secret, &err));
    return secret;
}

static void count_token(const struct token *token, void *count)
{
    (void)token;
    ++*(int *)count;
}

static int listed_tokens(void)
{
    int count = 0;
    store_each_token(store, count_token, &count);
    return count;
}

static bool grant(const char *user, const char *client, const char *server, const char *access)
{
    json_auto_t *value = json_string(access);
    json_auto_t *described = json_pack("{s:[O]}", "grants", value);
    return store_grant_consent(store, &(struct consent){user, client, server, "root", 1, described},
                               &err);
}

static const char *granted(const char *user, const char *client, const char *server)
{
    const json_t *access = store_find_consent(store, user, client, server);
    return json_string_value(json_array_get(json_object_get(access, "grants"), 0));
}

static int64_t ask_database(const char *sql)
{
    sqlite3 *db = NULL;
    sqlite3_stmt *query = NULL;
    assert_true(
        database_open_read_only(folder_fd, "state.db", (struct schema){NULL, 1}, &db, &err));
    assert_true(database_prepare(db, sql, &query, &err));
    assert_int_equal(sqlite3_step(query), SQLITE_ROW);
    int64_t answer = sqlite3_column_int64(query, 0);
    statement_free(&query);
    database_close(&db);
    return answer;
}

static void a_token_lasts_until_it_is_revoked(void **state)
{
    (void)state;
    struct token token = {.user = "ann", .client = "editor", .created = 5, .expires = 7};
    struct token other = {.user = "bob", .client = "editor"};
    struct token_secret secret = add_token(&token);
    struct token_secret other_secret = add_token(&other);
    reopen();

    const struct token *found = store_find_token(store, str_from(secret.text));
    assert_non_null(found);
    assert_ptr_equal(found, store_find_token_by_id(store, token.id));
    assert_string_equal(found->user, "ann");
    assert_string_equal(found->client, "editor");
    assert_true(found->created == 5 && found->expires == 7);

    assert_true(store_revoke_token(store, token.id, &err));
    for (int round = 0; round < 2; round++, reopen()) {
        assert_null(store_find_token(store, str_from(secret.text)));
        assert_null(store_find_token_by_id(store, token.id));
        assert_non_null(store_find_token(store, str_from(other_secret.text)));
        assert_int_equal(listed_tokens(), 1);
    }
}

static void only_the_exact_secret_is_found(void **state)
{
    (void)state;
    struct token token = {.user = "ann", .client = "editor"};
    struct token_secret secret = add_token(&token);
    size_t len = strlen(secret.text);
    assert_int_equal(len, strlen("pst_") + 256 / 4);
    assert_null(store_find_token(store, NO_STR));
    assert_null(store_find_token(store, str_from(token.id)));
    assert_null(store_find_token(store, (struct str){secret.text, len - 1}));
    assert_null(store_find_token(store, (struct str){secret.text, len + 1}));
    for (size_t i = 0; i < len; i++) {
        struct token_secret wrong = secret;
        wrong.text[i] ^= 1;
        assert_null(store_find_token(store, str_from(wrong.text)));
    }
}

static void the_file_holds_no_secret(void **state)
{
    (void)state;
    struct token token = {.user = "ann", .client = "editor"};
    struct token_secret secret = add_token(&token);
    store_close(&store);
    AUTO_BUFFER struct buffer file = {0};
    assert_true(file_read(folder_fd, "state.db", MIB, &file, &err));
    assert_true(str_contains(buffer_str(&file), str_from(token.id)));
    assert_false(str_contains(buffer_str(&file), str_from(secret.text + strlen("pst_"))));
}

static void a_temporary_token_is_neither_listed_nor_kept(void **state)
{
    (void)state;
    struct token token = {.user = "ann", .client = "editor", .temporary = true};
    struct token_secret secret = add_token(&token);
    assert_non_null(store_find_token(store, str_from(secret.text)));
    assert_int_equal(listed_tokens(), 0);
    reopen();
    assert_null(store_find_token(store, str_from(secret.text)));
}

static void a_consent_is_for_one_user_client_and_server(void **state)
{
    (void)state;
    assert_true(grant("ann", "editor", "files", "old"));
    assert_true(grant("ann", "editor", "files", "read"));
    assert_true(grant("anne", "ditor", "files", "write"));
    for (int round = 0; round < 2; round++, reopen()) {
        assert_string_equal(granted("ann", "editor", "files"), "read");
        assert_string_equal(granted("anne", "ditor", "files"), "write");
        assert_null(granted("bob", "editor", "files"));
        assert_null(granted("ann", "nightly", "files"));
        assert_null(granted("ann", "editor", "mail"));
    }
    assert_true(store_revoke_consent(store, "ann", "editor", "files", &err));
    for (int round = 0; round < 2; round++, reopen()) {
        assert_null(granted("ann", "editor", "files"));
        assert_non_null(granted("anne", "ditor", "files"));
    }
}

static void changes_survive_being_killed(void **state)
{
    (void)state;
    assert_true(grant("ann", "editor", "mail", "read"));
    store_close(&store);
    pid_t child = fork();
    if (child == 0) {
        if (store_open(folder_fd, &store, &err) && grant("ann", "editor", "files", "read") &&
            store_revoke_consent(store, "ann", "editor", "mail", &err))
            raise(SIGKILL);
        _exit(EXIT_FAILURE);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status));
    reopen();
    assert_non_null(granted("ann", "editor", "files"));
    assert_null(granted("ann", "editor", "mail"));
}

static void a_change_that_cannot_be_written_does_not_happen(void **state)
{
    (void)state;
    struct token token = {.user = "ann", .client = "editor"};
    struct token_secret secret = token_mint(&token);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, usual.rlim_max});
    bool added = store_add_token(store, &token, &secret, &err);
    bool consented = grant("ann", "editor", "files", "read");
    setrlimit(RLIMIT_FSIZE, &usual);

    assert_false(added || consented);
    assert_null(store_find_token(store, str_from(secret.text)));
    assert_null(granted("ann", "editor", "files"));
    assert_true(store_add_token(store, &token, &secret, &err));
}

static bool note_is(struct str key, struct str value)
{
    AUTO_BUFFER struct buffer found = {0};
    return store_get_note(store, key, &found) && str_equal(buffer_str(&found), value);
}

static void notes_keep_any_bytes_until_they_expire(void **state)
{
    (void)state;
    int64_t later = clock_wall() + HOUR;
    store_put_note(store, STR("a\0b"), STR("first"), later);
    store_put_note(store, STR("a\0b"), STR("\xff\0"), later);
    store_put_note(store, STR("a\0c"), STR(""), later);
    store_put_note(store, STR("old"), STR("gone"), clock_wall() - 1);
    assert_false(note_is(STR("old"), STR("gone")));
    reopen();
    assert_true(note_is(STR("a\0b"), STR("\xff\0")));
    assert_true(note_is(STR("a\0c"), STR("")));
    store_drop_note(store, STR("a\0c"));
    assert_false(note_is(STR("a\0c"), STR("")));
    assert_int_equal(ask_database("SELECT count(*) FROM notes"), 1);
}

static void expired_notes_do_not_pile_up(void **state)
{
    (void)state;
    for (int i = 0; i < 1000; i++)
        store_put_note(store, (struct str){(const char *)&i, sizeof i}, STR("x"), 1);
    assert_in_range(ask_database("SELECT count(*) FROM notes"), 0, 256);
}

static void the_signing_key_is_made_once_per_installation(void **state)
{
    struct digest first = *store_signing_key(store);
    reopen();
    assert_true(digest_equal(&first, store_signing_key(store)));
    tear_down(state);
    set_up(state);
    assert_false(digest_equal(&first, store_signing_key(store)));
}

static void a_newer_format_is_refused(void **state)
{
    (void)state;
    store_close(&store);
    sqlite3 *db = NULL;
    assert_true(database_open(folder_fd, "state.db", (struct schema){NULL, 1}, &db, &err));
    assert_true(database_run(db, "PRAGMA user_version = 999", &err));
    database_close(&db);
    assert_false(store_open(folder_fd, &store, &err));
    assert_non_null(strstr(err.message, "newer Postern"));
}

static void user_names_are_printable_and_bounded(void **state)
{
    (void)state;
    char longest[MAX_USER_NAME + 1];
    memset(longest, 'a', sizeof longest);
    const struct {
        const char *name;
        struct str text;
        bool valid;
    } cases[] = {
        {"an address", STR("ann.o'hara@example.com"), true},
        {"accents and a space", STR("Zo\xc3\xab B"), true},
        {"the longest", {longest, MAX_USER_NAME}, true},
        {"too long", {longest, MAX_USER_NAME + 1}, false},
        {"empty", STR(""), false},
        {"space at the end", STR("ann "), false},
        {"a line break", STR("ann\nbob"), false},
        {"an escape", STR("\x1b[2J"), false},
        {"a NUL", STR("ann\0"), false},
        {"an invisible character", STR("an\xe2\x80\x8bn"), false},
        {"not UTF-8", STR("\xff"), false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        if (user_name_check(cases[i].text, &err) != cases[i].valid)
            fail_msg("%s", cases[i].name);
}

#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_token_lasts_until_it_is_revoked),
        STORE_TEST(only_the_exact_secret_is_found),
        STORE_TEST(the_file_holds_no_secret),
        STORE_TEST(a_temporary_token_is_neither_listed_nor_kept),
        STORE_TEST(a_consent_is_for_one_user_client_and_server),
        STORE_TEST(changes_survive_being_killed),
        STORE_TEST(a_change_that_cannot_be_written_does_not_happen),
        STORE_TEST(notes_keep_any_bytes_until_they_expire),
        STORE_TEST(expired_notes_do_not_pile_up),
        STORE_TEST(the_signing_key_is_made_once_per_installation),
        STORE_TEST(a_newer_format_is_refused),
        cmocka_unit_test(user_names_are_printable_and_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
