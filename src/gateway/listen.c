#include "gateway/listen.h"

#include "base/file.h"
#include "gateway/gateway.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/un.h>

#define SOCKET_TYPE (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

/* A client that vanishes without a word leaves a stream's keep-alives unacknowledged. */
enum { UNACKNOWLEDGED_LIMIT_MS = 60000 };

static void format_address(const struct sockaddr_storage *address, socklen_t len, char *text,
                           size_t size)
{
    char host[INET6_ADDRSTRLEN] = "", port[8] = "";
    getnameinfo((const struct sockaddr *)address, len, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(text, size, address->ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

bool listen_on_network(const struct policy_listen *listen, int *fd, char *url, size_t url_size,
                       struct error *err)
{
    struct sockaddr_storage address = listen->address;
    socklen_t len = listen->address_len;
    char text[INET6_ADDRSTRLEN + 16];
    format_address(&address, len, text, sizeof text);
    AUTO_CLOSE int bound = socket(address.ss_family, SOCKET_TYPE, 0);
    if (bound < 0 || !set_option(bound, SOL_SOCKET, SO_REUSEADDR, 1) ||
        !set_option(bound, IPPROTO_TCP, TCP_USER_TIMEOUT, UNACKNOWLEDGED_LIMIT_MS) ||
        bind(bound, (struct sockaddr *)&address, len) != 0 ||
        getsockname(bound, (struct sockaddr *)&address, &len) != 0)
        return error_errno(err, "cannot listen on %s", text);
    format_address(&address, len, text, sizeof text);
    snprintf(url, url_size, "%s://%s/mcp", listen->tls == TLS_CERTIFICATE ? "https" : "http", text);
    *fd = TAKE_FD(bound);
    return true;
}

bool listen_in_folder(int state_fd, int *fd, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", fd_path(state_fd, MCP_SOCKET).text);
    unlinkat(state_fd, MCP_SOCKET, 0);
    AUTO_CLOSE int bound = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (bound < 0 || bind(bound, (struct sockaddr *)&address, sizeof address) != 0)
        return error_errno(err, "cannot listen on " MCP_SOCKET);
    *fd = TAKE_FD(bound);
    return true;
}
