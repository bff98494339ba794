#include "gateway/completion.h"

/* A server may send at most this many. */
enum { MAX_VALUES = 100 };

/* The JSON value that the request or the suggestion gives a variable, if any. */
static struct str value_of(const struct message *request, struct str variable,
                           struct str suggestion)
{
    AUTO_BUFFER struct buffer name = {0};
    buffer_add(&name, variable);
    if (span_is(span_get(message_field(request, "argument"), "name"), buffer_text(&name)))
        return suggestion;
    return span_get(span_get(message_field(request, "context"), "arguments"), buffer_text(&name));
}

/* Fills in RFC 6570's expressions of one variable, as far as their values are known. Nothing is
 * percent-encoded, which denying rules ignore. */
static void expand(const struct call *call, struct str suggestion, struct buffer *uri)
{
    struct str rest = call->name, literal, after, expression;
    while (uri->len <= MAX_NAME_BYTES && str_split(rest, STR("{"), &literal, &after) &&
           str_split(after, STR("}"), &expression, &rest)) {
        buffer_add(uri, literal);
        size_t operators = expression.len > 0 && strchr("+#./;?&", expression.data[0]);
        struct str variable = str_skip(expression, operators);
        variable.len -= str_ends_with(variable, STR("*"));
        struct str value = value_of(&call->request.message, variable, suggestion);
        if (span_type(value) != SPAN_STRING) {
            buffer_printf(uri, "{%.*s}", STR_ARG(expression));
            continue;
        }
        if (operators && expression.data[0] != '+')
            buffer_add_byte(uri, expression.data[0]);
        if (operators && strchr(";?&", expression.data[0]))
            buffer_printf(uri, "%.*s=", STR_ARG(variable));
        span_decode(value, uri);
    }
    buffer_add(uri, rest);
}

static bool is_allowed(const struct call *call, struct str suggestion)
{
    AUTO_BUFFER struct buffer uri = {0};
    expand(call, suggestion, &uri);
    return uri.len <= MAX_NAME_BYTES &&
           is_listable(call->link->access, LIST_RESOURCES, buffer_str(&uri));
}

bool completion_check(struct call *call, const struct message *reply)
{
    struct str completion = message_field(reply, "completion");
    AUTO_WRITER struct writer result = {0};
    WRITE(&result, "{\"completion\":{\"values\":[");
    size_t count = 0, kept = 0;
    struct span_cursor values = span_elements(span_get(completion, "values"));
    for (struct str value; span_next_element(&values, &value) && ++count <= MAX_VALUES;) {
        if (is_allowed(call, value)) {
            kept++;
            write_comma(&result);
            write_raw(&result, value);
        }
    }
    if (kept == count)
        return true;
    WRITE(&result, "]");
    write_optional(&result, "hasMore",
                   count > MAX_VALUES ? STR("true") : span_get(completion, "hasMore"));
    WRITE(&result, "}");
    if (call->request.revision == STATELESS)
        write_optional(&result, "resultType", STR("\"complete\""));
    WRITE(&result, "}");
    call_answer_with(call, buffer_str(&result.text), NULL, NULL);
    return false;
}
