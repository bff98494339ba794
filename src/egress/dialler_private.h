/* What dialler.c, which drives libcurl, shares with dial.c, which describes a request to it. */
#ifndef EGRESS_DIALLER_PRIVATE_H
#define EGRESS_DIALLER_PRIVATE_H

#include "egress/dialler.h"
#include "egress/transfers.h"

#include <curl/curl.h>
#include <sys/queue.h>

struct dialler {
    struct event_base *loop;
    int own_port;
    struct transfers transfers; /* NULL until the first request */
    LIST_HEAD(, dial) dials;
};

struct dial {
    struct dialler *dialler;
    LIST_ENTRY(dial) entry;
    CURL *easy;
    struct curl_slist *headers, *route;
    struct event *news;

    struct destination destination; /* without its authorities */
    bool secure, repeatable, sent;

    unsigned status;
    size_t head_bytes;
    struct buffer unread;
    bool paused, ended;
    const char *problem;
    const char *refusal; /* of the last address that was tried */
    char detail[CURL_ERROR_SIZE];
};

/* Starts libcurl if need be. NULL if that fails. */
CURLM *dialler_multi(struct dialler *dialler);

void dial_end(struct dial *dial, CURLcode result);

#endif
