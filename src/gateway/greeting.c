#include "gateway/greeting.h"

#include "mcp/to_client.h"

/* Clients allow some ten seconds. A server that takes longer to start is announced later. */
#define PATIENCE_FOR_ONE (8 * SECOND)
#define PATIENCE_FOR_ALL (2 * SECOND)

static const struct catalogue *known_catalogue(const struct caller *caller)
{
    const struct link *link = principal_link(caller->principal, str_from(caller->server));
    return link && link->catalogue.revision != REVISION_UNKNOWN ? &link->catalogue : NULL;
}

struct str greeting_server_info(const struct caller *caller)
{
    const struct catalogue *catalogue = caller->server[0] ? known_catalogue(caller) : NULL;
    return catalogue && catalogue->server_info.data ? catalogue->server_info : STR(POSTERN_INFO);
}

/* A reload can change any list, whatever the server promises. */
static unsigned offers_of(const struct catalogue *catalogue)
{
    if (!catalogue)
        return OFFER_ALL;
    unsigned offers =
        catalogue->offers | (catalogue->sections[LIST_TOOLS].shelf.count ? OFFER_TOOLS : 0);
    return offers | (offers & OFFER_TOOLS ? OFFER_TOOL_CHANGES : 0) |
           (offers & OFFER_PROMPTS ? OFFER_PROMPT_CHANGES : 0) |
           (offers & OFFER_RESOURCES ? OFFER_RESOURCE_CHANGES : 0);
}

static void write_all_instructions(struct writer *result, const struct call *call)
{
    AUTO_BUFFER struct buffer text = {0};
    TAILQ_FOREACH_SAFE (link, &call->caller.principal->links, entry) {
        const char *gap = text.len > 0 ? "\n\n" : "";
        if (link->catalogue.instructions.data) {
            buffer_printf(&text,
                          "%s# Server \"%s\", whose tools and prompts are named %s__NAME\n\n", gap,
                          link->name, link->name);
            span_decode(link->catalogue.instructions, &text);
        } else if (link->catalogue.revision == REVISION_UNKNOWN && link->failure) {
            buffer_add(&text, str_from(gap));
            link_explain_failure(link, &text);
        }
    }
    if (text.len > 0) {
        write_name(result, "instructions");
        write_string(result, buffer_str(&text));
    }
}

static bool open_session(struct call *call, struct writer *result)
{
    const struct message *message = &call->request.message;
    struct str version = message_field(message, "protocolVersion");
    if (span_type(version) != SPAN_STRING)
        return call_fail(call, "error", FAULT_INVALID_PARAMS,
                         "\"protocolVersion\" must be a string");
    enum revision revision = revision_read(version);
    if (revision == REVISION_UNKNOWN || revision == STATELESS)
        revision = NEWEST_HANDSHAKE;
    call->session = session_open(&call->caller, revision,
                                 abilities_read(message_field(message, "capabilities")));
    if (call->post)
        exchange_add_header(call->post->exchange, "Mcp-Session-Id", str_from(call->session->id));
    buffer_printf(&result->text, "\"protocolVersion\":\"%s\"", revision_name(revision));
    write_optional(result, "serverInfo", greeting_server_info(&call->caller));
    return true;
}

static bool await_greetings(struct call *call)
{
    bool single = call->caller.server[0], pending = false;
    TAILQ_FOREACH_SAFE (link, &call->caller.principal->links, entry) {
        if (!caller_reaches(&call->caller, link))
            continue;
        enum readiness readiness = catalogue_need_greeting(link, call->arrived);
        pending |= readiness == PENDING;
        if (single && readiness == FAILED) {
            AUTO_BUFFER struct buffer why = {0};
            link_explain_failure(link, &why);
            return call_fail(call, "failed", FAULT_SERVER_FAILED, "%s", buffer_text(&why));
        }
    }
    return !pending || !call_wait(call, single ? PATIENCE_FOR_ONE : PATIENCE_FOR_ALL);
}

void greeting_answer(struct call *call)
{
    if (!await_greetings(call))
        return;
    AUTO_WRITER struct writer result = {0};
    WRITE(&result, "{");
    if (call->request.revision == STATELESS) {
        write_name(&result, "supportedVersions");
        revision_list(&result.text);
        write_stateless_fields(&result, NO_STR, greeting_server_info(&call->caller));
    } else if (!open_session(call, &result)) {
        return;
    }
    const struct catalogue *catalogue = known_catalogue(&call->caller);
    write_name(&result, "capabilities");
    offers_write(&result, offers_of(catalogue));
    if (catalogue)
        write_optional(&result, "instructions", catalogue->instructions);
    else if (!call->caller.server[0])
        write_all_instructions(&result, call);
    WRITE(&result, "}");
    call_answer_with(call, buffer_str(&result.text), NULL, NULL);
}
