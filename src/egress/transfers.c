#include "egress/transfers.h"

#include "base/clock.h"

enum { IDLE_CONNECTIONS = 256 };

static void act(evutil_socket_t fd, short what, void *context)
{
    struct transfers *transfers = context;
    int ready = (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0);
    int count;
    curl_multi_socket_action(transfers->multi, ready ? fd : CURL_SOCKET_TIMEOUT, ready, &count);
    for (CURLMsg *done; (done = curl_multi_info_read(transfers->multi, &count));) {
        char *owner;
        curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &owner);
        transfers->ended(owner, done->data.result);
    }
}

static int watch_socket(CURL *easy, curl_socket_t fd, int interest, void *context, void *before)
{
    (void)easy;
    struct transfers *transfers = context;
    if (before)
        event_free(before);
    if (interest == CURL_POLL_REMOVE)
        return 0;
    int what = (interest & CURL_POLL_IN ? EV_READ : 0) | (interest & CURL_POLL_OUT ? EV_WRITE : 0);
    struct event *event =
        event_new(event_get_base(transfers->timer), fd, (short)(what | EV_PERSIST), act, transfers);
    curl_multi_assign(transfers->multi, fd, event);
    return event_add(event, NULL);
}

static int set_timer(CURLM *multi, long milliseconds, void *timer)
{
    (void)multi;
    int64_t delay = milliseconds * MILLISECOND;
    if (delay < 0)
        return event_del(timer);
    if (delay > 0)
        return event_add(timer, &(struct timeval){delay / SECOND, delay % SECOND});
    /* A new request then goes out in this turn of the loop. */
    event_active(timer, EV_TIMEOUT, 0);
    return 0;
}

bool transfers_open(struct transfers *transfers, struct event_base *loop,
                    void (*ended)(void *owner, CURLcode result))
{
    CURLM *multi = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl_multi_init() : NULL;
    if (!multi)
        return false;
    *transfers = (struct transfers){multi, evtimer_new(loop, act, transfers), ended};
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, transfers);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, transfers->timer);
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)IDLE_CONNECTIONS);
    return true;
}

void transfers_close(struct transfers *transfers)
{
    curl_multi_cleanup(transfers->multi);
    event_free(transfers->timer);
}
