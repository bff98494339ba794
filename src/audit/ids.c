#include "audit/ids.h"

#include "audit/frame.h"
#include "audit/little_endian.h"
#include "base/file.h"
#include "base/log.h"

#include <fcntl.h>

#define FILE_NAME "audit.ids"

/* MARGIN is more ids than are used between two syncs. The payload is the ceiling, and a byte that
 * says whether the run closed. */
enum { MARGIN = 50000, AT_CLOSED = 8, PAYLOAD_SIZE = 9 };

static struct str read_payload(int state_fd, struct buffer *content)
{
    struct error ignored;
    if (!file_read(state_fd, FILE_NAME, KIB, content, &ignored))
        return NO_STR;
    struct str rest = buffer_str(content), payload;
    bool whole = frame_next(&rest, &payload) == FRAME_WHOLE && payload.len == PAYLOAD_SIZE;
    return whole ? payload : NO_STR;
}

static bool write_ceiling(struct ids *ids, int64_t ceiling, bool closed, struct error *err)
{
    char payload[PAYLOAD_SIZE];
    store_64(payload, ceiling);
    payload[AT_CLOSED] = (char)closed;
    AUTO_BUFFER struct buffer frame = {0};
    frame_begin(&frame);
    buffer_add(&frame, (struct str){payload, sizeof payload});
    if (!frame_write(ids->fd, 0, frame_seal(&frame), err))
        return false;
    ids->ceiling = ceiling;
    ids->unsynced = true;
    return true;
}

bool ids_open(int state_fd, struct ids *ids, struct error *err)
{
    ids->fd = openat(state_fd, FILE_NAME, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (ids->fd < 0)
        return error_errno(err, FILE_NAME);
    AUTO_BUFFER struct buffer content = {0};
    struct str payload = read_payload(state_fd, &content);
    ids->ceiling = payload.data ? load_64(payload.data) : 0;
    return true;
}

bool ids_reserve(struct ids *ids, int64_t next, struct error *err)
{
    return next + MARGIN <= ids->ceiling || write_ceiling(ids, next + MARGIN + MARGIN, false, err);
}

void ids_sync(struct ids *ids)
{
    if (atomic_exchange(&ids->unsynced, false) && fdatasync(ids->fd) != 0)
        ids->unsynced = true;
}

void ids_close(struct ids *ids, int64_t next)
{
    struct error err;
    if (next > 0 && !write_ceiling(ids, next, true, &err))
        log_line(FILE_NAME ": %s", err.message);
    close_slot(&ids->fd);
}

bool ids_were_closed(int state_fd)
{
    AUTO_BUFFER struct buffer content = {0};
    struct str payload = read_payload(state_fd, &content);
    return !payload.data || payload.data[AT_CLOSED];
}
