#include "config/config.h"

#include "base/file.h"
#include "config/machine.h"

#include <fcntl.h>
#include <netinet/in.h>

static struct policy *default_policy(void)
{
    struct policy *policy = policy_new();
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(8640), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    memcpy(&policy->listen.address, &address, sizeof address);
    policy->listen.address_len = sizeof address;
    policy->max_message = 64 * MIB;
    policy->audit.argument_bytes = 16 * KIB;
    policy->engine = "namespace";
    policy->instances = (struct policy_instances){.per_principal = 128, .total = 1024};
    return policy;
}

static struct policy *compile(const struct config_origin *origin, struct str text,
                              bool check_machine, struct buffer *problems)
{
    struct reader reader = {.origin = origin, .policy = default_policy()};
    reader.policy->digest = digest_of(text);
    CLEANUP(document_free) struct document document = {0};
    if (document_parse(&document, text, &reader.problems) && document.root)
        read_keys(&reader, "the policy", policy_keys, document.root, reader.policy);
    if (check_machine)
        machine_check(&reader);
    buffer_free(&reader.mentions);
    if (reader.problems.found.count > 0)
        policy_release(&reader.policy);
    problems_report(&reader.problems, origin->policy_path, problems);
    return reader.policy;
}

struct policy *config_compile(const struct config_origin *origin, struct str text,
                              struct buffer *problems)
{
    return compile(origin, text, false, problems);
}

struct policy *config_load(const struct config_origin *origin, struct buffer *text,
                           struct buffer *problems)
{
    struct error err;
    text->len = 0;
    if (file_read(AT_FDCWD, origin->policy_path, DOCUMENT_MAX_BYTES, text, &err))
        return compile(origin, buffer_str(text), true, problems);
    struct problems unread = {0};
    problem(&unread, (struct position){1, 1}, "cannot read the policy: %s",
            err.number ? strerror(err.number) : err.message);
    problems_report(&unread, origin->policy_path, problems);
    return NULL;
}
