/* The few things that the gateway may ask for. It parses hostile bytes, so it is not trusted: it
 * picks among the sandboxes that the policy describes, and cannot describe one itself. */
#include "launcher/service.h"

#include "base/clock.h"
#include "base/memory.h"
#include "launcher/limits.h"
#include "policy/access.h"

#include <ctype.h>
#include <stdio.h>

enum { MAX_SANDBOXES = 4096 };

#define TIME_TO_EXIT (1 * SECOND)
#define TIME_AFTER_SIGTERM (2 * SECOND)

void notify_ended(struct service *service, uint64_t id, const char *why, bool stale)
{
    struct notice notice = {.type = LAUNCHER_ENDED, .id = id, .stale = stale};
    snprintf(notice.text, sizeof notice.text, "%s", why);
    channel_send(&service->channel, &notice, sizeof notice, NO_ENCLOSURE);
}

static struct job *find_job(const struct service *service, uint64_t id)
{
    struct job *job;
    LIST_FOREACH (job, &service->jobs, link)
        if (job->id == id)
            return job;
    return NULL;
}

static bool valid_name(const char name[NAME_SIZE])
{
    size_t len = strnlen(name, NAME_SIZE);
    for (size_t i = 0; i < len; i++)
        if (iscntrl((unsigned char)name[i]))
            return false;
    return len > 0 && len < NAME_SIZE;
}

static struct strings strings_of(struct text_list list)
{
    return (struct strings){list.items, list.count};
}

struct pins pins_of(const struct policy *policy)
{
    const struct policy_engines *engines = &policy->engines;
    return (struct pins){.bwrap = {engines->namespace.min_version, engines->namespace.digest},
                         .runsc = {engines->gvisor.min_version, engines->gvisor.digest}};
}

static bool start(const struct service *service, const struct order *order,
                  const struct access *access, struct sandbox **out, struct error *err)
{
    const struct profile *whole = access_profile(access);
    const struct profile *profile = order->bare ? access_bare_profile(access) : whole;
    const struct buffer *writable = &service->source.writable;
    struct sandbox_spec spec = {
        .engine = profile->engine,
        .pins = pins_of(service->source.policy),
        .command = profile->command,
        .args = strings_of(profile->args),
        .env = strings_of(profile->env),
        .read = strings_of(profile->read),
        .write = strings_of(profile->write),
        .hide = strings_of(profile->hide),
        .writable = {(const char *const *)writable->data, writable->len / sizeof(char *)},
        .home = {profile->lasting_home ? order->user : NULL, order->client, order->server},
        .limits = limits_of(profile->limits),
        .account = service->account,
        .state_fd = service->state_fd,
    };
    if (!strcmp(spec.engine, "host") && !account_for_host(&spec.account, err))
        return false;
    if (order->bare) {
        spec.withheld[0] = strings_of(whole->read);
        spec.withheld[1] = strings_of(whole->write);
    }
    return sandbox_start(&spec, out, err);
}

static bool start_if_allowed(const struct service *service, const struct order *order,
                             struct sandbox **out, struct error *err)
{
    if (!valid_name(order->server) || !valid_name(order->user) || !valid_name(order->client))
        return error_set(err, "a name must be 1 to %d bytes long, with no control character",
                         NAME_SIZE - 1);
    if (service->job_count >= MAX_SANDBOXES)
        return error_set(err, "%d sandboxes are running already", MAX_SANDBOXES);

    const struct policy *policy = service->source.policy;
    const struct policy_server *server = policy_find_server(policy, str_from(order->server));
    const struct policy_client *client = policy_find_client(policy, str_from(order->client));
    CLEANUP(access_free)
    struct access *access = server && client ? access_new(policy, client, server) : NULL;
    if (!access)
        return error_set(err, "the policy does not give this client this server");
    if (server->remote.url)
        return error_set(err, "a remote server has no program to start");
    if (access_profile(access)->obstacle)
        return error_set(err, "%s", access_profile(access)->obstacle);
    return start(service, order, access, out, err);
}

static bool spawn(struct service *service, const struct order *order)
{
    if (find_job(service, order->id))
        return false;
    struct sandbox *sandbox = NULL;
    struct error err;
    if (!service->source.policy || order->generation != service->source.generation) {
        notify_ended(service, order->id, "the policy has changed", true);
    } else if (!start_if_allowed(service, order, &sandbox, &err)) {
        notify_ended(service, order->id, err.message, false);
    } else {
        struct job *job = NEW(struct job);
        *job = (struct job){.id = order->id, .sandbox = sandbox};
        memcpy(job->server, order->server, sizeof job->server);
        LIST_INSERT_HEAD(&service->jobs, job, link);
        service->job_count++;
    }
    return true;
}

/* An unknown id is no fault: the sandbox may have just ended. */
static bool end_gently(struct service *service, const struct order *order)
{
    struct job *job = find_job(service, order->id);
    if (job && !job->kill_at) {
        job->terminate_at = clock_steady() + TIME_TO_EXIT;
        job->kill_at = job->terminate_at + TIME_AFTER_SIGTERM;
    }
    return true;
}

static bool end_at_once(struct service *service, const struct order *order)
{
    struct job *job = find_job(service, order->id);
    if (job)
        sandbox_kill(job->sandbox);
    return true;
}

static bool reload(struct service *service, const struct order *order)
{
    (void)order;
    source_load(&service->source, &service->channel);
    return true;
}

bool order_obey(struct service *service, const struct order *order)
{
    static bool (*const allowed[])(struct service *, const struct order *) = {
        [ORDER_SPAWN] = spawn,
        [ORDER_END] = end_gently,
        [ORDER_KILL] = end_at_once,
        [ORDER_RELOAD] = reload,
    };
    return order->type < ARRAY_LEN(allowed) && allowed[order->type](service, order);
}
