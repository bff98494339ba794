/* The one way in which the gateway fetches anything. It judges the address of every connection, new
 * or reused, always verifies certificates, follows no redirect and ignores the environment. It runs
 * on one event loop, which it never blocks, and only that loop's thread may use it. */
#ifndef EGRESS_DIALLER_H
#define EGRESS_DIALLER_H

#include "base/buffer.h"
#include "policy/address.h"

#include <event2/buffer.h>
#include <event2/event.h>

struct dialler;

/* Call it before any thread exists, as it edits the environment. libcurl is started by the first
 * request. `own_port` is never reached on this machine. */
struct dialler *dialler_new(struct event_base *loop, int own_port);

/* Runs the loop for up to `patience` while requests that have no owner finish. All others must have
 * been freed. */
void dialler_free(struct dialler **slot, int64_t patience);

/* One request and its response. */
struct dial;

struct dial_request {
    const char *method, *url;
    const struct destination *destination;
    struct str headers;    /* "Name: value\n" each. Only Host and Content-Length are added */
    struct evbuffer *body; /* whole; drained as it is sent, and borrowed until dial_free. Or NULL */
    bool repeatable;       /* may be sent again if a reused connection turns out to be dead */
    int64_t time_limit;    /* or 0 */

    /* Made active when the head, more of the body or the end has come. With none, the request has
     * no owner: its response is dropped and it frees itself. */
    struct event *news;
};

/* Copies all but `body` and `news`. A failure to start comes as news, like any other. */
struct dial *dial_start(struct dialler *dialler, const struct dial_request *request);

/* Hangs up, unless the response has ended. */
void dial_free(struct dial **slot);

/* Whether any of the request may have reached the server. */
bool dial_has_left(const struct dial *dial);

/* 0 until the head has come. */
unsigned dial_status(const struct dial *dial);

/* Absent unless the head has it. Valid until the next call. */
struct str dial_header(const struct dial *dial, const char *name);

/* Replaces the content of `out` with what has come of the body. The server is made to wait while
 * much is unread. */
void dial_read(struct dial *dial, struct buffer *out);

bool dial_has_unread(const struct dial *dial);

/* Whether the response has ended and all of it has been read. */
bool dial_is_over(const struct dial *dial);

/* Why it ended early, or NULL. It holds neither the URL's path nor a header. */
const char *dial_problem(const struct dial *dial);

/* Resolves a reference against a URL. NULL if it cannot be; otherwise the caller frees it. */
char *url_resolve(const char *base, struct str reference);

#endif
