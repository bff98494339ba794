/* Reads a request's headers. libmicrohttpd accepts framing that a proxy in front may read another
 * way, so whatever is ambiguous is marked here. */
#include "gateway/http_private.h"

static const struct str header_names[HEADER_COUNT] = {
    [HEADER_ACCEPT] = KEY("Accept"),
    [HEADER_AUTHORIZATION] = KEY("Authorization"),
    [HEADER_CONTENT_ENCODING] = KEY("Content-Encoding"),
    [HEADER_CONTENT_LENGTH] = KEY("Content-Length"),
    [HEADER_CONTENT_TYPE] = KEY("Content-Type"),
    [HEADER_EXPECT] = KEY("Expect"),
    [HEADER_HOST] = KEY("Host"),
    [HEADER_MCP_METHOD] = KEY("Mcp-Method"),
    [HEADER_MCP_NAME] = KEY("Mcp-Name"),
    [HEADER_MCP_SESSION] = KEY("Mcp-Session-Id"),
    [HEADER_MCP_VERSION] = KEY("MCP-Protocol-Version"),
    [HEADER_ORIGIN] = KEY("Origin"),
    [HEADER_TRANSFER_ENCODING] = KEY("Transfer-Encoding"),
};

static bool is_header_name(struct str name)
{
    bool valid = name.len > 0;
    for (size_t i = 0; i < name.len; i++)
        valid &= name.data[i] > ' ' && name.data[i] < 0x7F;
    return valid;
}

static enum MHD_Result read_header(void *context, enum MHD_ValueKind kind, const char *key,
                                   size_t key_len, const char *text, size_t text_len)
{
    (void)kind;
    struct http_request *request = context;
    struct str name = {key, key_len}, value = str_trim((struct str){text ? text : "", text_len});
    if (!is_header_name(name) || memchr(value.data, '\r', value.len))
        request->problem = "A header has a space in its name or a carriage return in its value";
    /* A folded line is joined to the name, so "Transfer-Encoding: x" could hide as a longer one. */
    for (enum header header = 0; header < HEADER_COUNT; header++) {
        struct str known = header_names[header];
        bool frames = header == HEADER_CONTENT_LENGTH || header == HEADER_TRANSFER_ENCODING;
        if ((name.len != known.len && !frames) ||
            !str_is_anycase(str_head(name, known.len), known.data))
            continue;
        if (header == HEADER_ACCEPT)
            request->accepts_stream |=
                str_contains(value, STR("text/event-stream")) || str_contains(value, STR("*/*"));
        else if (request->headers[header].data || name.len != known.len)
            request->problem = "A header that may be given only once is repeated or folded";
        request->headers[header] = value;
    }
    return MHD_YES;
}

void http_request_read(struct http_request *request, struct MHD_Connection *handle,
                       const char *method, const char *path, const char *version)
{
    *request = (struct http_request){.method = method, .path = path};
    MHD_get_connection_values_n(handle, MHD_HEADER_KIND, read_header, request);

    struct str length = request->headers[HEADER_CONTENT_LENGTH];
    struct str encoding = request->headers[HEADER_TRANSFER_ENCODING];
    if (length.data && encoding.data)
        request->problem = "Content-Length and Transfer-Encoding may not both be given";
    else if (length.data && !str_to_unsigned(length, &request->length))
        request->problem = "Content-Length is not a number";
    else if (encoding.data &&
             (strcasecmp(encoding.data, "chunked") != 0 || strcmp(version, "HTTP/1.1") != 0))
        request->problem = "The only transfer encoding is \"chunked\", in HTTP/1.1";
}

struct search {
    const char *name;
    struct str value;
    unsigned count;
};

static enum MHD_Result match_header(void *context, enum MHD_ValueKind kind, const char *key,
                                    size_t key_len, const char *text, size_t text_len)
{
    (void)kind;
    struct search *search = context;
    if (str_is_anycase((struct str){key, key_len}, search->name)) {
        search->value = str_trim((struct str){text ? text : "", text_len});
        search->count++;
    }
    return MHD_YES;
}

bool exchange_header(const struct exchange *exchange, const char *name, struct str *value)
{
    struct search search = {.name = name};
    MHD_get_connection_values_n(exchange->connection->handle, MHD_HEADER_KIND, match_header,
                                &search);
    *value = search.value;
    return search.count <= 1;
}

const struct http_request *exchange_request(const struct exchange *exchange)
{
    return &exchange->request;
}
