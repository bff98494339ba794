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

/* libmicrohttpd parses a head in place. It passes over what follows a NUL, moves a folded name, and
 * ends the head at a line with no name, so each of these leaves text between the parts it gives. */
struct head {
    const char *at, *end;
    bool whole;
};

static void pass_part(struct head *head, const char *part, size_t len)
{
    head->whole &= part >= head->at && part + len <= head->end;
    for (; head->whole && head->at < part; head->at++)
        head->whole = strchr(" \t\r\n", *head->at) != NULL; /* or a NUL */
    head->at = part + len;
}

static enum MHD_Result pass_header(void *head, enum MHD_ValueKind kind, const char *key,
                                   size_t key_len, const char *text, size_t text_len)
{
    (void)kind;
    pass_part(head, key, key_len);
    pass_part(head, text, text_len);
    return MHD_YES;
}

static bool head_is_whole(struct MHD_Connection *handle, const char *method, const char *version)
{
    size_t size =
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size;
    struct head head = {version + strlen(version), method + size, true};
    MHD_get_connection_values_n(handle, MHD_HEADER_KIND, pass_header, &head);
    pass_part(&head, head.end, 0);
    return head.whole;
}

void http_request_read(struct http_request *request, struct MHD_Connection *handle,
                       const char *method, const char *path, const char *version)
{
    *request = (struct http_request){.method = method, .path = path};
    MHD_get_connection_values_n(handle, MHD_HEADER_KIND, read_header, request);
    if (!head_is_whole(handle, method, version))
        request->problem = "A header is folded, has no name or holds a NUL";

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
