#include "cli/trial.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/json_scan.h"
#include "base/json_span.h"
#include "base/memory.h"
#include "cli/print.h"
#include "gateway/gateway.h"
#include "launcher/privilege.h"
#include "mcp/revision.h"

#define MAX_REPLY (2048 * MIB)
enum { MAX_PAGES = 1000 };

static int borrow_token(struct trial *trial, json_t *request)
{
    struct admin_client *client = &trial->desk.client;
    struct error err;
    if (!transient_await_turn(client->state_fd, &trial->turn_fd, &err))
        return command_fail("%s", err.message);
    enum admin_outcome outcome = admin_send(client, request, &trial->token, &err);
    if (outcome == ADMIN_NEEDS_GATEWAY && !client->policy)
        outcome = ADMIN_NEEDS_POLICY;
    if (outcome == ADMIN_NEEDS_GATEWAY) {
        struct error why;
        bool started = transient_start(&trial->transient, &trial->desk.invocation->origin, &why);
        /* Ours may have failed only because `postern serve` got there first. */
        outcome = admin_send(client, request, &trial->token, &err);
        if (!started && outcome == ADMIN_NEEDS_GATEWAY)
            return command_fail("%s", why.message);
    }
    if (trial->transient.pid == 0)
        close_slot(&trial->turn_fd);
    return desk_report(&trial->desk, outcome, &err);
}

int trial_open(struct trial *trial, const struct invocation *invocation)
{
    *trial = (struct trial){.turn_fd = -1};
    json_auto_t *request =
        json_pack("{s:s, s:s*, s:s*}", "action", "token.lend", "client",
                  option_value(invocation, "client"), "user", option_value(invocation, "user"));
    int status = desk_open(&trial->desk, invocation, request);
    if (status == EXIT_DONE)
        status = borrow_token(trial, request);
    if (status != EXIT_DONE)
        return status;

    /* What comes back is written by servers, so root does not read it. */
    struct error err;
    if (!privilege_drop(&err))
        return command_fail("%s", err.message);
    trial->curl = curl_easy_init();
    return trial->curl ? EXIT_DONE : command_fail("cannot start libcurl");
}

void trial_close(struct trial *trial)
{
    curl_easy_cleanup(trial->curl);
    json_decref(trial->token);
    buffer_free(&trial->reply);
    /* Hanging up returns the token. The gateway hangs up in turn once it has revoked it. */
    int gateway = trial->desk.client.gateway_fd;
    char byte;
    if (gateway >= 0 && shutdown(gateway, SHUT_WR) == 0)
        recv(gateway, &byte, 1, 0);
    desk_close(&trial->desk);
    transient_stop(&trial->transient);
    close_slot(&trial->turn_fd);
}

static struct curl_slist *headers_of(const struct trial *trial, const struct trial_request *request)
{
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    AUTO_FREE char *bearer = format_text("Bearer %s", member_text(trial->token, "secret"));
    headers_add(&headers, "Authorization", str_from(bearer));
    headers_add(&headers, "Content-Type", STR("application/json"));
    /* To a client that takes no event stream, the gateway answers with one JSON body. */
    headers_add(&headers, "Accept", STR("application/json"));
    headers_add(&headers, "MCP-Protocol-Version", str_from(revision_name(STATELESS)));
    headers_add(&headers, "Mcp-Method", str_from(request->method));
    for (const struct curl_slist *extra = request->extra; extra; extra = extra->next)
        headers = curl_slist_append(headers, extra->data);
    return headers;
}

static size_t on_data(char *data, size_t size, size_t count, void *context)
{
    struct buffer *reply = context;
    if (reply->len + size * count > MAX_REPLY)
        return 0;
    buffer_add(reply, (struct str){data, size * count});
    return size * count;
}

struct waiting {
    const struct trial_request *request;
    int64_t next;
};

static int on_progress(void *context, curl_off_t expected, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
    (void)expected, (void)got, (void)to_send, (void)sent;
    struct waiting *waiting = context;
    if (waiting->request->while_waiting && clock_steady() >= waiting->next) {
        waiting->request->while_waiting(waiting->request->context);
        waiting->next = clock_steady() + SECOND / 2;
    }
    return 0;
}

static bool post(struct trial *trial, const struct trial_request *request, struct str body,
                 struct error *err)
{
    CURL *curl = trial->curl;
    char *escaped = request->server ? curl_easy_escape(curl, request->server, 0) : NULL;
    AUTO_FREE char *url =
        format_text("http://localhost/mcp%s%s", escaped ? "/" : "", escaped ? escaped : "");
    curl_free(escaped);
    CLEANUP(headers_free) struct curl_slist *headers = headers_of(trial, request);
    struct waiting waiting = {request, clock_steady() + SECOND / 2};

    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH,
                     fd_path(trial->desk.client.state_fd, MCP_SOCKET).text);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_URL, url);
    /* On a reused connection that breaks, libcurl would send the call a second time. */
    curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.len);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &trial->reply);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &waiting);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    trial->reply.len = 0;
    CURLcode code = curl_easy_perform(curl);
    return code == CURLE_OK ||
           error_set(err, "no answer from the gateway: %s", curl_easy_strerror(code));
}

static bool read_answer(const struct trial *trial, struct str *result, struct error *err)
{
    struct str answer = str_trim(buffer_str(&trial->reply));
    CLEANUP(json_scan_free) struct json_scanner scanner = {0};
    if (json_scan_finish(&scanner, answer, err)) {
        *result = span_get(answer, "result");
        if (span_type(*result) == SPAN_OBJECT)
            return true;
        AUTO_BUFFER struct buffer scratch = {0};
        struct str fault = span_get(answer, "error");
        struct str message = span_text(span_get(fault, "message"), &scratch);
        if (message.data)
            return error_set(err, "%.*s (error %.*s)", STR_ARG(message),
                             STR_ARG(span_get(fault, "code")));
    }
    long status = 0;
    curl_easy_getinfo(trial->curl, CURLINFO_RESPONSE_CODE, &status);
    return error_set(err, "the gateway answered HTTP %ld: %.*s", status, STR_ARG(answer));
}

bool trial_ask(struct trial *trial, const struct trial_request *request, struct str *result,
               struct error *err)
{
    AUTO_BUFFER struct buffer body = {0};
    buffer_printf(&body,
                  "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"%s\",\"params\":{\"_meta\":{"
                  "\"" META_VERSION "\":\"%s\",\"" META_CAPABILITIES "\":{},"
                  "\"" META_CLIENT_INFO "\":" POSTERN_INFO "}%s%.*s}}",
                  request->method, revision_name(STATELESS), request->fields.len ? "," : "",
                  STR_ARG(request->fields));
    return post(trial, request, buffer_str(&body), err) && read_answer(trial, result, err);
}

bool trial_list_tools(struct trial *trial, const char *server, struct buffer *tools,
                      struct error *err)
{
    AUTO_BUFFER struct buffer fields = {0};
    const char *separator = "";
    buffer_add_byte(tools, '[');
    for (int pages = 0; pages < MAX_PAGES; pages++) {
        struct trial_request request = {server, "tools/list", .fields = buffer_str(&fields)};
        struct str page = NO_STR;
        if (!trial_ask(trial, &request, &page, err))
            return false;
        struct span_cursor cursor = span_elements(span_get(page, "tools"));
        for (struct str tool; span_next_element(&cursor, &tool); separator = ",")
            buffer_printf(tools, "%s%.*s", separator, STR_ARG(tool));

        struct str next = span_get(page, "nextCursor");
        if (span_type(next) != SPAN_STRING) {
            buffer_add_byte(tools, ']');
            return true;
        }
        fields.len = 0;
        buffer_printf(&fields, "\"cursor\":%.*s", STR_ARG(next));
    }
    return error_set(err, "the list of tools has more than %d pages", MAX_PAGES);
}

json_t *trial_status_rows(struct trial *trial, const char *list)
{
    json_auto_t *request = json_pack("{s:s}", "action", "status");
    json_auto_t *status = NULL;
    struct error only_a_hint_is_lost;
    admin_send(&trial->desk.client, request, &status, &only_a_hint_is_lost);

    json_t *own = json_array();
    const json_t *rows = json_object_get(status, list);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        if (json_equal(json_object_get(row, "user"), json_object_get(trial->token, "user")) &&
            json_equal(json_object_get(row, "client"), json_object_get(trial->token, "client")))
            json_array_append(own, row);
    }
    return own;
}
