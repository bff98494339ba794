/* Reads one of a server's lists, page by page. */
#ifndef GATEWAY_FETCH_H
#define GATEWAY_FETCH_H

#include "gateway/instance.h"

/* Leads to catalogue_fetched or catalogue_fetch_failed, and frees itself. */
struct fetch *fetch_start(struct instance *instance, enum list list);

/* Accepts NULL. */
void fetch_cancel(struct fetch *fetch);

#endif
