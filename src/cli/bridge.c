#include "cli/bridge.h"

#include "base/memory.h"
#include "gateway/loop.h"

#include <signal.h>

#define TICK (100 * MILLISECOND)
#define MAX_UNREAD (256 * MIB)
#define DELETE_PATIENCE (2 * SECOND)

/* Past the first, requests wait; past the second, stdin does. Notes have room of their own, since a
 * running call may be waiting for one. */
static const struct load running_limit = {256, 64 * MIB}, waiting_limit = {4096, 64 * MIB};
enum { ROOM_FOR_NOTES = 32 };

static bool is_within(struct load load, struct load limit)
{
    return load.count < limit.count && load.bytes < limit.bytes;
}

bool errand_is_stream(const struct errand *errand)
{
    return errand->kind == ERRAND_STREAM || errand->kind == ERRAND_LISTEN;
}

static void add_load(struct load *load, const struct errand *errand)
{
    load->count++;
    load->bytes += errand->text.len;
}

static void unlist(struct errand *errand)
{
    struct bridge *bridge = errand->bridge;
    struct load *load = errand->is_running ? &bridge->running_load : &bridge->waiting_load;
    struct errands *list = errand->is_running ? &bridge->running : &bridge->waiting;
    TAILQ_REMOVE(list, errand, entry);
    load->count--;
    load->bytes -= errand->text.len;
    errand->is_running = false;
    if (bridge->barrier == errand)
        bridge->barrier = NULL;
}

static void enqueue(struct errand *errand)
{
    struct bridge *bridge = errand->bridge;
    struct errand *before = TAILQ_LAST(&bridge->waiting, errands);
    while (before && before->number > errand->number)
        before = TAILQ_PREV(before, errands, entry);
    if (before)
        TAILQ_INSERT_AFTER(&bridge->waiting, before, errand, entry);
    else
        TAILQ_INSERT_HEAD(&bridge->waiting, errand, entry);
    add_load(&bridge->waiting_load, errand);
    run_soon(bridge->advance);
}

struct errand *errand_new(struct bridge *bridge, enum errand_kind kind, struct str text, bool own)
{
    struct errand *errand = NEW(struct errand);
    errand->bridge = bridge;
    errand->kind = kind;
    errand->number = own ? 0 : ++bridge->last_number;
    errand->arrived = clock_steady();
    buffer_add(&errand->text, text);
    enqueue(errand);
    return errand;
}

void bridge_tick_later(struct bridge *bridge)
{
    if (!evtimer_pending(bridge->tick, NULL))
        timer_start(bridge->tick, TICK);
}

void errand_wait(struct errand *errand, int64_t delay)
{
    unlist(errand);
    errand->not_before = delay ? clock_steady() + delay : 0;
    enqueue(errand);
}

void errand_free(struct errand *errand)
{
    struct bridge *bridge = errand->bridge;
    unlist(errand);
    if (bridge->session.stream == errand)
        bridge->session.stream = NULL;
    trip_cancel(&errand->trip);
    request_free(&errand->request);
    buffer_free(&errand->text);
    buffer_free(&errand->mirrored);
    buffer_free(&errand->refusal);
    free(errand);
    run_soon(bridge->advance);
}

struct curl_slist *errand_mirror(const struct errand *errand, struct buffer *spelled)
{
    const struct request *request = &errand->request;
    struct curl_slist *headers = NULL;
    if (request->name.data && request->list == LIST_TOOLS)
        headers_add_mirrored(&headers, map_get(&errand->bridge->mirrors, request->name),
                             request->arguments);
    spelled->len = 0;
    for (const struct curl_slist *header = headers; header; header = header->next)
        buffer_printf(spelled, "%s\n", header->data);
    return headers;
}

static struct curl_slist *stateless_headers(struct errand *errand)
{
    const struct request *request = &errand->request;
    struct curl_slist *headers = errand_mirror(errand, &errand->mirrored);
    AUTO_BUFFER struct buffer scratch = {0};
    struct str version = span_text(request->meta[META_AT_VERSION], &scratch);
    headers_add(&headers, "MCP-Protocol-Version",
                version.data ? version : str_from(revision_name(STATELESS)));
    headers_add(&headers, "Mcp-Method", request->method_name);
    if (request->name.data && request->method->action == ACTION_USE)
        headers_add(&headers, "Mcp-Name", request->name);
    return headers;
}

static struct curl_slist *headers_of(struct errand *errand)
{
    const struct bridge *bridge = errand->bridge;
    struct curl_slist *headers = NULL;
    if (errand->request.revision == STATELESS) {
        headers = stateless_headers(errand);
    } else if (bridge->session.id && errand->kind != ERRAND_INITIALIZE) {
        headers_add(&headers, "Mcp-Session-Id", str_from(bridge->session.id));
        headers_add(&headers, "MCP-Protocol-Version",
                    str_from(revision_name(bridge->session.revision)));
    }
    headers = curl_slist_append(headers, bridge->authorization);
    headers = curl_slist_append(headers, "Content-Type: application/json");
    return curl_slist_append(headers, "Accept: application/json, text/event-stream");
}

static void start(struct errand *errand)
{
    struct bridge *bridge = errand->bridge;
    unlist(errand);
    TAILQ_INSERT_TAIL(&bridge->running, errand, entry);
    add_load(&bridge->running_load, errand);
    errand->is_running = true;
    errand->session_number = bridge->session.number;
    errand->refusal.len = 0;
    if (errand->kind == ERRAND_INITIALIZE || errand->number == 0)
        bridge->barrier = errand;
    const char *method = errand->kind == ERRAND_STREAM   ? "GET"
                         : errand->kind == ERRAND_DELETE ? "DELETE"
                                                         : "POST";
    struct str body = {errand->text.data, errand->text.len};
    errand->trip = trip_start(bridge->courier, method, headers_of(errand), body, errand);
}

/* The headers that were refused are sent again only if the tool's definition has changed them. */
static bool would_mismatch_again(const struct errand *errand)
{
    if (!errand->mismatched || errand->refusal.len == 0)
        return false;
    AUTO_BUFFER struct buffer spelled = {0};
    curl_slist_free_all(errand_mirror(errand, &spelled));
    return str_equal(buffer_str(&spelled), buffer_str(&errand->mirrored));
}

static void start_what_can(struct bridge *bridge)
{
    TAILQ_FOREACH_SAFE (errand, &bridge->waiting, entry) {
        if (bridge->barrier || bridge->running_load.count >= running_limit.count + ROOM_FOR_NOTES)
            return;
        if (errand->not_before && clock_steady() < errand->not_before) {
            bridge_tick_later(bridge);
            if (!errand_is_stream(errand))
                return;
        } else if (would_mismatch_again(errand)) {
            errand_refuse(errand);
        } else if (errand->kind == ERRAND_NOTE || is_within(bridge->running_load, running_limit)) {
            start(errand);
        }
    }
}

static bool owes_something(const struct errands *errands)
{
    TAILQ_FOREACH_SAFE (errand, errands, entry)
        if (!errand_is_stream(errand) && !errand->cancelled)
            return true;
    return false;
}

static void drop_errands(struct bridge *bridge)
{
    TAILQ_FOREACH_SAFE (errand, &bridge->waiting, entry)
        errand_free(errand);
    TAILQ_FOREACH_SAFE (errand, &bridge->running, entry)
        errand_free(errand);
}

static void close_when_done(struct bridge *bridge)
{
    bool abandoned = bridge->stopping || bridge->pipes.broken;
    if (!abandoned && !bridge->pipes.ended)
        return;
    if (!bridge->closing)
        bridge_decline_requests(bridge);
    bool busy = owes_something(&bridge->waiting) || owes_something(&bridge->running);
    if (bridge->closing) {
        if (!busy)
            event_base_loopbreak(bridge->loop);
    } else if (abandoned || (!busy && pipes_backlog(&bridge->pipes) == 0)) {
        bridge->closing = true;
        drop_errands(bridge);
        if (bridge->session.id)
            errand_new(bridge, ERRAND_DELETE, NO_STR, true);
        timer_start(bridge->deadline, DELETE_PATIENCE);
        run_soon(bridge->advance);
    }
}

static void advance(ON_EVENT(context))
{
    struct bridge *bridge = context;
    close_when_done(bridge);
    start_what_can(bridge);
    if (bridge_has_room(bridge))
        courier_resume(bridge->courier);
    pipes_listen(&bridge->pipes, !bridge->closing && pipes_backlog(&bridge->pipes) < MAX_UNREAD &&
                                     is_within(bridge->waiting_load, waiting_limit));
}

static void tick(ON_EVENT(context))
{
    struct bridge *bridge = context;
    bridge_repeat_cancellations(bridge);
    run_soon(bridge->advance);
}

static void stop(ON_EVENT(context))
{
    struct bridge *bridge = context;
    bridge->stopping = true;
    run_soon(bridge->advance);
}

static void give_up(ON_EVENT(loop))
{
    event_base_loopbreak(loop);
}

/* Unlike epoll, poll takes a plain file as stdin, and needs no system call for each request. */
static struct event_base *loop_new(void)
{
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV);
    event_config_require_features(config, EV_FEATURE_FDS);
    struct event_base *loop = event_base_new_with_config(config);
    event_config_free(config);
    return loop;
}

static void serve(struct bridge *bridge)
{
    struct event_base *loop = bridge->loop;
    struct event *events[] = {
        bridge->advance = evtimer_new(loop, advance, bridge),
        bridge->tick = evtimer_new(loop, tick, bridge),
        bridge->deadline = evtimer_new(loop, give_up, loop),
        evsignal_new(loop, SIGTERM, stop, bridge),
        evsignal_new(loop, SIGINT, stop, bridge),
        evsignal_new(loop, SIGHUP, stop, bridge),
    };
    for (size_t i = 0; i < ARRAY_LEN(events); i++)
        if (event_get_events(events[i]) & EV_SIGNAL)
            event_add(events[i], NULL);
    bridge->pipes =
        (struct pipes){.on_line = bridge_take_line, .owner = bridge, .changed = bridge->advance};
    pipes_open(&bridge->pipes, loop, MAX_LINE);
    loop_run(loop);
    drop_errands(bridge);
    pipes_close(&bridge->pipes);
    for (size_t i = 0; i < ARRAY_LEN(events); i++)
        event_free(events[i]);
}

bool bridge_run(const struct gateway_address *destination, const char *token, int starter_fd,
                struct error *err)
{
    AUTO_FREE char *authorization = format_text("Authorization: Bearer %s", token);
    struct bridge bridge = {
        .loop = loop_new(), .authorization = authorization, .starter_fd = starter_fd};
    if (!bridge.loop)
        return error_errno(err, "cannot make an event loop");
    TAILQ_INIT(&bridge.waiting);
    TAILQ_INIT(&bridge.running);
    signal(SIGPIPE, SIG_IGN);
    bool ready = courier_new(bridge.loop, destination, &bridge_listener, &bridge.courier, err);
    if (ready)
        serve(&bridge);
    courier_free(&bridge.courier);
    bridge_session_free(&bridge);
    mirrors_forget(&bridge.mirrors);
    map_clear(&bridge.asked, NULL);
    json_scan_free(&bridge.scanner);
    event_base_free(bridge.loop);
    return ready;
}
