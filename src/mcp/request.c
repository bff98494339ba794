#include "mcp/request.h"

#include "base/text.h"

#include <stdio.h>

enum { ECHOED_BYTES = 64 };

const struct str param_keys[PARAM_COUNT] = {
    KEY("name"),           KEY("uri"),          KEY("ref"),  KEY("arguments"), KEY("_meta"),
    KEY("inputResponses"), KEY("requestState"), KEY("task"),
};

const struct str meta_keys[META_COUNT] = {
    KEY(META_VERSION),     KEY(META_CAPABILITIES), KEY(META_LOG_LEVEL),
    KEY(META_CLIENT_INFO), KEY("progressToken"),
};

static bool is_object_or_none(struct str value)
{
    return span_type(value) == SPAN_OBJECT || span_type(value) <= SPAN_NULL;
}

bool request_open(struct request *request, struct fault *fault)
{
    struct error err;
    request->list = LIST_COUNT;
    request->log_level = LOG_LEVEL_OFF;
    request->method_name = span_text(request->message.method, &request->method_scratch);
    if (!members_pick(request->message.fields, param_keys, PARAM_COUNT, request->params, &err) ||
        !members_pick(members_of(request->params[PARAM_META]), meta_keys, META_COUNT, request->meta,
                      &err))
        return fault_set(fault, FAULT_INVALID_REQUEST, HTTP_BAD_REQUEST, "Invalid request: %s",
                         err.message);
    if (!is_object_or_none(request->params[PARAM_META]))
        return fault_set(fault, FAULT_INVALID_PARAMS, HTTP_BAD_REQUEST,
                         "\"_meta\" must be an object");
    struct str progress = request->meta[META_AT_PROGRESS];
    if (span_type(progress) == SPAN_NULL)
        request->meta[META_AT_PROGRESS] = NO_STR;
    else if (progress.data && !is_identifier(progress))
        return fault_set(fault, FAULT_INVALID_PARAMS, HTTP_BAD_REQUEST,
                         "\"progressToken\" must be an integer or a short string");
    return true;
}

bool request_is_stateless(const struct request *request, struct str version_header)
{
    if (request->meta[META_AT_VERSION].data)
        return true;
    if (str_is(request->method_name, "initialize"))
        return false;
    return revision_find(version_header) == STATELESS ||
           str_is(request->method_name, "server/discover");
}

static bool unsupported_version(struct str requested, struct fault *fault)
{
    AUTO_BUFFER struct buffer data = {0};
    buffer_add(&data, STR("{\"supported\":"));
    revision_list(&data);
    buffer_add(&data, STR(",\"requested\":"));
    span_quote(&data, utf8_head(requested, 24)); /* fits in `data` even if all are escapes */
    buffer_add_byte(&data, '}');
    fault_set(fault, FAULT_UNSUPPORTED_VERSION, HTTP_BAD_REQUEST,
              "Unsupported protocol version: a request without a handshake must use %s",
              revision_name(STATELESS));
    snprintf(fault->data, sizeof fault->data, "%s", buffer_text(&data));
    return false;
}

bool request_read_stateless(struct request *request, struct str version_header, struct fault *fault)
{
    const struct str *meta = request->meta;
    request->revision = STATELESS;
    AUTO_BUFFER struct buffer scratch = {0};
    struct str version = span_text(meta[META_AT_VERSION], &scratch);
    if (!version.data)
        return fault_set(fault, FAULT_INVALID_PARAMS, HTTP_BAD_REQUEST,
                         "\"_meta\" needs the string \"" META_VERSION "\"");
    if (!str_equal(version, version_header))
        return fault_set(fault, FAULT_HEADER_MISMATCH, HTTP_BAD_REQUEST,
                         "The MCP-Protocol-Version header must equal the version in \"_meta\"");
    if (revision_find(version) != STATELESS)
        return unsupported_version(version, fault);
    if (span_type(meta[META_AT_CAPABILITIES]) != SPAN_OBJECT)
        return fault_set(fault, FAULT_INVALID_PARAMS, HTTP_BAD_REQUEST,
                         "\"_meta\" needs the object \"" META_CAPABILITIES "\"");
    request->abilities = abilities_read(meta[META_AT_CAPABILITIES]);
    if (!meta[META_AT_LOG_LEVEL].data)
        return true;
    request->log_level = log_level_read(meta[META_AT_LOG_LEVEL]);
    return request->log_level != LOG_LEVEL_OFF ||
           fault_set(fault, FAULT_INVALID_PARAMS, HTTP_BAD_REQUEST, "Unknown log level");
}

static bool read_name(struct request *request, enum list list, struct str value,
                      struct fault *fault)
{
    request->list = list;
    request->name_value = value;
    if (value.len <= MAX_NAME_BYTES)
        request->name = span_text(value, &request->name_scratch);
    if (request->name.len == 0 || memchr(request->name.data, '\0', request->name.len))
        return fault_set(fault, FAULT_INVALID_PARAMS, HTTP_OK,
                         "A %s must be named by a string of 1 to %zu bytes with no NUL",
                         list_kinds[list].noun, MAX_NAME_BYTES);
    return true;
}

static bool read_reference(struct request *request, struct fault *fault)
{
    static const struct str keys[] = {KEY("type"), KEY("name"), KEY("uri")};
    struct str found[ARRAY_LEN(keys)];
    struct error err;
    if (!members_pick(members_of(request->params[PARAM_REF]), keys, ARRAY_LEN(keys), found, &err))
        return fault_set(fault, FAULT_INVALID_REQUEST, HTTP_BAD_REQUEST, "Invalid request: %s",
                         err.message);
    if (span_is(found[0], "ref/prompt") && !found[2].data)
        return read_name(request, LIST_PROMPTS, found[1], fault);
    if (span_is(found[0], "ref/resource") && !found[1].data)
        return read_name(request, LIST_TEMPLATES, found[2], fault);
    return fault_set(fault, FAULT_INVALID_PARAMS, HTTP_OK,
                     "\"ref\" must name either a prompt or a resource template");
}

static bool read_item(struct request *request, enum list list, struct fault *fault)
{
    const struct str *params = request->params;
    if (!read_name(request, list, params[list == LIST_RESOURCES ? PARAM_URI : PARAM_NAME], fault))
        return false;
    if (!is_object_or_none(params[PARAM_ARGUMENTS]) || !is_object_or_none(params[PARAM_RESPONSES]))
        return fault_set(fault, FAULT_INVALID_PARAMS, HTTP_OK,
                         "\"arguments\" and \"inputResponses\" must be objects");
    if (span_type(params[PARAM_ARGUMENTS]) == SPAN_OBJECT)
        request->arguments = params[PARAM_ARGUMENTS];
    return true;
}

bool request_read_method(struct request *request, struct fault *fault)
{
    request->method = method_find(request->method_name, request->revision);
    if (!request->method)
        return fault_set(
            fault, FAULT_UNKNOWN_METHOD, request->revision == STATELESS ? HTTP_NOT_FOUND : HTTP_OK,
            "Method not found: %.*s", STR_ARG(utf8_head(request->method_name, ECHOED_BYTES)));
    if (request->method->action == ACTION_COMPLETE)
        return read_reference(request, fault);
    if (request->method->action == ACTION_LIST || request->method->list == LIST_COUNT)
        return true;
    return read_item(request, request->method->list, fault);
}

void request_free(struct request *request)
{
    buffer_free(&request->method_scratch);
    buffer_free(&request->name_scratch);
}
