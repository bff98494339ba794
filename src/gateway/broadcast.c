/* Sends notifications that belong to no call to the audiences that want them. */
#include "gateway/audience.h"

#include "mcp/names.h"
#include "mcp/to_client.h"

static struct str subscription_id(const struct audience *audience)
{
    return audience->listen ? audience->listen->request.message.id : NO_STR;
}

/* A client that is too far behind loses its stream, and so knows that it has missed something. */
static void tell(struct audience *audience, const struct outgoing *message)
{
    if (audience->listen && !call_send(audience->listen, message))
        post_drop(audience->listen->post);
    else if (audience->stream && !post_send(audience->stream, message))
        post_drop(audience->stream);
}

static void announce(struct audience *audience, enum list list)
{
    AUTO_OUTGOING struct outgoing out = {0};
    message_begin_request(&out.writer, NO_STR, list_kinds[list].changed);
    WRITE(&out.writer, "{");
    if (audience->listen) {
        WRITE(&out.writer, "\"_meta\":{");
        write_optional(&out.writer, META_SUBSCRIPTION, subscription_id(audience));
        WRITE(&out.writer, "}");
    }
    WRITE(&out.writer, "}}");
    tell(audience, &out);
}

void audience_catch_up(struct audience *audience)
{
    if (!audience->listen && !audience->stream)
        return;
    unsigned due = take_as(audience->due, 0) & audience->changes;
    for (enum list list = LIST_TOOLS; list <= LIST_RESOURCES; list++)
        if (due & list_kinds[list].offer_changes)
            announce(audience, list);
}

void audiences_note_change(const struct link *link, enum list list)
{
    TAILQ_FOREACH_SAFE (audience, &link->principal->audiences, entry)
        if (caller_reaches(&audience->caller, link))
            audience->due |= list_kinds[list].offer_changes;
}

void audiences_announce(const struct link *link, enum list list)
{
    if (!access_covers(link->access, subject_of(list)))
        return;
    audiences_note_change(link, list);
    TAILQ_FOREACH_SAFE (audience, &link->principal->audiences, entry)
        audience_catch_up(audience);
}

/* An update may name a part of the resource that is watched. */
static bool covers(struct str watched, struct str uri)
{
    return str_starts_with(uri, watched) &&
           (uri.len == watched.len || str_ends_with(watched, STR("/")) ||
            strchr("/#?", uri.data[watched.len]));
}

/* Of the subscriptions that were asked for with their server's name, or of the others. */
static const struct subscription *find_covering(const struct audience *audience,
                                                const struct link *link, struct str uri,
                                                bool qualified)
{
    TAILQ_FOREACH_SAFE (subscription, &audience->subscriptions, entry)
        if (subscription->link == link && covers(str_from(subscription->uri), uri) &&
            qualified == (strcmp(subscription->asked, subscription->uri) != 0))
            return subscription;
    return NULL;
}

/* A client knows a resource only by the URI that it asked for. */
static void tell_update(struct audience *audience, const struct link *link,
                        const struct incoming *notice, struct str uri, bool qualified)
{
    const struct subscription *subscription = find_covering(audience, link, uri, qualified);
    if (!subscription)
        return;
    AUTO_WRITER struct writer public_uri = {0};
    if (str_is(uri, subscription->uri))
        write_string(&public_uri, str_from(subscription->asked));
    else
        uri_write_qualified(&public_uri, message_field(&notice->message, "uri"),
                            qualified ? link->name : NULL);
    AUTO_OUTGOING struct outgoing out = outgoing_from(notice->parcel);
    write_notification(&out.writer, &notice->message, "uri", buffer_str(&public_uri.text),
                       subscription_id(audience));
    tell(audience, &out);
}

void audiences_update(const struct link *link, const struct incoming *notice)
{
    AUTO_BUFFER struct buffer scratch = {0};
    struct str uri = span_text(message_field(&notice->message, "uri"), &scratch);
    if (uri.len > MAX_NAME_BYTES || !is_listable(link->access, LIST_RESOURCES, uri))
        return;
    TAILQ_FOREACH_SAFE (audience, &link->principal->audiences, entry) {
        tell_update(audience, link, notice, uri, false);
        tell_update(audience, link, notice, uri, true);
    }
}

void audiences_log(const struct link *link, enum log_level level, const struct outgoing *message)
{
    TAILQ_FOREACH_SAFE (audience, &link->principal->audiences, entry)
        if (audience->stream && caller_reaches(&audience->caller, link) &&
            session_wants_log(audience->session, level))
            tell(audience, message);
}
