/* One list of a server's definitions, as the server wrote them, with an index. */
#ifndef GATEWAY_SHELF_H
#define GATEWAY_SHELF_H

#include "base/map.h"
#include "mcp/method.h"
#include "mcp/mirror.h"

enum { MAX_DEFINITIONS = 50000 };

struct definition {
    struct str json;
    struct str name; /* decoded */
    struct mirrors mirrors;
    bool bad_mirrors; /* stateless clients must not be offered it */
};

/* A zeroed shelf is empty. */
struct shelf {
    struct buffer json; /* an array */
    struct definition *items;
    size_t count;
    struct map by_name, by_short_name;
};

/* Takes `json`, which is valid. Items that have no clear name, repeat one, or work only as tasks
 * are left out. */
void shelf_fill(struct shelf *shelf, enum list list, const char *server, struct buffer json);
void shelf_clear(struct shelf *shelf);

#endif
