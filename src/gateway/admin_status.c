/* What the running gateway reports about itself. */
#include "gateway/admin_handlers.h"

static json_t *spell_time(json_t *object, const char *key)
{
    json_object_set_new(object, key, admin_time(json_integer_value(json_object_get(object, key))));
    return object;
}

static json_t *spell_times(json_t *rows, const char *key)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        spell_time(json_array_get(rows, i), key);
    return rows;
}

json_t *admin_awaited(const struct admin *admin)
{
    const struct admin_live *live = admin->live;
    return live ? spell_times(live->awaited(live->context), "since") : json_array();
}

ADMIN_HANDLER(admin_status)
{
    (void)request, (void)err;
    const struct admin_live *live = session->admin->live;
    *result = spell_time(live->status(live->context), "started");
    spell_times(json_object_get(*result, "instances"), "started");
    json_object_set_new(*result, "awaited", admin_awaited(session->admin));
    return true;
}

ADMIN_HANDLER(admin_logs)
{
    const struct admin_live *live = session->admin->live;
    const struct policy_server *server;
    if (!admin_find_server(session->admin->policy, member_text(request, "server"), &server, err))
        return false;
    *result = spell_times(live->logs(live->context, str_from(server->name)), "time");
    return true;
}
