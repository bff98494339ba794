/* The compiled policy: immutable, and shared by reference count. config/ builds it. */
#ifndef POLICY_POLICY_H
#define POLICY_POLICY_H

#include "base/crypto.h"
#include "base/map.h"
#include "base/str.h"
#include "policy/address.h"

#include <sys/socket.h>

struct text_list {
    const char **items;
    size_t count;
};

/* Paths are absolute and normalised. */
struct grants {
    struct text_list read, write, hide;
};

struct rule_list {
    struct rule **items; /* see policy/rule.h */
    size_t count;
};

struct policy_remote {
    const char *url;          /* NULL for a server that runs in a sandbox */
    struct text_list headers; /* "Name: value", sorted */
    struct destination destination;
};

/* Each is 0 where the policy does not state it. */
struct policy_limits {
    size_t memory, tmp;
    unsigned processes;
    unsigned cpu; /* in thousandths of a core */
};

/* What gets a sandbox of its own. */
enum lifetime { LIFETIME_CLIENT, LIFETIME_SESSION, LIFETIME_CALL };

/* What a server may ask of a client. */
enum { MAY_ASK_ELICITATION = 1, MAY_ASK_SAMPLING = 2, MAY_ASK_ROOTS = 4 };

enum { MAX_SERVER_NAME = 32 };

/* Server, client and scope names hold only letters, digits and a little punctuation, so they are
 * safe in JSON, URLs and logs. A server's name has no "__" and does not end in '_'. */
struct policy_server {
    const char *name;
    size_t index; /* in policy.servers */
    int64_t call_limit, idle_limit;
    struct policy_limits limits;
    enum lifetime lifetime;
    unsigned warm;
    unsigned may_ask;
    const char *engine;
    const char *command; /* absolute, or a bare name to find on PATH */
    struct text_list args;
    struct text_list env; /* NAME=VALUE, sorted */
    struct grants grants;
    struct policy_remote remote; /* with a URL, the engine is "remote" and there is no command */
};

struct policy_scope {
    const char *name;
    struct rule_list rules;
};

struct policy_client {
    const char *name;
    bool consent_granted;
    const char *min_engine;             /* or NULL */
    const struct policy_scope **scopes; /* each once */
    size_t scope_count;
};

enum policy_tls {
    TLS_NONE, /* loopback only */
    TLS_CERTIFICATE,
    TLS_PROXY, /* a proxy in front ends it */
};

struct policy_listen {
    struct sockaddr_storage address; /* port 0 asks for any free port */
    socklen_t address_len;
    enum policy_tls tls;
    const char *certificate_path, *key_path;
    struct text_list hosts;   /* further Host names, in lower case and without a port */
    struct text_list origins; /* further origins, in lower case, as scheme://host[:port] */
};

struct policy_audit {
    size_t argument_bytes, result_bytes; /* how much of each is kept as text */
    bool sync_every_call;
};

struct policy_instances {
    unsigned per_principal, total;
};

/* Each is NULL where the policy does not state it. */
struct engine_pin {
    const char *min_version;
    const struct digest *digest;
};

struct policy_engines {
    struct engine_pin namespace, gvisor;
};

struct policy {
    struct digest digest; /* of the file's bytes */
    struct policy_listen listen;
    struct policy_audit audit;
    size_t max_message;
    struct policy_server *servers; /* in the file's order */
    size_t server_count;
    struct policy_client *clients;
    size_t client_count;
    const char *engine; /* of servers that name none */
    struct policy_engines engines;
    struct policy_instances instances;
    struct rule_list deny;
    struct map servers_by_name, scopes_by_name, clients_by_name;

    /* Private. */
    _Atomic size_t references;
    struct buffer possessions;
};

/* An empty policy with one reference. */
struct policy *policy_new(void);

/* For building one: what these return lasts as long as the policy. Memory is zeroed. */
void *policy_own(struct policy *policy, void *object, void (*release)(void *object));
void *policy_allocate(struct policy *policy, size_t count, size_t size);
const char *policy_copy(struct policy *policy, struct str text);

/* Sorts, and drops repeats. */
void text_list_sort(struct text_list *list);

struct policy *policy_retain(struct policy *policy);
void policy_release(struct policy **slot);

/* NULL if unknown. */
const struct policy_server *policy_find_server(const struct policy *policy, struct str name);
const struct policy_client *policy_find_client(const struct policy *policy, struct str name);

#endif
