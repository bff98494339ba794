/* The JSON-RPC envelope of one message, read in place. Input is untrusted. */
#ifndef MCP_MESSAGE_H
#define MCP_MESSAGE_H

#include "mcp/members.h"
#include "mcp/writer.h"

enum message_kind { MESSAGE_REQUEST, MESSAGE_NOTIFICATION, MESSAGE_RESULT, MESSAGE_ERROR };

enum { MAX_ID_BYTES = 512 };

/* Some writers put it before a message. */
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* Every span is a JSON value. A message borrows its text and its scanner's outline. */
struct message {
    enum message_kind kind;
    struct str text;
    struct str id, method;
    struct str body;         /* params, result or error: an object, or absent */
    struct members envelope; /* the message's own members */
    struct members fields;   /* the body's */
};

/* `scanner` has accepted `text`. On failure `id` is still set if there is a usable one. */
MUST_CHECK bool message_read(struct message *message, struct str text,
                             const struct json_scanner *scanner, struct error *err);

/* The first field with exactly this name. For what decides nothing. */
struct str message_field(const struct message *message, const char *name);

/* The code of an error, or 0. */
int message_error_code(const struct message *message);

/* Whether `value` can be a request's id or a progress token: a string or an integer. */
bool is_identifier(struct str value);

/* Turns line ends between tokens into spaces, since stdio and SSE both frame by line. */
void flatten_json(char *text, size_t len);

/* Starts a copy of `message` under another id, or none. It stops where the body's value goes: the
 * caller writes that, and the closing brace. */
void message_begin_copy(struct writer *writer, const struct message *message, struct str id);

/* These start one of the gateway's own messages in the same way. A notification's id is absent. */
void message_begin_request(struct writer *writer, struct str id, const char *method);
void message_begin_result(struct writer *writer, struct str id);

struct number_id {
    char digits[24];
};

/* The gateway numbers its own requests. The span borrows from `storage`. */
struct str number_id(struct number_id *storage, uint64_t number);

#endif
