#include "gateway/admin_handlers.h"

#include "auth/user.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"

static const struct admin_handler handlers[] = {
    {"token.create", .needs_policy = true, .effect = WIDENS_ACCESS, .run = admin_token_create},
    {"token.lend", .needs_gateway = true, .needs_policy = true, .effect = WIDENS_ACCESS,
     .run = admin_token_lend},
    {"token.list", .run = admin_token_list},
    {"token.revoke", .effect = NARROWS_ACCESS, .run = admin_token_revoke},
    {"consent.grant", .needs_policy = true, .effect = WIDENS_ACCESS, .run = admin_consent_grant},
    {"consent.list", .run = admin_consent_list},
    {"consent.revoke", .effect = NARROWS_ACCESS, .run = admin_consent_revoke},
    {"reset", .effect = NARROWS_ACCESS, .run = admin_reset},
    {"status", .needs_gateway = true, .run = admin_status},
    {"logs", .needs_gateway = true, .run = admin_logs},
};

const struct admin_handler *admin_find_handler(const json_t *request)
{
    for (size_t i = 0; i < ARRAY_LEN(handlers); i++)
        if (str_is(str_from(member_text(request, "action")), handlers[i].action))
            return &handlers[i];
    return NULL;
}

static bool dispatch(struct admin_session *session, const json_t *request, json_t **result,
                     struct error *err)
{
    if (!json_is_object(request))
        return error_set(err, "an admin request is a JSON object on one line");
    const struct admin_handler *handler = admin_find_handler(request);
    if (!handler || json_integer_value(json_object_get(request, "version")) != ADMIN_VERSION)
        return error_set(err, "the gateway is Postern %s, and does not know this request",
                         POSTERN_VERSION);
    return handler->run(session, request, result, err);
}

json_t *json_visible(const char *text)
{
    AUTO_BUFFER struct buffer shown = {0};
    text_add_visible(&shown, str_from(text));
    return json_string(buffer_text(&shown));
}

json_t *admin_answer(struct admin_session *session, const json_t *request)
{
    json_t *result = NULL;
    struct error err;
    if (!dispatch(session, request, &result, &err))
        return json_pack("{s:o}", "error", json_visible(err.message));
    return json_pack("{s:o?}", "result", result);
}

static bool record(struct admin_session *session, const struct admin_change *change,
                   struct error *err)
{
    struct admin *admin = session->admin;
    if (!admin->audit)
        return error_set(err, "it cannot be opened");
    AUTO_FREE char *detail = json_dumps(change->detail, JSON_COMPACT);
    audit_add_admin(admin->audit, &(struct audit_admin){
                                      .actor = str_from(session->actor),
                                      .action = str_from(change->action),
                                      .subject = str_from(change->subject),
                                      .detail = str_from(detail),
                                  });
    if (admin->live)
        return admin->live->flush_audit(admin->live->context, err);
    return audit_flush(admin->audit, err);
}

bool admin_record(struct admin_session *session, const struct admin_change *change,
                  struct error *err)
{
    if (record(session, change, err))
        return true;
    error_wrap(err, "refused, because the audit trail cannot be written");
    /* The event stays staged, and will be written once there is room. */
    return admin_record_failure(session, change, err);
}

bool admin_record_failure(struct admin_session *session, const struct admin_change *change,
                          const struct error *err)
{
    AUTO_FREE char *action = format_text("%s.failed", change->action);
    json_auto_t *detail = json_pack("{s:o}", "reason", json_visible(err->message));
    struct error stays_staged;
    record(session, &(struct admin_change){action, change->subject, detail}, &stays_staged);
    return false;
}

void admin_record_if_possible(struct admin_session *session, const struct admin_change *change)
{
    struct error err;
    if (!record(session, change, &err))
        log_line("%s %s by %s goes ahead, though it is not in the audit trail: %s", change->action,
                 change->subject, session->actor, err.message);
}

void admin_access_changed(const struct admin_session *session)
{
    const struct admin_live *live = session->admin->live;
    if (live)
        live->access_changed(live->context);
}

bool admin_user(const struct admin_session *session, const json_t *request, const char **user,
                struct error *err)
{
    *user = json_object_get(request, "user") ? member_text(request, "user") : session->actor;
    return user_name_check(str_from(*user), err);
}

bool admin_lists_user(const json_t *request, const char *user)
{
    const char *wanted = member_text(request, "user");
    return !wanted || str_is(str_from(user), wanted);
}

static bool not_in_policy(const char *kind, const char *name, struct buffer *known,
                          struct error *err)
{
    const char *names = known->len ? buffer_text(known) : " none";
    if (!name)
        return error_set(err, "name a %s with --%s; the policy has%s", kind, kind, names);
    return error_set(err, "the policy has no %s \"%s\"; it has%s", kind, name, names);
}

bool admin_find_client(const struct policy *policy, const char *name,
                       const struct policy_client **client, struct error *err)
{
    *client = name ? policy_find_client(policy, str_from(name)) : NULL;
    if (*client)
        return true;
    AUTO_BUFFER struct buffer known = {0};
    for (size_t i = 0; i < policy->client_count; i++)
        buffer_printf(&known, "%s %s", i ? "," : "", policy->clients[i].name);
    return not_in_policy("client", name, &known, err);
}

bool admin_find_server(const struct policy *policy, const char *name,
                       const struct policy_server **server, struct error *err)
{
    *server = name ? policy_find_server(policy, str_from(name)) : NULL;
    if (*server)
        return true;
    AUTO_BUFFER struct buffer known = {0};
    for (size_t i = 0; i < policy->server_count; i++)
        buffer_printf(&known, "%s %s", i ? "," : "", policy->servers[i].name);
    return not_in_policy("server", name, &known, err);
}

json_t *admin_time(int64_t wall)
{
    return wall ? json_string(clock_format(wall).text) : json_null();
}
