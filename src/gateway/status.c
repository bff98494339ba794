#include "gateway/status.h"

#include "base/text.h"
#include "gateway/capacity.h"
#include "gateway/lease.h"
#include "gateway/server_log.h"

/* Paths and servers' words need not be UTF-8. */
static json_t *text_value(struct str text)
{
    if (utf8_valid(text))
        return text.data ? json_stringn(text.data, text.len) : json_null();
    AUTO_BUFFER struct buffer visible = {0};
    text_add_visible(&visible, text);
    return json_stringn(visible.data, visible.len);
}

/* Adds to `rows` an object that names the link, and has the members of `more`, which it takes. */
static void add_row(json_t *rows, const struct link *link, json_t *more)
{
    json_t *row = json_pack("{ss ss ss}", "server", link->name, "user", link->principal->user,
                            "client", link->principal->client);
    json_object_update_new(row, more);
    json_array_append_new(rows, row);
}

static json_t *describe_instance(const struct instance *instance)
{
    const char *state = instance->handshake                ? "starting"
                        : instance->busy                   ? "busy"
                        : link_holds_spare(instance->link) ? "spare"
                                                           : "idle";
    const char *engine = link_profile(instance->link, instance->bare)->engine;
    return json_pack("{ss sb si ss sI sI ss}", "engine", engine, "unconfined",
                     !strcmp(engine, "host"), "pid", instance->pid, "state", state, "calls",
                     (json_int_t)instance->calls, "started", (json_int_t)instance->started,
                     "limits", instance->limits);
}

static json_t *describe_policy(const struct gateway *gateway)
{
    AUTO_BUFFER struct buffer digest = {0};
    hex_encode(&digest, digest_str(&policy_of(gateway)->digest));
    const struct buffer *problems = &gateway->policy_problems;
    return json_pack("{so ss sI so}", "path",
                     text_value(str_from(gateway->options->origin.policy_path)), "digest",
                     buffer_text(&digest), "generation", (json_int_t)gateway->generation,
                     "problems", text_value(problems->len ? buffer_str(problems) : NO_STR));
}

static json_t *status(void *context)
{
    const struct gateway *gateway = context;
    json_t *instances = json_array(), *failures = json_array();
    TAILQ_FOREACH_SAFE (instance, &gateway->instances, entry)
        add_row(instances, instance->link, describe_instance(instance));
    TAILQ_FOREACH_SAFE (principal, &gateway->principals, entry) {
        TAILQ_FOREACH_SAFE (link, &principal->links, entry) {
            const char *reason = link->failure ? link->failure : link->lease_failure;
            if (reason)
                add_row(failures, link, json_pack("{so}", "reason", text_value(str_from(reason))));
        }
    }
    return json_pack("{si ss? sI so so so so}", "pid", getpid(), "url",
                     gateway->url[0] ? gateway->url : NULL, "started", (json_int_t)gateway->started,
                     "policy", describe_policy(gateway), "audit_problem",
                     text_value(str_from(recorder_problem(gateway->recorder))), "instances",
                     instances, "failures", failures);
}

static json_t *awaited(void *context)
{
    const struct gateway *gateway = context;
    json_t *rows = json_array();
    TAILQ_FOREACH_SAFE (principal, &gateway->principals, entry)
        TAILQ_FOREACH_SAFE (link, &principal->links, entry)
            if (link->awaited_since)
                add_row(rows, link,
                        json_pack("{sI so}", "since", (json_int_t)link->awaited_since, "access",
                                  access_describe(link->access)));
    return rows;
}

static json_t *logs(void *gateway, struct str server)
{
    return server_log_read(gateway, server);
}

static size_t end_instances(void *gateway, struct str server)
{
    return capacity_end_server(gateway, server, "an admin reset it");
}

static void access_changed(void *gateway)
{
    principals_review(gateway, false);
}

static bool flush_audit(void *gateway, struct error *err)
{
    return recorder_flush(((struct gateway *)gateway)->recorder, err);
}

struct admin_live status_hooks(struct gateway *gateway)
{
    return (struct admin_live){.context = gateway,
                               .access_changed = access_changed,
                               .flush_audit = flush_audit,
                               .end_instances = end_instances,
                               .status = status,
                               .awaited = awaited,
                               .logs = logs};
}
