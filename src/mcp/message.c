#include "mcp/message.h"

enum { JSONRPC, ID, METHOD, PARAMS, RESULT, ERROR, ENVELOPE_KEYS };

static const struct str envelope_keys[] = {KEY("jsonrpc"), KEY("id"),     KEY("method"),
                                           KEY("params"),  KEY("result"), KEY("error")};

bool is_identifier(struct str value)
{
    if (span_type(value) != SPAN_NUMBER || value.len > MAX_ID_BYTES)
        return span_type(value) == SPAN_STRING && value.len <= MAX_ID_BYTES;
    for (size_t i = 1; i < value.len; i++)
        if (value.data[i] < '0' || value.data[i] > '9')
            return false;
    return true;
}

static struct members fields_of(struct members envelope, struct str body)
{
    for (struct str key, value; members_next(&envelope, &key, &value);)
        if (value.data == body.data)
            break;
    envelope.depth = 2;
    return body.data ? envelope : members_of(NO_STR);
}

static bool classify(struct message *message, const struct str *found, struct error *err)
{
    if (!!found[METHOD].data + !!found[RESULT].data + !!found[ERROR].data != 1)
        return error_set(err,
                         "a message needs exactly one of \"method\", \"result\" and \"error\"");
    if (found[METHOD].data) {
        message->kind = found[ID].data ? MESSAGE_REQUEST : MESSAGE_NOTIFICATION;
        message->method = found[METHOD];
        message->body = span_type(found[PARAMS]) == SPAN_NULL ? NO_STR : found[PARAMS];
        if (span_type(message->method) != SPAN_STRING)
            return error_set(err, "\"method\" must be a string");
    } else {
        message->kind = found[RESULT].data ? MESSAGE_RESULT : MESSAGE_ERROR;
        message->body = found[RESULT].data ? found[RESULT] : found[ERROR];
    }
    if (!message->id.data && (message->kind == MESSAGE_REQUEST || message->kind == MESSAGE_RESULT))
        return error_set(err, "\"id\" must be an integer, or a string of at most %d bytes",
                         MAX_ID_BYTES);
    if (message->body.data && span_type(message->body) != SPAN_OBJECT)
        return error_set(err, "\"params\", \"result\" and \"error\" must be objects");
    return true;
}

bool message_read(struct message *message, struct str text, const struct json_scanner *scanner,
                  struct error *err)
{
    size_t count;
    const struct json_mark *marks = json_scan_outline(scanner, &count);
    *message = (struct message){.text = text};
    if (count == 0)
        return error_set(err, "a message must be a JSON-RPC object");
    message->envelope =
        (struct members){.text = text.data, .mark = marks, .end = marks + count, .depth = 1};

    struct str found[ENVELOPE_KEYS];
    if (!members_pick(message->envelope, envelope_keys, ENVELOPE_KEYS, found, err))
        return false;
    if (is_identifier(found[ID]))
        message->id = found[ID];
    if (!span_is(found[JSONRPC], "2.0"))
        return error_set(err, "\"jsonrpc\" must be \"2.0\"");
    if (!classify(message, found, err))
        return false;
    message->fields = fields_of(message->envelope, message->body);
    return true;
}

struct str message_field(const struct message *message, const char *name)
{
    struct members fields = message->fields;
    for (struct str key, value; members_next(&fields, &key, &value);)
        if (span_match_key(key, str_from(name)) == KEY_SAME)
            return value;
    return NO_STR;
}

int message_error_code(const struct message *message)
{
    struct str code = message->kind == MESSAGE_ERROR ? message_field(message, "code") : NO_STR;
    bool negative = str_starts_with(code, STR("-"));
    uint64_t magnitude = 0;
    if (!str_to_unsigned(str_skip(code, negative), &magnitude) || magnitude > INT32_MAX)
        return 0;
    return negative ? -(int)magnitude : (int)magnitude;
}

void flatten_json(char *text, size_t len)
{
    for (const char *line_end = "\n\r"; *line_end; line_end++)
        for (char *at = text; (at = memchr(at, *line_end, len - (size_t)(at - text)));)
            *at = ' ';
}

static void begin_message(struct writer *writer, struct str id)
{
    write_raw(writer, STR("{\"jsonrpc\":\"2.0\""));
    write_optional(writer, "id", id);
}

void message_begin_copy(struct writer *writer, const struct message *message, struct str id)
{
    begin_message(writer, id);
    write_optional(writer, "method", message->method);
    struct members envelope = message->envelope;
    for (struct str key, value; members_next(&envelope, &key, &value);)
        if (key_index(key, envelope_keys, ENVELOPE_KEYS) == ENVELOPE_KEYS)
            write_member(writer, key, value);
    write_name(writer, message->method.data              ? "params"
                       : message->kind == MESSAGE_RESULT ? "result"
                                                         : "error");
}

void message_begin_request(struct writer *writer, struct str id, const char *method)
{
    begin_message(writer, id);
    write_name(writer, "method");
    write_string(writer, str_from(method));
    write_name(writer, "params");
}

void message_begin_result(struct writer *writer, struct str id)
{
    begin_message(writer, id);
    write_name(writer, "result");
}

struct str number_id(struct number_id *storage, uint64_t number)
{
    struct buffer digits = {.data = storage->digits, .capacity = sizeof storage->digits};
    buffer_add_number(&digits, number);
    return (struct str){storage->digits, digits.len};
}
