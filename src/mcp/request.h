/* The one internal form of a client's request, whatever its revision. Input is untrusted. Reading
 * makes no policy decision. */
#ifndef MCP_REQUEST_H
#define MCP_REQUEST_H

#include "mcp/fault.h"
#include "mcp/message.h"
#include "mcp/method.h"

#define MAX_NAME_BYTES (8 * KIB)

/* The fields of `params` and of its `_meta` that the gateway reads or rewrites. */
enum param {
    PARAM_NAME,
    PARAM_URI,
    PARAM_REF,
    PARAM_ARGUMENTS,
    PARAM_META,
    PARAM_RESPONSES,
    PARAM_STATE,
    PARAM_TASK,
    PARAM_COUNT,
};

enum request_meta {
    META_AT_VERSION,
    META_AT_CAPABILITIES,
    META_AT_LOG_LEVEL,
    META_AT_CLIENT_INFO,
    META_AT_PROGRESS,
    META_COUNT,
};

extern const struct str param_keys[PARAM_COUNT], meta_keys[META_COUNT];

struct request {
    struct message message;
    struct str params[PARAM_COUNT], meta[META_COUNT]; /* JSON values */
    struct str method_name;

    /* A stateless request says these itself; for another they come from its session. */
    enum revision revision;
    unsigned abilities;
    enum log_level log_level;

    const struct method *method;
    enum list list;        /* that `name` is an item of; LIST_COUNT if it names nothing */
    struct str name;       /* decoded */
    struct str name_value; /* as it stands in the message */
    struct str arguments;  /* what conditions judge: an object, or absent */

    struct buffer method_scratch, name_scratch;
};

/* First, with `message` set: finds the fields. */
MUST_CHECK bool request_open(struct request *request, struct fault *fault);

/* `version_header` is MCP-Protocol-Version, or absent. */
bool request_is_stateless(const struct request *request, struct str version_header);

/* Second, for a stateless request: reads what a handshake would have said. */
MUST_CHECK bool request_read_stateless(struct request *request, struct str version_header,
                                       struct fault *fault);

/* Last, with the revision known: reads the method and what it names. */
MUST_CHECK bool request_read_method(struct request *request, struct fault *fault);

void request_free(struct request *request);

#endif
