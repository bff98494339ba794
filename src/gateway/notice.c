#include "gateway/notice.h"

#include "gateway/ask.h"
#include "gateway/audience.h"
#include "gateway/relay.h"
#include "gateway/watch.h"
#include "mcp/to_client.h"

static void relay_progress(struct instance *instance, const struct incoming *notice)
{
    struct relay *relay =
        relay_of(instance_find_query(instance, message_field(&notice->message, "progressToken")));
    struct str token = relay ? relay->call->request.meta[META_AT_PROGRESS] : NO_STR;
    if (!token.data)
        return;
    AUTO_OUTGOING struct outgoing out = outgoing_from(notice->parcel);
    write_notification(&out.writer, &notice->message, "progressToken", token, NO_STR);
    call_send(relay->call, &out);
}

static void relay_log(struct instance *instance, const struct incoming *notice)
{
    enum log_level level = log_level_read(message_field(&notice->message, "level"));
    if (level == LOG_LEVEL_OFF)
        return;
    AUTO_OUTGOING struct outgoing out = outgoing_from(notice->parcel);
    write_notification(&out.writer, &notice->message, NULL, NO_STR, NO_STR);
    struct relay *relay = relay_only(instance);
    struct call *call = relay ? relay->call : NULL;
    if (call &&
        (call->session ? session_wants_log(call->session, level)
                       : level >= call->request.log_level) &&
        call_send(call, &out))
        return;
    audiences_log(instance->link, level, &out);
}

static void relay_visit_done(struct instance *instance, const struct incoming *notice)
{
    if (!(link_may_ask(instance->link) & ABLE_URL))
        return;
    AUTO_OUTGOING struct outgoing out = outgoing_from(notice->parcel);
    write_notification(&out.writer, &notice->message, NULL, NO_STR, NO_STR);
    struct relay *relay = relay_only(instance);
    struct call *call = relay ? relay->call : NULL;
    if (call && call->session && (call->session->abilities & ABLE_URL) && call_send(call, &out))
        return;
    /* A client ignores one whose id it does not know. */
    TAILQ_FOREACH_SAFE (audience, &instance->link->principal->audiences, entry)
        if (audience->stream && (audience->session->abilities & ABLE_URL) &&
            caller_reaches(&audience->caller, instance->link))
            post_send(audience->stream, &out);
}

static void note_change(struct link *link, const struct message *notice)
{
    for (enum list list = 0; list < LIST_COUNT; list++) {
        if (!span_is(notice->method, list_kinds[list].changed))
            continue;
        link->catalogue.sections[list].changed_at = clock_steady();
        if (list != LIST_TEMPLATES)
            audiences_announce(link, list);
    }
}

static void take_cancellation(struct instance *instance, struct str id)
{
    watches_take_cancellation(instance, id);
    ask_cancel(instance, id);
}

void notice_receive(struct instance *instance, const struct incoming *notice)
{
    struct str method = notice->message.method;
    if (instance->bare)
        return;
    if (span_is(method, "notifications/progress"))
        relay_progress(instance, notice);
    else if (span_is(method, "notifications/message"))
        relay_log(instance, notice);
    else if (span_is(method, "notifications/resources/updated"))
        audiences_update(instance->link, notice);
    else if (span_is(method, "notifications/cancelled"))
        take_cancellation(instance, message_field(&notice->message, "requestId"));
    else if (span_is(method, "notifications/elicitation/complete"))
        relay_visit_done(instance, notice);
    else
        note_change(instance->link, &notice->message);
}
