/* What a server may ask of a client: a form, a visit to a URL, a model's reply, or its roots. A
 * handshake server sends these as requests; a stateless one returns them in a result. */
#ifndef MCP_INPUT_H
#define MCP_INPUT_H

#include "mcp/capability.h"
#include "mcp/message.h"
#include "mcp/revision.h"

struct input {
    const char *method;
    struct str params; /* an object, or absent */
    unsigned needs;    /* the abilities that a client must have to answer it */
};

/* `method` is a JSON string. Returns false if it is none of the three, or if clients could differ
 * on what it asks for. */
MUST_CHECK bool input_read(struct input *input, struct str method, struct str params);

/* Reads one value of `inputRequests`. */
MUST_CHECK bool input_read_entry(struct input *input, struct str entry);

/* Whether it is a form with a field of several choices, which came with 2025-11-25. */
bool input_has_multi_select(const struct input *input);

/* The ability whose answer a server could take `response` for, or 0. */
unsigned input_answered_by(struct str response);

/* Whether some client could read a reply as the error that asks for URLs to be visited. */
bool input_is_in_error(const struct message *reply);

/* Writes the params for a client of that revision. `number` names a URL visit where one must be. */
void input_write_params(struct writer *writer, const struct input *input, enum revision to,
                        uint64_t number);

/* Writes it as a value of `inputRequests`. */
void input_write_entry(struct writer *writer, const struct input *input);

#endif
