#include "mcp/to_server.h"

static void write_voice(struct writer *writer, struct voice voice, struct str client_info)
{
    write_name(writer, META_VERSION);
    write_string(writer, str_from(revision_name(voice.revision)));
    write_name(writer, META_CAPABILITIES);
    abilities_write(writer, voice.abilities);
    write_optional(writer, META_CLIENT_INFO, client_info);
}

static void write_meta(struct writer *writer, const struct request *request,
                       const struct forwarding *forwarding)
{
    size_t before = writer->text.len, loans_before = writer->loans.len;
    write_name(writer, "_meta");
    WRITE(writer, "{");
    size_t empty = writer->text.len;

    struct members meta = members_of(request->params[PARAM_META]);
    for (struct str key, value; members_next(&meta, &key, &value);)
        if (key_index(key, meta_keys, META_COUNT) == META_COUNT)
            write_member(writer, key, value);
    if (request->meta[META_AT_PROGRESS].data)
        write_optional(writer, "progressToken", forwarding->id);
    if (forwarding->voice.revision == STATELESS) {
        write_voice(writer, forwarding->voice, request->meta[META_AT_CLIENT_INFO]);
        if (request->log_level != LOG_LEVEL_OFF) {
            write_name(writer, META_LOG_LEVEL);
            write_string(writer, str_from(log_level_name(request->log_level)));
        }
    }

    if (writer->text.len == empty && writer->loans.len == loans_before)
        writer->text.len = before;
    else
        WRITE(writer, "}");
}

static void write_routed(struct writer *writer, struct str key, struct str value,
                         const struct request *request, const struct forwarding *forwarding)
{
    write_key(writer, key);
    if (value.data == request->name_value.data && !str_equal(request->name, forwarding->name))
        write_string(writer, forwarding->name);
    else
        write_raw(writer, value);
}

static void write_reference(struct writer *writer, const struct request *request,
                            const struct forwarding *forwarding)
{
    write_name(writer, "ref");
    WRITE(writer, "{");
    struct members reference = members_of(request->params[PARAM_REF]);
    for (struct str key, value; members_next(&reference, &key, &value);)
        write_routed(writer, key, value, request, forwarding);
    WRITE(writer, "}");
}

void write_forwarded(struct writer *writer, const struct request *request,
                     const struct forwarding *forwarding)
{
    message_begin_copy(writer, &request->message, forwarding->id);
    WRITE(writer, "{");
    struct members fields = request->message.fields;
    for (struct str key, value; members_next(&fields, &key, &value);) {
        size_t param = key_index(key, param_keys, PARAM_COUNT);
        if (param == PARAM_REF && request->method->action == ACTION_COMPLETE)
            write_reference(writer, request, forwarding);
        else if (param < PARAM_META || param == PARAM_COUNT)
            write_routed(writer, key, value, request, forwarding);
    }
    write_optional(writer, "inputResponses", forwarding->responses);
    write_optional(writer, "requestState", forwarding->state);
    write_meta(writer, request, forwarding);
    WRITE(writer, "}}");
}

void write_own_request(struct writer *writer, struct voice voice, struct str id, const char *method,
                       struct str fields)
{
    message_begin_request(writer, id, method);
    WRITE(writer, "{");
    write_raw(writer, fields);
    if (voice.revision == STATELESS && id.data) {
        write_name(writer, "_meta");
        WRITE(writer, "{");
        write_voice(writer, voice, STR(POSTERN_INFO));
        WRITE(writer, "}");
    }
    WRITE(writer, "}}");
}
