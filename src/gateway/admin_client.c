#include "gateway/admin_client.h"

#include "base/log.h"
#include "gateway/admin_handlers.h"
#include "launcher/privilege.h"

#include <assert.h>

#define MAX_REPLY (256 * MIB)
#define READ_SIZE (64 * KIB)
enum { MAX_ATTEMPTS = 8 };

static bool receive_line(int fd, struct buffer *line, struct error *err)
{
    while (!str_ends_with(buffer_str(line), STR("\n"))) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(line, READ_SIZE), READ_SIZE));
        if (got < 0 && errno == EAGAIN)
            return error_set(err, "the gateway does not answer");
        if (got < 0)
            return error_errno(err, "cannot hear the gateway");
        if (got == 0)
            return error_set(err, "the gateway stopped before it answered");
        line->len += (size_t)got;
        if (line->len > MAX_REPLY)
            return error_set(err, "the gateway's answer is larger than %zu bytes", MAX_REPLY);
    }
    return true;
}

/* `err->number` is ECONNRESET if the gateway hung up without having read the request. */
static bool ask_gateway(int fd, const json_t *request, json_t **reply, struct error *err)
{
    AUTO_FREE char *text = json_dumps(request, JSON_COMPACT);
    AUTO_BUFFER struct buffer line = {0};
    buffer_printf(&line, "%s\n", text);
    if (line.len > MAX_ADMIN_REQUEST)
        return error_set(err, "the request is larger than %d bytes", MAX_ADMIN_REQUEST);
    bool sent = send(fd, line.data, line.len, MSG_NOSIGNAL) == (ssize_t)line.len;

    /* A refusal may be waiting even if the request was not taken. */
    line.len = 0;
    if (!receive_line(fd, &line, err)) {
        if (!sent)
            err->number = ECONNRESET;
        return false;
    }
    *reply = json_loadb(line.data, line.len, JSON_ALLOW_NUL, NULL);
    return *reply || error_set(err, "the gateway's answer is not JSON");
}

static bool answer_here(const struct admin_client *client, const struct admin_handler *handler,
                        const json_t *request, json_t **reply, struct error *err)
{
    CLEANUP(store_close) struct store *store = NULL;
    if (!privilege_drop(err) || !store_open(client->state_fd, &store, err))
        return false;
    if (handler->effect == NARROWS_ACCESS)
        store_spare_room(store);
    CLEANUP(audit_close) struct audit *audit = NULL;
    if (handler->effect != CHANGES_NOTHING && !audit_open(client->state_fd, &audit, err)) {
        if (handler->effect == WIDENS_ACCESS)
            return error_wrap(err, "refused, because the audit trail cannot be opened");
        log_line("cannot open the audit trail: %s", err->message);
    }
    struct admin admin = {.store = store, .audit = audit, .policy = client->policy};
    *reply =
        admin_answer(&(struct admin_session){.admin = &admin, .actor = client->actor}, request);
    return true;
}

static enum admin_outcome attempt(struct admin_client *client, const json_t *request,
                                  json_t **reply, struct error *err)
{
    AUTO_CLOSE int lock = -1;
    if (client->gateway_fd < 0 && !admin_reach(client->state_fd, &client->gateway_fd, &lock, err))
        return ADMIN_FAILED;
    if (client->gateway_fd >= 0) {
        if (ask_gateway(client->gateway_fd, request, reply, err))
            return ADMIN_DONE;
        close_slot(&client->gateway_fd);
        return ADMIN_FAILED;
    }

    const struct admin_handler *handler = admin_find_handler(request);
    assert(handler);
    if (handler->needs_gateway)
        return ADMIN_NEEDS_GATEWAY;
    if (handler->needs_policy && !client->policy)
        return ADMIN_NEEDS_POLICY;
    return answer_here(client, handler, request, reply, err) ? ADMIN_DONE : ADMIN_FAILED;
}

enum admin_outcome admin_send(struct admin_client *client, json_t *request, json_t **result,
                              struct error *err)
{
    json_object_set_new(request, "version", json_integer(ADMIN_VERSION));
    json_auto_t *reply = NULL;
    enum admin_outcome outcome;
    int attempts = 0;
    do
        outcome = attempt(client, request, &reply, err);
    while (outcome == ADMIN_FAILED && err->number == ECONNRESET && ++attempts < MAX_ATTEMPTS);
    if (outcome != ADMIN_DONE)
        return outcome;

    if (member_text(reply, "error")) {
        error_set(err, "%s", member_text(reply, "error"));
        return ADMIN_FAILED;
    }
    *result = json_incref(json_object_get(reply, "result"));
    return ADMIN_DONE;
}
