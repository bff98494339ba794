/* What the echo server and the load client share. Both trust their peer, and exit on any fault. */
#ifndef BENCH_COMMON_H
#define BENCH_COMMON_H

#include "base/buffer.h"

#include <err.h>
#include <netinet/in.h>

#define STATELESS_REVISION "2026-07-28"

uint64_t parse_number(struct str text);

/* Appends what one read gives. False at the end of the input. */
bool read_some(int fd, struct buffer *input);
void write_all(int fd, struct str bytes);

/* Each takes a piece off the front of `rest`, if all of it is there. */
bool take_line(struct str *rest, struct str *line);
bool take_http_head(struct str *rest, struct str *head);

/* Absent if there is no such header. */
struct str http_header(struct str head, const char *name);

struct sockaddr_in loopback(uint16_t port);
void send_without_delay(int socket_fd);
void watch(int epoll_fd, int fd, void *owner);

#endif
