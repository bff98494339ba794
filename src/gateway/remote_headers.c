/* Every header that a remote server gets is written here, from the policy, the session and the
 * outgoing message. Nothing of an agent's HTTP request is within reach. */
#include "gateway/remote_private.h"

static void add_encoded(struct buffer *out, const char *name, struct str text)
{
    buffer_printf(out, "%s: ", name);
    header_encode(out, text);
    buffer_add_byte(out, '\n');
}

static void add_arguments(struct buffer *out, const struct definition *tool, struct str params)
{
    AUTO_BUFFER struct buffer text = {0};
    struct str arguments = tool->mirrors.count ? span_get(params, "arguments") : NO_STR;
    for (size_t i = 0; i < tool->mirrors.count; i++) {
        text.len = 0;
        if (mirror_text(&tool->mirrors.items[i], arguments, &text))
            add_encoded(out, tool->mirrors.items[i].header, buffer_str(&text));
    }
}

void remote_add_mirrors(struct buffer *out, const struct link *link, struct str message)
{
    AUTO_BUFFER struct buffer scratch = {0};
    struct str method_name = span_text(span_get(message, "method"), &scratch);
    if (!method_name.data)
        return;
    add_encoded(out, "Mcp-Method", method_name);
    const struct method *method = method_find(method_name, STATELESS);
    if (!method || method->action != ACTION_USE)
        return;
    struct str params = span_get(message, "params");
    struct str name = span_text(span_get(params, list_kinds[method->list].key), &scratch);
    add_encoded(out, "Mcp-Name", name);
    const struct definition *tool =
        map_get(&link->catalogue.sections[LIST_TOOLS].shelf.by_name, name);
    if (tool && method->list == LIST_TOOLS)
        add_arguments(out, tool, params);
}

void remote_add_headers(struct buffer *out, const struct remote *remote,
                        const struct stream *stream)
{
    buffer_add(out, buffer_str(&remote->fixed_headers));
    enum revision revision = stream && stream->stateless ? STATELESS : remote->revision;
    if (revision != REVISION_UNKNOWN)
        buffer_printf(out, "MCP-Protocol-Version: %s\n", revision_name(revision));
    if (remote->session && revision != STATELESS)
        buffer_printf(out, "Mcp-Session-Id: %s\n", remote->session);
    if (!stream)
        return;
    if (stream->body) {
        buffer_add(out, STR("Accept: application/json, text/event-stream\n"
                            "Content-Type: application/json\n"));
        buffer_add(out, buffer_str(&stream->headers));
        return;
    }
    buffer_add(out, STR("Accept: text/event-stream\n"));
    if (stream->events.last_id.len > 0)
        buffer_printf(out, "Last-Event-ID: %.*s\n", STR_ARG(buffer_str(&stream->events.last_id)));
}

bool remote_is_echoed(const struct remote *remote, struct str text)
{
    enum { SHORTEST_CREDENTIAL = 6 };
    const struct text_list *headers = &remote->instance->link->server->remote.headers;
    for (size_t i = 0; i < headers->count; i++) {
        /* The last word follows the name, and a scheme such as "Bearer". */
        struct str word = str_from(strrchr(headers->items[i], ' ') + 1);
        if (word.len >= SHORTEST_CREDENTIAL && str_contains(text, word))
            return true;
    }
    return false;
}
