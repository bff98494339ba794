/* The keys of a server that is reached by its `url`. A message never repeats a URL or a header's
 * value, which may hold a credential. */
#include "config/remote.h"

#include "base/memory.h"
#include "policy/url.h"

#include <ctype.h>

static void read_url(struct reader *reader, const struct key *key, const struct node *node,
                     void *field)
{
    const char *text = read_text(reader, key, node), **stored = field;
    struct url url;
    struct error err;
    *stored = "";
    if (text && url_parse(str_from(text), &url, &err))
        *stored = policy_own(reader->policy, url_format(&url), free);
    else if (text)
        complain(reader, node, "\"url\" %s", err.message);
}

static bool is_header_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("!#$%&'*+-.^_`|~", *at))
            return false;
    return name[0];
}

static bool gateway_owns(const char *header)
{
    const char *const *names =
        WORDS("accept", "accept-encoding", "connection", "expect", "host", "keep-alive",
              "last-event-id", "te", "trailer", "transfer-encoding", "upgrade");
    for (; *names; names++)
        if (strcasecmp(header, *names) == 0)
            return true;
    for (const char *const *start = WORDS("content-", "mcp-", "proxy-"); *start; start++)
        if (strncasecmp(header, *start, strlen(*start)) == 0)
            return true;
    return false;
}

static bool check_header(struct reader *reader, const struct node *headers, size_t index)
{
    const struct node *name = node_key(headers, index), *value = node_value(headers, index);
    if (!is_header_name(name->text))
        return complain(reader, name, "a header's name has letters, digits and \"-\"");
    if (gateway_owns(name->text))
        return complain(reader, name, "the header \"%s\" is the gateway's to set", name->text);
    if (node_find(headers, name->text) != value)
        return complain(reader, name, "repeated header \"%s\"", name->text);
    if (node_find(value, "secret"))
        return complain(reader, value, "this version does not support \"secret\" yet");
    if (!read_text(reader, &(struct key){.name = name->text}, value))
        return false;
    for (const char *at = value->text; *at; at++)
        if (iscntrl((unsigned char)*at))
            return complain(reader, value,
                            "the header \"%s\" has a line end or another control character",
                            name->text);
    return true;
}

static void read_headers(struct reader *reader, const struct key *key, const struct node *node,
                         void *field)
{
    enum { MAX_HEADERS = 100 };
    struct text_list *headers = field;
    if (!expect_map(reader, key->name, node))
        return;
    if (node->count > MAX_HEADERS) {
        complain(reader, node, "a server has at most %d headers", MAX_HEADERS);
        return;
    }
    headers->items = policy_allocate(reader->policy, node->count, sizeof *headers->items);
    for (size_t i = 0; i < node->count; i++) {
        if (!check_header(reader, node, i))
            continue;
        struct str value = str_trim(str_from(node_value(node, i)->text));
        char *line = format_text("%s: %.*s", node_key(node, i)->text, STR_ARG(value));
        headers->items[headers->count++] = policy_own(reader->policy, line, free);
    }
    text_list_sort(headers);
}

static void read_address(struct reader *reader, const struct key *key, const struct node *node,
                         void *field)
{
    const char *text = read_text(reader, key, node);
    struct host host;
    if (text && host_parse(str_from(text), &host) &&
        address_parse(host.text, &(struct in6_addr){0}))
        *(const char **)field = policy_copy(reader->policy, str_from(host.text));
    else if (text)
        complain(reader, node, "\"address\" takes one IP address, with no port");
}

const struct type type_url = {"string", read_url};
const struct type type_headers = {"object", read_headers};
const struct type type_address = {"string", read_address};

static void refuse_keys(struct reader *reader, const struct node *node, const char *const *names,
                        const char *why)
{
    for (; *names; names++)
        if (node_find(node, *names))
            complain(reader, node_find(node, *names), "\"%s\" %s", *names, why);
}

/* Says now what the dialler would say later, as far as that is known without a lookup. */
static void check_reach(struct reader *reader, const struct node *node,
                        const struct policy_remote *remote)
{
    const struct destination *destination = &remote->destination;
    struct url url;
    struct error err;
    if (!url_parse(str_from(remote->url), &url, &err))
        return;
    const char *host = destination->address ? destination->address : url.host.text;
    struct contact contact = {.secure = url.secure};
    bool known =
        address_parse(strcmp(host, "localhost") == 0 ? "127.0.0.1" : host, &contact.address);
    const char *refusal = known ? contact_refusal(destination, &contact) : NULL;
    if (refusal)
        complain(reader, node_find(node, "url"), "this server cannot be reached: %s", refusal);
    else if (!known && !url.secure && !destination->may_be_private)
        complain(reader, node_find(node, "url"),
                 "plain http is only for private addresses; use https, or add \"private: true\"");
    if (!url.secure)
        refuse_keys(reader, node, WORDS("ca"), "needs an https URL");
}

void remote_check(struct reader *reader, const struct node *node, struct policy_server *server)
{
    if (server->remote.url) {
        server->engine = "remote";
        refuse_keys(reader, node, WORDS("command", "args", "env", "engine"), NO_SANDBOX);
        check_reach(reader, node, &server->remote);
        return;
    }
    if ((node->kind == NODE_MAP || node_is_null(node)) && !node_find(node, "command"))
        complain(reader, node, "a server needs \"command\" or \"url\"");
    refuse_keys(reader, node, WORDS("headers", "private", "address", "ca"),
                "is for a server with a \"url\"");
}

void config_set_authorities(struct policy *policy, struct str files)
{
    for (size_t i = 0; i < policy->server_count; i++) {
        struct destination *destination = &policy->servers[i].remote.destination;
        struct str pem = STR("");
        if (!destination->ca_path)
            continue;
        str_split(files, STR("\0"), &pem, &files);
        destination->authorities = policy_copy(policy, pem);
    }
}
