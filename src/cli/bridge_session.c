#include "cli/bridge.h"

#include "base/memory.h"

static void ask_again(struct str key, void *request, void *bridge)
{
    (void)key;
    bridge_ask(bridge, str_from(request));
}

void bridge_session_opened(struct errand *errand, const struct message *result)
{
    struct bridge *bridge = errand->bridge;
    const char *id = trip_header(errand->trip, "Mcp-Session-Id");
    enum revision revision = revision_read(message_field(result, "protocolVersion"));
    if (!id || revision == REVISION_UNKNOWN)
        return;
    free(bridge->session.id);
    bridge->session.id = copy_text(str_from(id));
    bridge->session.revision = revision;
    if (errand->number == 0) {
        errand_new(bridge, ERRAND_NOTE,
                   STR("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}"), true);
        map_each(&bridge->session.settings, ask_again, bridge);
    } else {
        free(bridge->session.initialize);
        bridge->session.initialize = copy_text(buffer_str(&errand->text));
        bridge->session.offers = offers_read(message_field(result, "capabilities"));
        map_clear(&bridge->session.settings, free);
    }
    errand->opened_session = true;
}

void bridge_session_follow(struct bridge *bridge)
{
    struct errand *stream = bridge->session.stream;
    if (stream && stream->is_running) {
        trip_cancel(&stream->trip);
        errand_wait(stream, 0);
    } else if (!stream) {
        bridge->session.stream = errand_new(bridge, ERRAND_STREAM, NO_STR, false);
    }
}

void bridge_session_remember(const struct errand *errand)
{
    const struct request *request = &errand->request;
    struct map *settings = &errand->bridge->session.settings;
    enum action action = request->method->action;
    /* A subscription is kept by its URI, which is never empty. */
    struct str key = action == ACTION_SET_LEVEL ? STR("") : request->name;
    if (action == ACTION_SET_LEVEL || action == ACTION_SUBSCRIBE)
        free(map_put(settings, key, copy_text(buffer_str(&errand->text))));
    else if (action == ACTION_UNSUBSCRIBE)
        free(map_remove(settings, key));
}

/* Many errands may find the session ended; the first one opens the next. */
void bridge_session_renew(const struct errand *errand)
{
    struct bridge *bridge = errand->bridge;
    if (errand->session_number != bridge->session.number)
        return;
    bridge->session.number++;
    bridge_ask(bridge, str_from(bridge->session.initialize));
}

void bridge_session_free(struct bridge *bridge)
{
    free(bridge->session.id);
    free(bridge->session.initialize);
    map_clear(&bridge->session.settings, free);
}
