/* Keeps a server sending the changes that the principal's clients have subscribed to, over restarts
 * and in either era. */
#ifndef GATEWAY_WATCH_H
#define GATEWAY_WATCH_H

#include "gateway/link.h"

/* `told` says that the server has had the client's own request for it. */
void watch_add(struct link *link, struct str uri, bool told);
void watch_remove(struct link *link, struct str uri);

/* Whether an open stream waits for one of the server's resources. */
bool watches_are_live(const struct link *link);

/* Starts the server if so. */
void watches_resume(struct link *link);

/* The same, but only a spare gives way to it, or two servers would end each other for ever. */
void watches_tend(struct link *link);

/* Tells a new instance what is watched. */
void watches_restore(struct instance *instance);

/* Tells a stateless server of all the changes of one turn of the loop at once. */
void watches_renew(struct instance *instance);

/* A stateless server may end its stream of changes by cancelling it. It is asked for another. */
void watches_take_cancellation(struct instance *instance, struct str id);

#endif
