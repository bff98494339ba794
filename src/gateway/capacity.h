/* The caps on running instances, for each principal and in all. */
#ifndef GATEWAY_CAPACITY_H
#define GATEWAY_CAPACITY_H

#include "gateway/link.h"

bool capacity_has_room(const struct principal *principal);

/* Ends idle instances, spares first, until there is room for one more. */
MUST_CHECK bool capacity_make_room(struct principal *principal, struct error *err);

/* The same, but ends only those that hold no state. */
MUST_CHECK bool capacity_make_room_from_spares(struct principal *principal);

/* Ends every instance of a server. */
size_t capacity_end_server(struct gateway *gateway, struct str server, const char *reason);

#endif
