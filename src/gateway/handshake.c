/* A server is probed with server/discover, and gets `initialize` if that fails or goes unanswered.
 * One that is known to want `initialize` gets that first, and the probe if it fails. */
#include "gateway/handshake.h"

#include "base/memory.h"
#include "base/text.h"
#include "gateway/link.h"

#define PROBE_PATIENCE (2 * SECOND)
#define START_LIMIT (2 * MINUTE)

enum { QUOTED_BYTES = 200 };

struct attempt {
    struct query query;
    struct handshake *handshake;
    bool made;
};

struct handshake {
    struct instance *instance;
    struct attempt probe, initialize;
    struct event *timer;
    int64_t deadline;
    struct error problem;
};

static void write_attempt(struct query *query, struct str id, struct outgoing *out)
{
    const struct handshake *handshake = ((struct attempt *)query)->handshake;
    struct voice voice = {STATELESS, link_abilities(handshake->instance->link)};
    if (query == &handshake->probe.query) {
        write_own_request(&out->writer, voice, id, "server/discover", NO_STR);
        return;
    }
    message_begin_request(&out->writer, id, "initialize");
    buffer_printf(&out->writer.text,
                  "{\"protocolVersion\":\"%s\",\"capabilities\":", revision_name(NEWEST_HANDSHAKE));
    abilities_write(&out->writer, voice.abilities);
    WRITE(&out->writer, ",\"clientInfo\":" POSTERN_INFO "}}");
}

static void make(struct attempt *attempt)
{
    if (!take_as(attempt->made, true))
        instance_send_query(attempt->handshake->instance, &attempt->query);
}

static void give_up(struct handshake *handshake)
{
    struct error problem = handshake->problem;
    instance_lost(handshake->instance, problem.message);
}

static void attempt_failed(struct query *query, const char *reason)
{
    struct handshake *handshake = ((struct attempt *)query)->handshake;
    if (query == &handshake->initialize.query || !handshake->problem.message[0])
        error_set(&handshake->problem, "%s", reason);
    make(&handshake->initialize);
    make(&handshake->probe);
    if (!handshake->probe.query.instance && !handshake->initialize.query.instance)
        give_up(handshake);
}

static bool offers_stateless(const struct message *discovery)
{
    struct span_cursor versions = span_elements(message_field(discovery, "supportedVersions"));
    for (struct str version; span_next_element(&versions, &version);)
        if (revision_read(version) == STATELESS)
            return true;
    return false;
}

static enum revision agreed_revision(const struct message *reply, bool probed)
{
    if (reply->kind != MESSAGE_RESULT)
        return REVISION_UNKNOWN;
    if (probed)
        return offers_stateless(reply) ? STATELESS : REVISION_UNKNOWN;
    enum revision revision = revision_read(message_field(reply, "protocolVersion"));
    return revision == STATELESS ? REVISION_UNKNOWN : revision;
}

static void succeed(struct instance *instance, enum revision revision, const struct message *reply)
{
    instance->voice = (struct voice){revision, link_abilities(instance->link)};
    instance->offers = offers_read(message_field(reply, "capabilities"));
    if (revision != STATELESS) {
        AUTO_OUTGOING struct outgoing out = {0};
        write_own_request(&out.writer, instance->voice, NO_STR, "notifications/initialized",
                          NO_STR);
        instance_send(instance, &out);
    }
    instance_ready(instance);
    link_instance_ready(instance->link, instance, reply);
}

static void attempt_replied(struct query *query, const struct incoming *reply)
{
    struct handshake *handshake = ((struct attempt *)query)->handshake;
    bool probed = query == &handshake->probe.query;
    enum revision revision = agreed_revision(&reply->message, probed);
    if (revision == REVISION_UNKNOWN) {
        struct error err;
        struct str detail = message_field(
            &reply->message, reply->message.kind == MESSAGE_ERROR ? "message" : "protocolVersion");
        error_set(&err, "it agreed to no known revision of MCP: %.*s",
                  STR_ARG(utf8_head(detail, QUOTED_BYTES)));
        attempt_failed(query, err.message);
    } else if (probed && handshake->initialize.query.instance) {
        /* A slow starter has both. If it speaks both eras, the later one will fix its era. */
        handshake->probe.made = false;
    } else {
        succeed(handshake->instance, revision, &reply->message);
    }
}

static void check_patience(ON_EVENT(context))
{
    struct handshake *handshake = context;
    int64_t left = handshake->deadline - clock_steady();
    if (left <= 0) {
        error_set(&handshake->problem, "it did not answer its handshake in time");
        give_up(handshake);
        return;
    }
    timer_start(handshake->timer, left);
    make(&handshake->initialize);
}

struct handshake *handshake_begin(struct instance *instance)
{
    static const struct query_handler handler = {write_attempt, attempt_replied, attempt_failed};
    struct handshake *handshake = NEW(struct handshake);
    handshake->instance = instance;
    handshake->probe = handshake->initialize =
        (struct attempt){{.handler = &handler}, handshake, false};
    handshake->deadline = clock_steady() + START_LIMIT;
    handshake->timer = evtimer_new(instance->gateway->loop, check_patience, handshake);
    timer_start(handshake->timer, PROBE_PATIENCE);
    make(instance->link->skip_probe ? &handshake->initialize : &handshake->probe);
    return handshake;
}

bool handshake_survives_exit(const struct handshake *handshake)
{
    struct instance *instance = handshake->instance;
    return instance->pid && handshake->probe.query.instance &&
           clock_steady() < handshake->deadline && !take_as(instance->link->skip_probe, true);
}

void handshake_free(struct handshake **slot)
{
    AUTO_FREE struct handshake *handshake = TAKE(*slot);
    if (!handshake)
        return;
    query_forget(&handshake->probe.query);
    query_forget(&handshake->initialize.query);
    event_free(handshake->timer);
}
