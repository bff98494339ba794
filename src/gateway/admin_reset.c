/* The gateway's part of a reset. The HOMEs are out of its reach, so the command wipes them. */
#include "gateway/admin_handlers.h"

ADMIN_HANDLER(admin_reset)
{
    const struct admin *admin = session->admin;
    const char *name = member_text(request, "server");
    json_int_t homes = json_integer_value(json_object_get(request, "homes"));
    if (!name)
        return error_set(err, "name a server");
    if (homes == 0 && !admin->policy)
        return error_set(err, "\"%s\" has no HOMEs, and the policy does not load", name);
    const struct policy_server *server;
    if (homes == 0 && !admin_find_server(admin->policy, name, &server, err))
        return false;

    const struct admin_live *live = admin->live;
    size_t instances = live ? live->end_instances(live->context, str_from(name)) : 0;
    *result = json_pack("{s:I, s:I}", "instances", (json_int_t)instances, "homes", homes);
    admin_record_if_possible(session, &(struct admin_change){"server.reset", name, *result});
    return true;
}
