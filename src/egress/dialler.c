/* Drives libcurl from a libevent loop. */
#include "egress/dialler_private.h"

#include "base/clock.h"
#include "base/memory.h"

enum { IDLE_CONNECTIONS = 256 };

static struct timeval timeval_of(int64_t delay)
{
    return (struct timeval){delay / SECOND, delay % SECOND};
}

static void act(evutil_socket_t fd, short what, void *context)
{
    struct dialler *dialler = context;
    int ready = (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0);
    int count;
    curl_multi_socket_action(dialler->multi, ready ? fd : CURL_SOCKET_TIMEOUT, ready, &count);
    for (CURLMsg *done; (done = curl_multi_info_read(dialler->multi, &count));) {
        char *dial;
        curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &dial);
        dial_end((struct dial *)dial, done->data.result);
    }
}

static int watch_socket(CURL *easy, curl_socket_t fd, int interest, void *context, void *before)
{
    (void)easy;
    struct dialler *dialler = context;
    if (before)
        event_free(before);
    if (interest == CURL_POLL_REMOVE)
        return 0;
    int what = (interest & CURL_POLL_IN ? EV_READ : 0) | (interest & CURL_POLL_OUT ? EV_WRITE : 0);
    struct event *event = event_new(dialler->loop, fd, (short)(what | EV_PERSIST), act, dialler);
    curl_multi_assign(dialler->multi, fd, event);
    event_add(event, NULL);
    return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *context)
{
    (void)multi;
    struct dialler *dialler = context;
    struct timeval delay = timeval_of(milliseconds * MILLISECOND);
    return milliseconds < 0 ? event_del(dialler->timer) : event_add(dialler->timer, &delay);
}

struct dialler *dialler_new(struct event_base *loop, int own_port)
{
    /* libcurl would write every connection's keys there, and has no option against it. */
    unsetenv("SSLKEYLOGFILE");
    struct dialler *dialler = NEW(struct dialler);
    *dialler = (struct dialler){.loop = loop, .own_port = own_port};
    dialler->timer = evtimer_new(loop, act, dialler);
    return dialler;
}

CURLM *dialler_multi(struct dialler *dialler)
{
    if (dialler->multi || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return dialler->multi;
    CURLM *multi = dialler->multi = curl_multi_init();
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, dialler);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, dialler);
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)IDLE_CONNECTIONS);
    return multi;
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
    struct timeval delay = timeval_of(patience);
    event_add(limit, &delay);
    while (!lost && !LIST_EMPTY(&dialler->dials) &&
           event_base_loop(dialler->loop, EVLOOP_ONCE) == 0)
        continue;
    event_free(limit);
    for (struct dial *dial; (dial = LIST_FIRST(&dialler->dials));)
        dial_free(&dial);
    if (dialler->multi)
        curl_multi_cleanup(dialler->multi);
    event_free(dialler->timer);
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
