#include "gateway/origin.h"

#include <arpa/inet.h>

static bool is_listed(struct text_list list, struct str text)
{
    for (size_t i = 0; i < list.count; i++)
        if (str_is_anycase(text, list.items[i]))
            return true;
    return false;
}

static bool is_address(int family, struct str text)
{
    char copy[INET6_ADDRSTRLEN] = "";
    struct in6_addr address;
    if (text.len == 0 || text.len >= sizeof copy || memchr(text.data, '\0', text.len))
        return false;
    memcpy(copy, text.data, text.len);
    return inet_pton(family, copy, &address) == 1;
}

bool host_is_allowed(const struct policy_listen *listen, struct str host)
{
    const char *colon = host.len ? memrchr(host.data, ':', host.len) : NULL;
    size_t name_len = colon ? (size_t)(colon - host.data) : 0;
    uint64_t port;
    if (colon && str_to_unsigned(str_skip(host, name_len + 1), &port))
        host.len = name_len;
    if (str_starts_with(host, STR("[")) && str_ends_with(host, STR("]")))
        return is_address(AF_INET6, str_skip(str_head(host, host.len - 1), 1));
    return is_address(AF_INET, host) || str_is_anycase(host, "localhost") ||
           is_listed(listen->hosts, host);
}

bool origin_is_allowed(const struct policy_listen *listen, struct str origin, struct str host)
{
    struct str own_scheme = listen->tls == TLS_NONE ? STR("http://") : STR("https://");
    return !origin.data || is_listed(listen->origins, origin) ||
           (str_starts_with(origin, own_scheme) &&
            str_equal(str_skip(origin, own_scheme.len), host));
}
