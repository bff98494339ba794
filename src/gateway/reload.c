#include "gateway/reload.h"

#include "base/log.h"
#include "gateway/http.h"
#include "gateway/principal.h"

static bool same_socket(const struct policy_listen *a, const struct policy_listen *b)
{
    return a->address_len == b->address_len &&
           memcmp(&a->address, &b->address, a->address_len) == 0 &&
           (a->tls == TLS_CERTIFICATE) == (b->tls == TLS_CERTIFICATE);
}

static void record(struct gateway *gateway, const char *action, struct str detail)
{
    audit_add_admin(gateway->admin.audit,
                    &(struct audit_admin){STR("gateway"), str_from(action),
                                          str_from(gateway->options->origin.policy_path), detail});
    recorder_flush_soon(gateway->recorder);
}

static void reject(struct gateway *gateway)
{
    struct str rest = buffer_str(&gateway->policy_problems);
    for (struct str line; str_split(rest, STR("\n"), &line, &rest);)
        log_line("%.*s", STR_ARG(line));
    AUTO_WRITER struct writer detail = {0};
    WRITE(&detail, "{\"problems\":");
    write_string(&detail, str_head(buffer_str(&gateway->policy_problems), 4 * KIB));
    WRITE(&detail, "}");
    record(gateway, "policy.reject", buffer_str(&detail.text));
    log_line("keeping the last good policy: policy rejected");
}

struct policy *reload_compile(struct gateway *gateway, const struct launcher_event *event)
{
    struct buffer *problems = &gateway->policy_problems;
    problems->len = 0;
    if (event->type != LAUNCHER_POLICY) {
        buffer_add(problems, buffer_str(&event->text));
        return NULL;
    }
    struct policy *policy =
        config_compile(&gateway->options->origin, buffer_str(&event->text), problems);
    if (policy)
        config_set_authorities(policy, buffer_str(&event->authorities));
    return policy;
}

bool reload_take_effect(struct gateway *gateway, const struct launcher_event *event,
                        struct error *err)
{
    const struct policy *policy = policy_of(gateway);
    gateway->generation = event->generation;
    AUTO_BUFFER struct buffer detail = {0};
    buffer_add(&detail, STR("{\"digest\":\""));
    hex_encode(&detail, digest_str(&policy->digest));
    buffer_add(&detail, STR("\"}"));
    record(gateway, "policy.load", buffer_str(&detail));
    principals_review(gateway, true);

    if (!same_socket(&policy->listen, &gateway->bound))
        return error_set(err,
                         "a change of `listen`, or to or from a TLS certificate, needs a restart");
    return policy->listen.tls != TLS_CERTIFICATE || gateway->options->transient ||
           http_server_set_certificate(gateway->http, buffer_str(&event->certificate),
                                       buffer_str(&event->key), err);
}

void reload_policy(struct gateway *gateway, const struct launcher_event *event)
{
    struct policy *policy = reload_compile(gateway, event);
    if (!policy) {
        reject(gateway);
        return;
    }
    CLEANUP(policy_release) struct policy *before = take_as(gateway->admin.policy, policy);
    struct error err;
    if (!reload_take_effect(gateway, event, &err)) {
        buffer_printf(&gateway->policy_problems, "%s: %s\n", gateway->options->origin.policy_path,
                      err.message);
        log_line("%s; the rest of the policy is in force", err.message);
    }
    log_line("policy reloaded");
}
