/* The policy's top level, and the gateway's own settings. */
#include "config/keys.h"
#include "policy/url.h"

#include <arpa/inet.h>
#include <ctype.h>

static bool parse_address(const char *text, struct policy_listen *listen)
{
    struct host host;
    int port;
    if (!authority_parse(str_from(text), &host, &port) || port < 0)
        return false;
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = v4.sin_port};
    const char *address = strcmp(host.text, "localhost") == 0 ? "127.0.0.1" : host.text;
    if (inet_pton(AF_INET, address, &v4.sin_addr) == 1)
        memcpy(&listen->address, &v4, listen->address_len = sizeof v4);
    else if (inet_pton(AF_INET6, address, &v6.sin6_addr) == 1)
        memcpy(&listen->address, &v6, listen->address_len = sizeof v6);
    else
        return false;
    return true;
}

static bool is_loopback(const void *address)
{
    const struct sockaddr_in *v4 = address;
    const struct sockaddr_in6 *v6 = address;
    return v4->sin_family == AF_INET ? ntohl(v4->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                                     : IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr);
}

static void read_listen(struct reader *reader, const struct key *key, const struct node *node,
                        void *field)
{
    struct policy_listen *listen = field;
    const char *text = read_text(reader, key, node);
    if (text && !parse_address(text, listen))
        complain(
            reader, node,
            "\"listen\" takes an IP address and a port, as in 127.0.0.1:8640 or \"[::1]:8640\"");
    else if (listen->tls == TLS_NONE && !is_loopback(&listen->address))
        complain(
            reader, node,
            "beyond loopback, tokens would travel in the clear; add \"tls: {certificate: FILE, "
            "key: FILE}\", or \"tls: proxy\" if a proxy in front ends TLS");
}

static void read_tls_file(struct reader *reader, const struct key *key, const struct node *node,
                          void *field)
{
    const char *path = *(const char **)field = read_path(reader, key, node);
    if (path)
        mention(reader, (struct mention){.use = USE_TLS, .path = path, .at = node->at});
}

static void read_tls(struct reader *reader, const struct key *key, const struct node *node,
                     void *field)
{
    struct policy_listen *listen = field;
    listen->tls = node->kind == NODE_MAP ? TLS_CERTIFICATE : TLS_PROXY;
    if (node->kind == NODE_MAP)
        read_keys(reader, key->name, key->keys, node, listen);
    else if (node->kind != NODE_SCALAR || strcasecmp(node->text, key->choices[0]) != 0)
        complain(reader, node, "\"tls\" has to be proxy or {certificate: FILE, key: FILE}");
}

static const char *copy_lower(struct reader *reader, struct str text)
{
    char *lower = policy_allocate(reader->policy, text.len + 1, 1);
    for (size_t i = 0; i < text.len; i++)
        lower[i] = (char)tolower((unsigned char)text.data[i]);
    return lower;
}

static const char *read_host(struct reader *reader, const struct key *key, const struct node *node)
{
    const char *text = read_text(reader, key, node);
    struct host host;
    int port;
    if (text && authority_parse(str_from(text), &host, &port) && port < 0)
        return copy_lower(reader, str_from(text));
    if (text)
        complain(reader, node, "a host is a name with no scheme, port or *, as in mcp.example.com");
    return NULL;
}

static const char *read_origin(struct reader *reader, const struct key *key,
                               const struct node *node)
{
    struct str text = str_from(read_text(reader, key, node)), scheme, authority;
    if (!text.data)
        return NULL;
    text.len -= str_ends_with(text, STR("/"));
    struct host host;
    int port;
    if (!str_split(text, STR("://"), &scheme, &authority) || !host_parse(scheme, &host) ||
        !authority_parse(authority, &host, &port)) {
        complain(reader, node, "an origin is scheme://host[:port], as in https://app.example.com");
        return NULL;
    }
    /* Browsers leave a scheme's default port out. */
    if (str_is_anycase(scheme, port == 443 ? "https" : "http") && (port == 443 || port == 80))
        text.len = (size_t)(strrchr(text.data, ':') - text.data);
    return copy_lower(reader, text);
}

static void read_hosts(struct reader *reader, const struct key *key, const struct node *node,
                       void *field)
{
    *(struct text_list *)field = read_list(reader, key, node, read_host);
}

static void read_origins(struct reader *reader, const struct key *key, const struct node *node,
                         void *field)
{
    *(struct text_list *)field = read_list(reader, key, node, read_origin);
}

static const struct type type_listen = {"string", read_listen};
static const struct type type_tls = {NULL, read_tls};
const struct type type_tls_file = {"string", read_tls_file};
static const struct type type_hosts = {"array", read_hosts};
static const struct type type_origins = {"array", read_origins};

static const struct key tls_keys[] = {
    {"certificate", &type_tls_file, offsetof(struct policy_listen, certificate_path),
     "The certificate chain, as a PEM file.", .required = true},
    {"key", &type_tls_file, offsetof(struct policy_listen, key_path),
     "The private key, as a PEM file.", .required = true},
    {0},
};

static const struct key audit_keys[] = {
    {"arguments", &type_size, offsetof(struct policy_audit, argument_bytes),
     "How much of a request's arguments is kept as text.", .most = MIB},
    {"results", &type_size, offsetof(struct policy_audit, result_bytes),
     "How much of a result is kept as text.", .most = MIB},
    {"sync", &type_switch, offsetof(struct policy_audit, sync_every_call),
     "Whether each call waits for its record to reach the disk.",
     .choices = WORDS("batched", "every_call")},
    {0},
};

#define FIELD(member) offsetof(struct policy, member)

/* A key comes after those that it depends on. */
const struct key policy_keys[] = {
    {"tls", &type_tls, FIELD(listen), "A certificate and key, or that a proxy in front ends TLS.",
     .keys = tls_keys, .choices = WORDS("proxy")},
    {"listen", &type_listen, FIELD(listen), .description = "The IP address and port to serve on."},
    {"hosts", &type_hosts, FIELD(listen.hosts),
     .description = "Further names that requests may give as their Host."},
    {"origins", &type_origins, FIELD(listen.origins),
     .description = "Further web origins that requests may come from."},
    {"max_message", &type_size, FIELD(max_message), "The largest message in either direction.",
     .least = KIB, .most = 1024 * MIB},
    {"audit", &type_section, FIELD(audit), "What the audit log keeps.", .keys = audit_keys},
    {"engine", &type_choice, FIELD(engine), "The sandbox of servers that name none.",
     ENGINE_CHOICES},
    {"engines", &type_section, FIELD(engines), "Pins on the engines' programs.",
     .keys = engine_keys},
    {"instances", &type_section, FIELD(instances), "Caps on running instances.",
     .keys = instance_keys},
    {"servers", &type_servers, 0, "The MCP servers, by name.", .keys = server_keys},
    {"scopes", &type_scopes, 0, "Lists of allowing rules, by name.", .keys = allow_keys},
    {"deny", &type_deny, FIELD(deny), "Rules that refuse, whatever a scope allows.",
     .keys = deny_keys},
    {"clients", &type_clients, 0, "The agents, by name.", .keys = client_keys},
    {.name = "identity"},
    {.name = "groups"},
    {0},
};
