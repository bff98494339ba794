#include "mcp/to_client.h"

#include "mcp/names.h"

enum { TYPE, LIFETIME, SCOPE, META, CONTENT, CONTENTS, MESSAGES, STRUCTURED, RESULT_KEYS };

static const struct str result_keys[] = {
    KEY("resultType"), KEY("ttlMs"),    KEY("cacheScope"), KEY("_meta"),
    KEY("content"),    KEY("contents"), KEY("messages"),   KEY("structuredContent"),
};

typedef void rewrite_fn(struct writer *writer, struct str value, const struct delivery *delivery);

static void rewrite_member(struct writer *writer, struct str object, const char *name,
                           rewrite_fn *rewrite, const struct delivery *delivery)
{
    if (span_type(object) != SPAN_OBJECT) {
        write_raw(writer, object);
        return;
    }
    WRITE(writer, "{");
    struct members members = members_of(object);
    for (struct str key, value; members_next(&members, &key, &value);) {
        write_key(writer, key);
        if (span_is(key, name))
            rewrite(writer, value, delivery);
        else
            write_raw(writer, value);
    }
    WRITE(writer, "}");
}

static void rewrite_elements(struct writer *writer, struct str array, rewrite_fn *rewrite,
                             const struct delivery *delivery)
{
    if (span_type(array) != SPAN_ARRAY) {
        write_raw(writer, array);
        return;
    }
    WRITE(writer, "[");
    struct span_cursor elements = span_elements(array);
    for (struct str element; span_next_element(&elements, &element);) {
        write_comma(writer);
        rewrite(writer, element, delivery);
    }
    WRITE(writer, "]");
}

static void rewrite_uri(struct writer *writer, struct str value, const struct delivery *delivery)
{
    uri_write_qualified(writer, value, delivery->qualifier);
}

static void rewrite_resource(struct writer *writer, struct str resource,
                             const struct delivery *delivery)
{
    rewrite_member(writer, resource, "uri", rewrite_uri, delivery);
}

/* A revision that lacks a kind of block gets the block's JSON as text, so that nothing is lost. */
static void rewrite_as_text(struct writer *writer, struct str block,
                            const struct delivery *delivery)
{
    AUTO_WRITER struct writer inner = {0};
    rewrite_resource(&inner, block, delivery);
    WRITE(writer, "{\"type\":\"text\",\"text\":");
    write_string(writer, buffer_str(&inner.text));
    WRITE(writer, "}");
}

static void rewrite_audio(struct writer *writer, struct str block)
{
    WRITE(writer, "{\"type\":\"resource\",\"resource\":{\"uri\":\"audio:inline\"");
    write_optional(writer, "mimeType", span_get(block, "mimeType"));
    write_optional(writer, "blob", span_get(block, "data"));
    WRITE(writer, "}");
    write_optional(writer, "annotations", span_get(block, "annotations"));
    WRITE(writer, "}");
}

static void rewrite_block(struct writer *writer, struct str block, const struct delivery *delivery)
{
    struct str type = span_get(block, "type");
    if (span_is(type, "resource_link"))
        (delivery->to < REVISION_2025_06_18 ? rewrite_as_text : rewrite_resource)(writer, block,
                                                                                  delivery);
    else if (span_is(type, "audio") && delivery->to < REVISION_2025_03_26)
        rewrite_audio(writer, block);
    else if (span_is(type, "resource"))
        rewrite_member(writer, block, "resource", rewrite_resource, delivery);
    else
        write_raw(writer, block);
}

static void rewrite_prompt_message(struct writer *writer, struct str message,
                                   const struct delivery *delivery)
{
    rewrite_member(writer, message, "content", rewrite_block, delivery);
}

/* Interactive tools point to their page from `_meta`, under any of three keys. */
static void rewrite_ui(struct writer *writer, struct str ui, const struct delivery *delivery)
{
    rewrite_member(writer, ui, "resourceUri", rewrite_uri, delivery);
}

static void write_meta_member(struct writer *writer, struct str key, struct str value,
                              const struct delivery *delivery)
{
    write_key(writer, key);
    if (delivery->qualifier && span_is(key, "ui"))
        rewrite_ui(writer, value, delivery);
    else if (span_is(key, "ui/resourceUri") || span_is(key, "openai/outputTemplate"))
        rewrite_uri(writer, value, delivery);
    else
        write_raw(writer, value);
}

/* Writes `_meta`, if there is anything to put in it, with `name` set to `value` or left out. */
static void write_meta(struct writer *writer, struct str meta, const char *name, struct str value,
                       const struct delivery *delivery)
{
    bool opened = value.len > 0 || str_is(meta, "{}");
    if (opened)
        write_optional(writer, "_meta", STR("{"));
    struct members members = members_of(meta);
    for (struct str key, member; members_next(&members, &key, &member);) {
        if (span_match_key(key, str_from(name)) != KEY_DIFFERENT)
            continue;
        if (!take_as(opened, true))
            write_optional(writer, "_meta", STR("{"));
        write_meta_member(writer, key, member, delivery);
    }
    write_optional(writer, name, value);
    if (opened)
        WRITE(writer, "}");
}

static void write_stateless_hints(struct writer *writer, bool cacheable, struct str lifetime)
{
    write_optional(writer, "resultType", STR("\"complete\""));
    if (!cacheable)
        return;
    /* What a caller sees depends on who it is, whatever the server thinks. */
    write_optional(writer, "cacheScope", STR("\"private\""));
    write_optional(writer, "ttlMs", span_type(lifetime) == SPAN_NUMBER ? lifetime : STR("0"));
}

void write_stateless_fields(struct writer *writer, struct str meta, struct str server_info)
{
    write_stateless_hints(writer, true, NO_STR);
    write_meta(writer, meta, META_SERVER_INFO, server_info, &(struct delivery){0});
}

static void write_result_field(struct writer *writer, size_t field, struct str value,
                               const struct delivery *delivery)
{
    bool blocks_change = delivery->qualifier || delivery->to < REVISION_2025_06_18;
    if (field == CONTENT && blocks_change) {
        rewrite_elements(writer, value, rewrite_block, delivery);
    } else if (field == MESSAGES && blocks_change) {
        rewrite_elements(writer, value, rewrite_prompt_message, delivery);
    } else if (field == CONTENTS && delivery->qualifier) {
        rewrite_elements(writer, value, rewrite_resource, delivery);
    } else if (field == STRUCTURED && span_type(value) != SPAN_OBJECT &&
               delivery->from == STATELESS && delivery->to != STATELESS) {
        WRITE(writer, "{\"result\":");
        write_raw(writer, value);
        WRITE(writer, "}");
    } else {
        write_raw(writer, value);
    }
}

static void write_result(struct writer *writer, const struct message *reply, bool cacheable,
                         const struct delivery *delivery)
{
    bool stateless = delivery->to == STATELESS;
    bool hints_change = stateless || delivery->from == STATELESS;
    struct str meta = NO_STR, lifetime = NO_STR;
    struct members fields = reply->fields;
    for (struct str key, value; members_next(&fields, &key, &value);) {
        size_t field = key_index(key, result_keys, RESULT_KEYS);
        if (field == META) {
            meta = span_is(key, "_meta") ? value : meta; /* a lookalike is dropped */
        } else if (field == LIFETIME && hints_change && cacheable) {
            lifetime = value;
        } else if (!hints_change || (field != TYPE && !(field == SCOPE && cacheable))) {
            write_key(writer, key);
            write_result_field(writer, field, value, delivery);
        }
    }
    if (stateless)
        write_stateless_hints(writer, cacheable, lifetime);
    write_meta(writer, meta, META_SERVER_INFO, stateless ? delivery->server_info : NO_STR,
               delivery);
}

static int translate_code(int code, bool reads_resource, const struct delivery *delivery)
{
    if (delivery->to == STATELESS && code == FAULT_UNKNOWN_RESOURCE)
        return FAULT_INVALID_PARAMS;
    if (delivery->to == STATELESS && code == FAULT_URL_NEEDED)
        return FAULT_SERVER_FAILED;
    if (delivery->from == STATELESS && delivery->to != STATELESS && reads_resource &&
        code == FAULT_INVALID_PARAMS)
        return FAULT_UNKNOWN_RESOURCE;
    return code;
}

static void write_error(struct writer *writer, const struct message *reply, bool reads_resource,
                        const struct delivery *delivery)
{
    int code = message_error_code(reply),
        translated = translate_code(code, reads_resource, delivery);
    struct members fields = reply->fields;
    for (struct str key, value; members_next(&fields, &key, &value);) {
        write_key(writer, key);
        if (translated != code && span_is(key, "code"))
            buffer_printf(&writer->text, "%d", translated);
        else
            write_raw(writer, value);
    }
}

void write_reply(struct writer *writer, const struct message *reply, const struct request *request,
                 const struct delivery *delivery)
{
    bool reads_resource = request->list == LIST_RESOURCES;
    message_begin_copy(writer, reply, request->message.id);
    WRITE(writer, "{");
    if (reply->kind == MESSAGE_RESULT)
        write_result(writer, reply, reads_resource, delivery);
    else
        write_error(writer, reply, reads_resource, delivery);
    WRITE(writer, "}}");
}

void write_notification(struct writer *writer, const struct message *notice, const char *name,
                        struct str value, struct str subscription)
{
    message_begin_copy(writer, notice, NO_STR);
    WRITE(writer, "{");
    if (name)
        write_optional(writer, name, value);
    struct members fields = notice->fields;
    for (struct str key, field; members_next(&fields, &key, &field);)
        if (span_match_key(key, STR("_meta")) == KEY_DIFFERENT &&
            (!name || span_match_key(key, str_from(name)) == KEY_DIFFERENT))
            write_member(writer, key, field);
    write_meta(writer, message_field(notice, "_meta"), META_SUBSCRIPTION, subscription,
               &(struct delivery){0});
    WRITE(writer, "}}");
}

static void write_public_name(struct writer *writer, enum list list, struct str value,
                              struct str name, const char *qualifier)
{
    if (!qualifier || list >= LIST_RESOURCES) {
        uri_write_qualified(writer, value, qualifier);
        return;
    }
    WRITE(writer, "\"");
    name_publish(&writer->text, qualifier, name);
    WRITE(writer, "\"");
}

void write_definition(struct writer *writer, enum list list, struct str definition, struct str name,
                      const struct delivery *delivery)
{
    WRITE(writer, "{");
    struct members members = members_of(definition);
    for (struct str key, value; members_next(&members, &key, &value);) {
        if (span_is(key, list_kinds[list].key)) {
            write_key(writer, key);
            write_public_name(writer, list, value, name, delivery->qualifier);
        } else if (span_is(key, "_meta") && delivery->qualifier) {
            write_meta(writer, value, META_SERVER_INFO, NO_STR, delivery);
        } else if (!span_is(key, "outputSchema") || delivery->to == STATELESS ||
                   delivery->from != STATELESS || span_is(span_get(value, "type"), "object")) {
            /* Only a stateless client accepts a schema for output that is not an object. */
            write_member(writer, key, value);
        }
    }
    WRITE(writer, "}");
}
