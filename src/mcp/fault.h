/* Why a request gets no result, and how that is said on the wire. */
#ifndef MCP_FAULT_H
#define MCP_FAULT_H

#include "mcp/writer.h"

enum fault_code {
    FAULT_PARSE = -32700,
    FAULT_INVALID_REQUEST = -32600,
    FAULT_UNKNOWN_METHOD = -32601,
    FAULT_INVALID_PARAMS = -32602,
    FAULT_INTERNAL = -32603,
    FAULT_URL_NEEDED = -32042, /* 2025-11-25 only */
    FAULT_UNSUPPORTED_VERSION = -32022,
    FAULT_MISSING_CAPABILITY = -32021,
    FAULT_HEADER_MISMATCH = -32020,
    FAULT_UNKNOWN_RESOURCE = -32002, /* handshake revisions only */

    /* The gateway's own lie outside the range that JSON-RPC reserves. */
    FAULT_REFUSED = -31000,
    FAULT_SERVER_FAILED = -31001,
    FAULT_TIMEOUT = -31002,
    FAULT_OVERLOADED = -31003,
};

enum http_status {
    HTTP_OK = 200,
    HTTP_ACCEPTED = 202,
    HTTP_NO_CONTENT = 204,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_NOT_ALLOWED = 405,
    HTTP_NOT_ACCEPTABLE = 406,
    HTTP_TOO_LARGE = 413,
    HTTP_UNSUPPORTED_TYPE = 415,
    HTTP_TOO_MANY = 429,
    HTTP_UNAVAILABLE = 503,
};

struct fault {
    enum fault_code code;
    unsigned status; /* of the HTTP response */
    char message[1024];
    char data[256]; /* JSON, or empty */
};

/* Returns false. */
bool fault_set(struct fault *fault, enum fault_code code, unsigned status, const char *format, ...)
    PRINTF_LIKE(4);

/* For a request that needs abilities which its client has not declared. */
void fault_missing_abilities(struct fault *fault, unsigned abilities);

/* Writes a whole error response. `id` is absent if the request had no usable one. */
void fault_write(struct writer *writer, const struct fault *fault, struct str id);

/* Writes it as a tool's result with `isError`, which a model can read and act on. */
void fault_write_as_result(struct writer *writer, const struct fault *fault, struct str id,
                           bool stateless);

#endif
