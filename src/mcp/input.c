#include "mcp/input.h"

#include "mcp/fault.h"

static bool may_have(struct str object, struct str name)
{
    struct str value;
    return !span_lookup(object, name, &value) || value.data;
}

static unsigned sampling_needs(struct str params)
{
    bool uses_tools = may_have(params, STR("tools")) || may_have(params, STR("toolChoice"));
    return ABLE_SAMPLING | (uses_tools ? ABLE_SAMPLING_TOOLS : 0);
}

bool input_read(struct input *input, struct str method, struct str params)
{
    struct str mode;
    if (span_is(method, "elicitation/create") && span_lookup(params, STR("mode"), &mode))
        *input = (struct input){"elicitation/create", params,
                                span_is(mode, "url") ? ABLE_URL : ABLE_FORM};
    else if (span_is(method, "sampling/createMessage"))
        *input = (struct input){"sampling/createMessage", params, sampling_needs(params)};
    else if (span_is(method, "roots/list"))
        *input = (struct input){"roots/list", params, ABLE_ROOTS};
    else
        return false;
    return !params.data || span_type(params) == SPAN_OBJECT;
}

bool input_read_entry(struct input *input, struct str entry)
{
    struct str method, params;
    return span_lookup(entry, STR("method"), &method) &&
           span_lookup(entry, STR("params"), &params) && input_read(input, method, params);
}

bool input_has_multi_select(const struct input *input)
{
    struct str schema =
        input->needs == ABLE_FORM ? span_get(input->params, "requestedSchema") : NO_STR;
    struct span_cursor fields = span_members(span_get(schema, "properties"));
    for (struct str name, field; span_next_member(&fields, &name, &field);)
        if (span_is(span_get(field, "type"), "array"))
            return true;
    return false;
}

unsigned input_answered_by(struct str response)
{
    if (may_have(response, STR("roots")))
        return ABLE_ROOTS;
    if (may_have(response, STR("role")))
        return ABLE_SAMPLING;
    return may_have(response, STR("action")) ? ABLE_FORM : 0;
}

bool input_is_in_error(const struct message *reply)
{
    if (reply->kind != MESSAGE_ERROR)
        return false;
    struct str value;
    int code = message_error_code(reply);
    if (code == FAULT_URL_NEEDED || (code != 0 && span_lookup(reply->body, STR("code"), &value)))
        return code == FAULT_URL_NEEDED;
    /* The code is repeated or is no plain integer, and -32042.0 is -32042 to most clients. */
    return !span_lookup(reply->body, STR("data"), &value) || may_have(value, STR("elicitations"));
}

/* Tasks are not offered. Nor is `includeContext`: to a client, all behind /mcp are "this server".
 */
static bool is_offered(struct str key, struct str value)
{
    return span_match_key(key, STR("task")) == KEY_DIFFERENT &&
           (span_match_key(key, STR("includeContext")) == KEY_DIFFERENT || span_is(value, "none"));
}

void input_write_params(struct writer *writer, const struct input *input, enum revision to,
                        uint64_t number)
{
    bool is_visit = input->needs == ABLE_URL, named = false;
    WRITE(writer, "{");
    struct members members = members_of(input->params);
    for (struct str key, value; members_next(&members, &key, &value);) {
        bool is_name = is_visit && span_is(key, "elicitationId");
        named |= is_name;
        if (is_offered(key, value) && !(is_name && to == STATELESS))
            write_member(writer, key, value);
    }
    if (is_visit && !named && to != STATELESS) {
        write_name(writer, "elicitationId");
        buffer_printf(&writer->text, "\"postern-%llu\"", (unsigned long long)number);
    }
    WRITE(writer, "}");
}

void input_write_entry(struct writer *writer, const struct input *input)
{
    buffer_printf(&writer->text, "{\"method\":\"%s\",\"params\":", input->method);
    input_write_params(writer, input, STATELESS, 0);
    WRITE(writer, "}");
}
