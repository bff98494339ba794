#include "common.h"

#include "base/file.h"

#include <netinet/tcp.h>
#include <sys/epoll.h>

uint64_t parse_number(struct str text)
{
    uint64_t number;
    if (!str_to_unsigned(text, &number))
        errx(1, "not a number: %.*s", STR_ARG(text));
    return number;
}

bool read_some(int fd, struct buffer *input)
{
    ssize_t got = read(fd, buffer_reserve(input, 256 * KIB), 256 * KIB);
    if (got <= 0)
        return false;
    input->len += (size_t)got;
    return true;
}

void write_all(int fd, struct str bytes)
{
    struct error why;
    if (!fd_write_all(fd, bytes, &why))
        errx(1, "%s", why.message);
}

bool take_line(struct str *rest, struct str *line)
{
    return str_split(*rest, STR("\n"), line, rest);
}

bool take_http_head(struct str *rest, struct str *head)
{
    struct str after;
    if (!str_split(*rest, STR("\r\n\r\n"), head, &after))
        return false;
    head->len += 2; /* so that every header ends in a line end */
    *rest = after;
    return true;
}

struct str http_header(struct str head, const char *name)
{
    size_t len = strlen(name);
    for (struct str line; take_line(&head, &line);) {
        if (line.len > len && line.data[len] == ':' && str_is_anycase(str_head(line, len), name))
            return str_trim(str_skip(line, len + 1));
    }
    return NO_STR;
}

struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

void send_without_delay(int socket_fd)
{
    if (setsockopt(socket_fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0)
        err(1, "setting TCP_NODELAY");
}

void watch(int epoll_fd, int fd, void *owner)
{
    if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {owner}}) != 0)
        err(1, "watching a descriptor");
}
