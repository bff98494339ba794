#include "mcp/input.h"

static unsigned sampling_needs(struct str params)
{
    bool uses_tools = span_get(params, "tools").data || span_get(params, "toolChoice").data;
    return ABLE_SAMPLING | (uses_tools ? ABLE_SAMPLING_TOOLS : 0);
}

bool input_read(struct input *input, struct str method, struct str params)
{
    if (span_is(method, "elicitation/create"))
        *input = (struct input){"elicitation/create", params,
                                span_is(span_get(params, "mode"), "url") ? ABLE_URL : ABLE_FORM};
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
