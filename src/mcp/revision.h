/* MCP's revisions. The first four open with a handshake; the last is stateless. */
#ifndef MCP_REVISION_H
#define MCP_REVISION_H

#include "base/buffer.h"

enum revision {
    REVISION_UNKNOWN,
    REVISION_2024_11_05,
    REVISION_2025_03_26,
    REVISION_2025_06_18,
    REVISION_2025_11_25,
    REVISION_2026_07_28,
};

#define NEWEST_HANDSHAKE REVISION_2025_11_25
#define STATELESS REVISION_2026_07_28

/* Keys that the stateless revision keeps in `_meta`. */
#define META_VERSION "io.modelcontextprotocol/protocolVersion"
#define META_CAPABILITIES "io.modelcontextprotocol/clientCapabilities"
#define META_CLIENT_INFO "io.modelcontextprotocol/clientInfo"
#define META_LOG_LEVEL "io.modelcontextprotocol/logLevel"
#define META_SERVER_INFO "io.modelcontextprotocol/serverInfo"
#define META_SUBSCRIPTION "io.modelcontextprotocol/subscriptionId"

#define POSTERN_INFO "{\"name\":\"postern\",\"version\":\"" POSTERN_VERSION "\"}"

enum revision revision_find(struct str name);
const char *revision_name(enum revision revision);

/* The same for a JSON string. */
enum revision revision_read(struct str value);

/* Appends a JSON array of every name, newest first. */
void revision_list(struct buffer *out);

#endif
