#include "audit/audit.h"
#include "audit/query.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/print.h"
#include "gateway/admin.h"
#include "launcher/privilege.h"

#define POLL_TIME (200 * MILLISECOND)

/* `tail` holds a running call back for this long, so that a quick one takes a single line. */
#define SLOW_CALL SECOND

enum {
    LIST_LIMIT = 50,
    TAIL_LIMIT = 10,
    MAX_LIMIT = 100000,
    IDS_AT_ONCE = 5000,
    NAME_WIDTH = 48,
    ARGUMENTS_WIDTH = 80,
    REASON_WIDTH = 1000,
};

/* clang-format off */
#define FILTER_OPTIONS                                                                             \
    {"user", "NAME", "Only this user's calls"},                                                    \
    {"client", "NAME", "Only this client's calls"},                                                \
    {"server", "NAME", "Only calls to this server"},                                               \
    {"tool", "NAME", "Only calls to this tool, by the server's own name for it"},                  \
    {"decision", "WORD", "Only calls with this decision: allow or deny"}
/* clang-format on */

static bool read_filter(const struct invocation *invocation, uint64_t limit,
                        struct audit_filter *filter, struct error *err)
{
    const char *given = option_value(invocation, "limit");
    if (given && (!str_to_unsigned(str_from(given), &limit) || limit < 1 || limit > MAX_LIMIT))
        return error_set(err, "--limit must be a number from 1 to %d", MAX_LIMIT);
    *filter = (struct audit_filter){.user = str_from(option_value(invocation, "user")),
                                    .client = str_from(option_value(invocation, "client")),
                                    .server = str_from(option_value(invocation, "server")),
                                    .tool = str_from(option_value(invocation, "tool")),
                                    .decision = str_from(option_value(invocation, "decision")),
                                    .last_id = INT64_MAX,
                                    .limit = (int64_t)limit};
    struct str decision = filter->decision;
    if (decision.data && !str_is(decision, "allow") && !str_is(decision, "deny"))
        return error_set(err, "--decision must be allow or deny");
    return true;
}

/* After a crash, the newest records are in the spool until a writer starts. */
static void catch_up(int state_fd)
{
    if (!audit_is_unfinished(state_fd))
        return;
    struct error err;
    AUTO_CLOSE int lock_fd = -1;
    CLEANUP(audit_close) struct audit *audit = NULL;
    if (!(admin_lock(state_fd, &lock_fd, &err) && audit_open(state_fd, &audit, &err)) &&
        err.number != EWOULDBLOCK)
        print_line(stderr, "postern: the newest records may be missing: %s", err.message);
}

static bool open_state(const struct invocation *invocation, int *state_fd, struct error *err)
{
    if (!state_folder_open(invocation->origin.state_path, false, state_fd, err) ||
        !privilege_drop(err))
        return false;
    catch_up(*state_fd);
    return true;
}

static struct str text_of(const json_t *call, const char *key)
{
    const json_t *value = json_object_get(call, key);
    return (struct str){json_string_value(value), json_string_length(value)};
}

static json_int_t number_of(const json_t *call, const char *key)
{
    return json_integer_value(json_object_get(call, key));
}

static bool is_running(const json_t *call)
{
    return !text_of(call, "outcome").data;
}

static void add_cut(struct buffer *out, struct str text, size_t width)
{
    buffer_add(out, utf8_head(text, width));
    if (text.len > width)
        buffer_add(out, STR("..."));
}

static void add_part(struct buffer *out, const char *label, struct str text, size_t width)
{
    if (text.len == 0)
        return;
    buffer_printf(out, "%s%s", out->len ? "; " : "", label);
    add_cut(out, text, width);
}

enum cell { ID, TIME, USER, CLIENT, SERVER, TOOL, DECISION, OUTCOME, DURATION, DETAIL, CELLS };

static void fill_detail(struct buffer *out, const json_t *call)
{
    add_part(out, "", text_of(call, "reason"), REASON_WIDTH);
    add_part(out, "advice: ", text_of(call, "advice"), REASON_WIDTH);
    add_part(out, "", text_of(call, "detail"), REASON_WIDTH);
    if (out->len == 0)
        add_cut(out, text_of(call, "arguments"), ARGUMENTS_WIDTH);
    if (number_of(call, "repeats") > 0)
        buffer_printf(out, " (and %lld more refusals)", number_of(call, "repeats"));
}

static void fill_cell(struct buffer *out, const json_t *call, enum cell cell)
{
    static const char *const keys[CELLS] = {
        [TIME] = "time", [USER] = "user",         [CLIENT] = "client",  [SERVER] = "server",
        [TOOL] = "tool", [DECISION] = "decision", [OUTCOME] = "outcome"};
    const json_t *duration = json_object_get(call, "duration_ms");
    if (cell == ID)
        buffer_printf(out, "%lld", number_of(call, "id"));
    else if (cell == TOOL && !text_of(call, "tool").data)
        add_cut(out, text_of(call, "method"), NAME_WIDTH);
    else if (cell == OUTCOME && is_running(call))
        buffer_add(out, STR("running"));
    else if (cell == DURATION && json_is_number(duration))
        buffer_printf(out, "%.1fms", json_number_value(duration));
    else if (cell == DETAIL)
        fill_detail(out, call);
    else if (keys[cell])
        add_cut(out, text_of(call, keys[cell]), NAME_WIDTH);
}

static void print_calls(const json_t *calls)
{
    AUTO_TABLE struct table table = TABLE("ID", "TIME", "USER", "CLIENT", "SERVER", "TOOL",
                                          "DECISION", "OUTCOME", "TOOK", "DETAIL");
    for (size_t i = 0; i < json_array_size(calls); i++) {
        for (enum cell cell = ID; cell < CELLS; cell++) {
            AUTO_BUFFER struct buffer text = {0};
            fill_cell(&text, json_array_get(calls, i), cell);
            table_add(&table, buffer_str(&text));
        }
    }
    table_print(&table);
}

static int list(const struct invocation *invocation)
{
    struct error err;
    struct audit_filter filter;
    if (!read_filter(invocation, LIST_LIMIT, &filter, &err))
        return command_misused(invocation, "%s", err.message);
    AUTO_CLOSE int state_fd = -1;
    CLEANUP(database_close) sqlite3 *db = NULL;
    json_auto_t *calls = NULL;
    if (!open_state(invocation, &state_fd, &err) || !audit_query_open(state_fd, &db, &err) ||
        (db && !audit_query_calls(db, &filter, &calls, &err)))
        return command_fail("%s", err.message);
    if (!calls)
        calls = json_array();
    if (option_given(invocation, "json"))
        print_json(calls);
    else
        print_calls(calls);
    return EXIT_DONE;
}

struct follower {
    sqlite3 *db;
    struct audit_filter filter; /* `first_id` is the next to be read */
    bool json;
    struct buffer running; /* of struct running_call */
};

struct running_call {
    int64_t id, show_at;
};

static void follower_free(struct follower *follower)
{
    database_close(&follower->db);
    buffer_free(&follower->running);
}

static void print_call(const struct follower *follower, const json_t *call)
{
    if (follower->json) {
        print_json_line(call);
        return;
    }
    AUTO_BUFFER struct buffer line = {0};
    for (enum cell cell = ID; cell < CELLS; cell++) {
        AUTO_BUFFER struct buffer text = {0};
        fill_cell(&text, call, cell);
        buffer_printf(&line, "%s%s", cell == ID ? "" : "  ", text.len ? buffer_text(&text) : "-");
    }
    print_line(stdout, "%s", buffer_text(&line));
}

static void show_or_watch(struct follower *follower, const json_t *call, int64_t show_at)
{
    struct running_call running = {number_of(call, "id"), show_at};
    if (!is_running(call) || clock_steady() >= show_at) {
        print_call(follower, call);
        running.show_at = INT64_MAX;
    }
    if (is_running(call))
        buffer_add(&follower->running, (struct str){(const char *)&running, sizeof running});
}

static bool show_calls(struct follower *follower, const struct audit_filter *filter,
                       int64_t show_at, struct error *err)
{
    json_auto_t *calls = NULL;
    if (!audit_query_calls(follower->db, filter, &calls, err))
        return false;
    for (size_t i = 0; i < json_array_size(calls); i++)
        show_or_watch(follower, json_array_get(calls, i), show_at);
    return true;
}

static bool revisit_running(struct follower *follower, struct error *err)
{
    AUTO_BUFFER struct buffer watched = buffer_take(&follower->running);
    const struct running_call *calls = (const struct running_call *)watched.data;
    for (size_t i = 0; i < watched.len / sizeof *calls; i++) {
        struct audit_filter one = {.first_id = calls[i].id, .last_id = calls[i].id};
        if (!show_calls(follower, &one, calls[i].show_at, err))
            return false;
    }
    return true;
}

/* The first read takes the newest few. Later ones take all, in pieces of a bounded size. */
static bool show_new(struct follower *follower, struct error *err)
{
    struct audit_filter *filter = &follower->filter;
    int64_t last_id;
    if (!audit_query_last_id(follower->db, &last_id, err))
        return false;
    for (; filter->first_id <= last_id; filter->first_id = filter->last_id + 1) {
        bool fits = filter->limit > 0 || last_id - filter->first_id < IDS_AT_ONCE;
        filter->last_id = fits ? last_id : filter->first_id + IDS_AT_ONCE;
        if (!show_calls(follower, filter, clock_steady() + SLOW_CALL, err))
            return false;
    }
    return true;
}

static int tail(const struct invocation *invocation)
{
    struct error err;
    AUTO_CLOSE int state_fd = -1;
    CLEANUP(follower_free) struct follower follower = {.json = option_given(invocation, "json")};
    if (!read_filter(invocation, TAIL_LIMIT, &follower.filter, &err))
        return command_misused(invocation, "%s", err.message);
    if (!open_state(invocation, &state_fd, &err))
        return command_fail("%s", err.message);
    for (;; usleep(POLL_TIME)) {
        if ((!follower.db && !audit_query_open(state_fd, &follower.db, &err)) ||
            (follower.db && !(revisit_running(&follower, &err) && show_new(&follower, &err))))
            return command_fail("%s", err.message);
        follower.filter.limit = 0;
        if (fflush(stdout) != 0 || ferror(stdout))
            return EXIT_FAILED;
    }
}

const struct command audit_list_command = {
    .name = "audit list",
    .summary = "Show the newest calls, with the cause of each refusal",
    .details = "The table shortens long text; --json has all that is on the record.",
    .options = {{"limit", "N", "How many calls to show (default: 50)"},
                FILTER_OPTIONS,
                JSON_OPTION},
    .run = list,
};

const struct command audit_tail_command = {
    .name = "audit tail",
    .summary = "Follow calls as they end",
    .details = "A call that takes more than a second also shows while it is running.",
    .options = {{"limit", "N", "How many earlier calls to show first (default: 10)"},
                FILTER_OPTIONS,
                {"json", NULL, "Print one JSON object a line"}},
    .run = tail,
};
