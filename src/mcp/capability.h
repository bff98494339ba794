/* Capabilities as sets of flags. Only those that the gateway can police exist here, so no other is
 * ever advertised in either direction. */
#ifndef MCP_CAPABILITY_H
#define MCP_CAPABILITY_H

#include "mcp/writer.h"

/* What a client is able to answer. */
enum ability {
    ABLE_FORM = 1 << 0,
    ABLE_URL = 1 << 1,
    ABLE_SAMPLING = 1 << 2,
    ABLE_SAMPLING_TOOLS = 1 << 3,
    ABLE_ROOTS = 1 << 4,
    ABLE_ROOTS_CHANGES = 1 << 5,
};

/* What a server offers. */
enum offer {
    OFFER_TOOLS = 1 << 0,
    OFFER_TOOL_CHANGES = 1 << 1,
    OFFER_PROMPTS = 1 << 2,
    OFFER_PROMPT_CHANGES = 1 << 3,
    OFFER_RESOURCES = 1 << 4,
    OFFER_RESOURCE_CHANGES = 1 << 5,
    OFFER_SUBSCRIPTIONS = 1 << 6,
    OFFER_LOGGING = 1 << 7,
    OFFER_COMPLETIONS = 1 << 8,
    OFFER_ALL = (1 << 9) - 1,
};

unsigned abilities_read(struct str capabilities);
void abilities_write(struct writer *writer, unsigned abilities);
unsigned offers_read(struct str capabilities);
void offers_write(struct writer *writer, unsigned offers);

#endif
