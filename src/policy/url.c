#include "policy/url.h"

#include "base/memory.h"
#include "policy/path.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <openssl/crypto.h>

static struct str before_any(struct str text, const char *stops)
{
    size_t len = 0;
    while (len < text.len && !strchr(stops, text.data[len]))
        len++;
    return str_head(text, len);
}

static bool standardise_ipv6(struct host *host)
{
    struct in6_addr address;
    if (inet_pton(AF_INET6, host->text, &address) != 1)
        return false;
    if (IN6_IS_ADDR_V4MAPPED(&address))
        return inet_ntop(AF_INET, &address.s6_addr[12], host->text, sizeof host->text);
    return inet_ntop(AF_INET6, &address, host->text, sizeof host->text);
}

static bool is_host_name(const char *name)
{
    if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")] || strstr(name, "..") ||
        name[0] == '.' || name[0] == '-')
        return false;
    const char *dot = strrchr(name, '.'), *last = dot ? dot + 1 : name;
    /* Resolvers read 0x7f.1 and 2130706433 as addresses. */
    bool numeric = !last[strspn(last, "0123456789")] || strncmp(last, "0x", 2) == 0;
    return !numeric || inet_pton(AF_INET, name, &(struct in_addr){0}) == 1;
}

bool host_parse(struct str text, struct host *out)
{
    bool bracketed = str_starts_with(text, STR("[")) && str_ends_with(text, STR("]"));
    if (bracketed)
        text = str_head(str_skip(text, 1), text.len - 2);
    else if (str_ends_with(text, STR(".")))
        text.len--;
    if (text.len == 0 || text.len >= sizeof out->text || memchr(text.data, '\0', text.len))
        return false;
    for (size_t i = 0; i < text.len; i++)
        out->text[i] = (char)tolower((unsigned char)text.data[i]);
    out->text[text.len] = '\0';
    return bracketed || strchr(out->text, ':') ? standardise_ipv6(out) : is_host_name(out->text);
}

bool authority_parse(struct str text, struct host *host, int *port)
{
    struct str name = str_starts_with(text, STR("["))
                          ? str_head(text, before_any(text, "]").len + 1)
                          : before_any(text, ":");
    struct str rest = str_skip(text, name.len);
    uint64_t number = 0;
    if (rest.len > 0 &&
        (rest.data[0] != ':' || !str_to_unsigned(str_skip(rest, 1), &number) || number > 65535))
        return false;
    *port = rest.len > 0 ? (int)number : -1;
    return host_parse(name, host);
}

/* In other schemes, such as file:, the host does not settle where a request goes. */
static bool is_network_scheme(struct str scheme)
{
    static const char *const known[] = {"http", "https", "ws",  "wss", "ftp",
                                        "ftps", "sftp",  "ssh", "git"};
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        if (str_is_anycase(scheme, known[i]))
            return true;
    return false;
}

bool url_host(struct str url, struct host *out)
{
    for (size_t i = 0; i < url.len; i++)
        if ((unsigned char)url.data[i] <= ' ' || url.data[i] == '\\' || url.data[i] == 0x7F)
            return false;
    struct str scheme, rest = url;
    if (str_split(url, STR("://"), &scheme, &rest) ? !is_network_scheme(scheme)
                                                   : url_is_likely(url))
        return false;
    int port;
    return authority_parse(before_any(rest, "/?#"), out, &port);
}

static int usual_port(bool secure)
{
    return secure ? 443 : 80;
}

bool url_parse(struct str text, struct url *out, struct error *err)
{
    struct str scheme, rest;
    if (!str_split(text, STR("://"), &scheme, &rest) ||
        !(str_is_anycase(scheme, "https") || str_is_anycase(scheme, "http")))
        return error_set(err, "has to start with https:// or http://");
    for (size_t i = 0; i < text.len; i++)
        if (!isgraph((unsigned char)text.data[i]) || text.data[i] == '\\' || text.data[i] == '#')
            return error_set(err, "has a space, a backslash, a \"#\" or a character outside "
                                  "visible ASCII; percent-encode it");
    struct str authority = before_any(rest, "/?");
    if (str_contains(authority, STR("@")))
        return error_set(err, "cannot hold a user or password; use an Authorization header");
    if (!authority_parse(authority, &out->host, &out->port) || out->port == 0)
        return error_set(err, "has no valid host and port");
    out->secure = scheme.len == strlen("https");
    out->port = out->port < 0 ? usual_port(out->secure) : out->port;
    out->target = str_skip(rest, authority.len);
    return true;
}

char *url_format(const struct url *url)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, strchr(url->host.text, ':') ? "http%s://[%s]" : "http%s://%s",
                  url->secure ? "s" : "", url->host.text);
    if (url->port != usual_port(url->secure))
        buffer_printf(&text, ":%d", url->port);
    if (!str_starts_with(url->target, STR("/")))
        buffer_add_byte(&text, '/');
    buffer_add(&text, url->target);
    return copy_text(buffer_str(&text));
}

static char fold(char byte)
{
    return (char)(byte == '\\' ? '/' : tolower((unsigned char)byte));
}

bool url_is_likely(struct str text)
{
    char start[32];
    size_t len = 0;
    /* Browsers' parsers skip leading controls and spaces, and tabs and line ends anywhere. */
    for (size_t i = 0; i < text.len && len < sizeof start; i++)
        if ((unsigned char)text.data[i] > ' ' || (len > 0 && text.data[i] == ' '))
            start[len++] = fold(text.data[i]);
    struct str scheme, rest;
    if (!str_split((struct str){start, len}, STR(":"), &scheme, &rest))
        return false;
    return is_network_scheme(scheme) ||
           (str_starts_with(rest, STR("//")) && !str_contains(scheme, STR(" ")));
}

/* Decodes an escape at the end of `out`, and again if that completes another. */
static void decode_last_escape(struct buffer *out)
{
    while (out->len >= 3 && out->data[out->len - 3] == '%') {
        int high = OPENSSL_hexchar2int((unsigned char)out->data[out->len - 2]);
        int low = OPENSSL_hexchar2int((unsigned char)out->data[out->len - 1]);
        if (high < 0 || low < 0)
            return;
        out->len -= 2;
        out->data[out->len - 1] = (char)(high << 4 | low);
    }
}

static bool has_dot_segment(struct str uri)
{
    /* The first segment may follow the scheme at once, as in "file:../a". */
    struct str scheme = before_any(uri, ":/");
    if (scheme.len < uri.len && uri.data[scheme.len] == ':')
        uri = str_skip(uri, scheme.len + 1);
    for (struct str segment; path_next(&uri, &segment);) {
        segment = before_any(segment, "?#;");
        if (str_is(segment, ".") || str_is(segment, ".."))
            return true;
    }
    return false;
}

bool uri_flatten(struct str uri, struct buffer *out)
{
    bool plain = str_trim(uri).len == uri.len;
    out->len = 0;
    for (size_t i = 0; i < uri.len; i++) {
        buffer_add_byte(out, uri.data[i]);
        decode_last_escape(out);
        char *last = &out->data[out->len - 1];
        plain = plain && (unsigned char)uri.data[i] >= ' ' && *last != '\0';
        *last = fold(*last);
        if (*last == '/' && out->len > 1 && last[-1] == '/')
            out->len--;
        if (str_equal(buffer_str(out), STR("file:/localhost/")))
            out->len = strlen("file:/");
    }
    return plain && !has_dot_segment(buffer_str(out));
}

bool uri_flatten_hostless(struct str uri, struct buffer *out)
{
    const struct str start = STR("file://");
    struct str rest = str_skip(uri, start.len), host = before_any(rest, "/\\");
    if (!str_is_anycase(str_head(uri, start.len), start.data) || host.len == 0)
        return false;
    AUTO_BUFFER struct buffer hostless = {0};
    buffer_add(&hostless, start);
    buffer_add(&hostless, str_skip(rest, host.len));
    return uri_flatten(buffer_str(&hostless), out);
}

struct str uri_bare(struct str flat)
{
    struct str bare = before_any(flat, "?#");
    return str_head(bare, bare.len - str_ends_with(bare, STR("/")));
}
