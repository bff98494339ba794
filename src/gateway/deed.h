/* One thing that a server did, read from its sandbox's report. Reports are untrusted. Does no I/O.
 */
#ifndef GATEWAY_DEED_H
#define GATEWAY_DEED_H

#include "base/buffer.h"
#include "sandbox/init/deed.h"

struct deed {
    enum deed_type type;
    int error;          /* that the walls give, or 0 */
    bool as_written;    /* the path may lead through symlinks */
    struct buffer path; /* or an address, or why something went unseen; the caller frees it */
};

/* Reads a message from the init. Returns false if it is malformed. */
MUST_CHECK bool deed_read(struct str message, struct deed *out);

/* Reads one of gVisor's trace points likewise, and how many it has dropped in all. */
MUST_CHECK bool deed_read_trace(struct str message, struct deed *out, uint32_t *dropped);

/* For both readers. A path gets no empty or "." names. An address is a `struct sockaddr`. */
void deed_set_path(struct deed *deed, struct str folder, struct str path);
void deed_set_address(struct deed *deed, struct str address);

/* Its kind in the `activity` view, or NULL if it is not worth a record. `granted` is whether a
 * grant names the path or a folder above it. */
const char *deed_kind(const struct deed *deed, bool granted);

bool deed_is_within(const struct deed *deed, const char *folder);

#endif
