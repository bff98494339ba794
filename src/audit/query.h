/* Reads the audit trail, with or without a writer at work. Text in the results is untrusted. */
#ifndef AUDIT_QUERY_H
#define AUDIT_QUERY_H

#include "base/database.h"

#include <jansson.h>

/* Leaves `*out` NULL if nothing has been recorded yet. Close it with database_close. */
MUST_CHECK bool audit_query_open(int state_fd, sqlite3 **out, struct error *err);

/* Of any event, or 0. Events that come later have higher ids. */
MUST_CHECK bool audit_query_last_id(sqlite3 *db, int64_t *id, struct error *err);

struct audit_filter {
    struct str user, client, server, tool, decision; /* each must be equal, unless it is absent */
    int64_t first_id, last_id;
    int64_t limit; /* only the newest this many; 0 for all */
};

/* An array of rows of the view `calls`, as objects, oldest first. The caller owns it. */
MUST_CHECK bool audit_query_calls(sqlite3 *db, const struct audit_filter *filter, json_t **out,
                                  struct error *err);

#endif
