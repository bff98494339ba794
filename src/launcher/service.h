/* The launcher process itself. */
#ifndef LAUNCHER_SERVICE_H
#define LAUNCHER_SERVICE_H

#include "launcher/channel.h"
#include "sandbox/sandbox.h"

/* Tells one state of a file from the next, whether it was rewritten, renamed over or relinked. */
struct file_version {
    uint64_t device, inode;
    int64_t size, changed_s, changed_ns;
};

struct policy_versions {
    struct file_version policy, certificate, key;
    struct digest authorities; /* of the versions of all `ca` files */
};

struct policy_source {
    const struct config_origin *origin;
    struct policy *policy; /* in force, or NULL */
    uint64_t generation;
    struct buffer writable; /* every write grant of the policy, as an array of paths */

    /* Private. */
    struct policy *latest; /* the last to compile: it names the certificate to watch */
    struct policy_versions loaded, seen;
    int64_t next_look;
};

struct job {
    LIST_ENTRY(job) link;
    uint64_t id;
    char server[NAME_SIZE];
    struct sandbox *sandbox;
    int64_t terminate_at, kill_at; /* 0 if not due */
};

struct service {
    struct channel channel;
    struct policy_source source;
    struct account account;
    int state_fd;
    LIST_HEAD(, job) jobs;
    size_t job_count;
};

_Noreturn void service_run(const struct config_origin *origin, struct account account, int state_fd,
                           int socket);

/* Reads the policy, and sends it or its problems to the gateway. */
void source_load(struct policy_source *source, struct channel *channel);

/* Loads it if its files have changed and then stayed as they are. Returns when to call again. */
int64_t source_watch(struct policy_source *source, struct channel *channel, int64_t now);

/* Returns false if it is no order that the gateway may give. */
MUST_CHECK bool order_obey(struct service *service, const struct order *order);

struct pins pins_of(const struct policy *policy);

/* Tells the gateway that a spawn has come to its end. */
void notify_ended(struct service *service, uint64_t id, const char *why, bool stale);

#endif
