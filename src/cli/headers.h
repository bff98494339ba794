/* The headers of a request to the gateway. */
#ifndef CLI_HEADERS_H
#define CLI_HEADERS_H

#include "base/map.h"
#include "mcp/mirror.h"

#include <curl/curl.h>

/* Appends "NAME: value", with the value wrapped if a header cannot carry it as it is. */
void headers_add(struct curl_slist **headers, const char *name, struct str value);
void headers_free(struct curl_slist **slot);

/* Appends a call's Mcp-Param headers. `mirrors` may be NULL. */
void headers_add_mirrored(struct curl_slist **headers, const struct mirrors *mirrors,
                          struct str arguments);

/* Keeps the `struct mirrors` of each tool in a JSON array, by the tool's name. */
void mirrors_learn(struct map *known, struct str tools);
void mirrors_forget(struct map *known);

#endif
