/* A libcurl multi handle that a libevent loop drives. */
#ifndef EGRESS_TRANSFERS_H
#define EGRESS_TRANSFERS_H

#include "base/scope.h"

#include <curl/curl.h>
#include <event2/event.h>

struct transfers {
    CURLM *multi; /* the caller adds and removes handles */

    /* Private. */
    struct event *timer;
    void (*ended)(void *owner, CURLcode result);
};

/* `ended` gets the handle's CURLOPT_PRIVATE. Returns false if libcurl cannot start. */
MUST_CHECK bool transfers_open(struct transfers *transfers, struct event_base *loop,
                               void (*ended)(void *owner, CURLcode result));
void transfers_close(struct transfers *transfers);

#endif
