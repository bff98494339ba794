#include "egress/dialler_private.h"

#include "base/clock.h"
#include "base/memory.h"

static void end_dial(void *dial, CURLcode result)
{
    dial_end(dial, result);
}

struct dialler *dialler_new(struct event_base *loop, int own_port)
{
    /* libcurl would write every connection's keys there, and has no option against it. */
    unsetenv("SSLKEYLOGFILE");
    struct dialler *dialler = NEW(struct dialler);
    *dialler = (struct dialler){.loop = loop, .own_port = own_port};
    return dialler;
}

CURLM *dialler_multi(struct dialler *dialler)
{
    struct transfers *transfers = &dialler->transfers;
    return transfers->multi || transfers_open(transfers, dialler->loop, end_dial) ? transfers->multi
                                                                                  : NULL;
}

static void lose_patience(evutil_socket_t fd, short what, void *lost)
{
    (void)fd;
    (void)what;
    *(bool *)lost = true;
}

void dialler_free(struct dialler **slot, int64_t patience)
{
    AUTO_FREE struct dialler *dialler = TAKE(*slot);
    if (!dialler)
        return;
    bool lost = false;
    struct event *limit = evtimer_new(dialler->loop, lose_patience, &lost);
    event_add(limit, &(struct timeval){patience / SECOND, patience % SECOND});
    while (!lost && !LIST_EMPTY(&dialler->dials) &&
           event_base_loop(dialler->loop, EVLOOP_ONCE) == 0)
        continue;
    event_free(limit);
    for (struct dial *dial; (dial = LIST_FIRST(&dialler->dials));)
        dial_free(&dial);
    if (dialler->transfers.multi)
        transfers_close(&dialler->transfers);
}

char *url_resolve(const char *base, struct str reference)
{
    AUTO_FREE char *text = copy_text(reference);
    CURLU *url = curl_url();
    char *whole = NULL;
    if (strlen(text) == reference.len && curl_url_set(url, CURLUPART_URL, base, 0) == CURLUE_OK &&
        curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK)
        curl_url_get(url, CURLUPART_URL, &whole, 0);
    char *copy = whole ? copy_text(str_from(whole)) : NULL;
    curl_free(whole);
    curl_url_cleanup(url);
    return copy;
}
