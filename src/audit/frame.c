#include "audit/frame.h"

#include "audit/little_endian.h"
#include "base/crypto.h"

#include <assert.h>

#define MARK STR("\xFFPS")

/* The header has a check of its own, so that a damaged length cannot pass for a write cut short. */
enum {
    VERSION = 1,
    AT_VERSION = 3,
    AT_LENGTH = 4,
    AT_HEADER_CHECK = 8,
    AT_CHECKSUM = 12,
    CHECKSUM_SIZE = FRAME_HEADER_SIZE - AT_CHECKSUM,
};

static uint32_t header_check(const char *header)
{
    return ~(load_32(header) ^ load_32(header + AT_LENGTH));
}

void frame_begin(struct buffer *frame)
{
    frame->len = 0;
    buffer_reserve(frame, FRAME_HEADER_SIZE);
    frame->len = FRAME_HEADER_SIZE;
}

struct str frame_seal(struct buffer *frame)
{
    struct str payload = str_skip(buffer_str(frame), FRAME_HEADER_SIZE);
    assert(payload.len <= UINT32_MAX);
    struct digest checksum = digest_of(payload);
    memcpy(frame->data, MARK.data, MARK.len);
    frame->data[AT_VERSION] = VERSION;
    store_32(frame->data + AT_LENGTH, (uint32_t)payload.len);
    store_32(frame->data + AT_HEADER_CHECK, header_check(frame->data));
    memcpy(frame->data + AT_CHECKSUM, checksum.bytes, CHECKSUM_SIZE);
    return buffer_str(frame);
}

bool frame_write(int fd, size_t offset, struct str frame, struct error *err)
{
    for (size_t done = 0; done < frame.len;) {
        ssize_t sent = TEMP_FAILURE_RETRY(
            pwrite(fd, frame.data + done, frame.len - done, (off_t)(offset + done)));
        if (sent < 0)
            return error_errno(err, "cannot write the audit trail");
        done += (size_t)sent;
    }
    return true;
}

/* After a power cut, a file can be longer than what reached the disk. */
static bool is_unwritten(struct str rest)
{
    return rest.data[0] == 0 && memcmp(rest.data, rest.data + 1, rest.len - 1) == 0;
}

static enum frame_result skip_damage(struct str *rest)
{
    const char *next = memmem(rest->data + 1, rest->len - 1, MARK.data, MARK.len);
    *rest = str_skip(*rest, next ? (size_t)(next - rest->data) : rest->len);
    return FRAME_DAMAGED;
}

enum frame_result frame_next(struct str *rest, struct str *payload)
{
    const char *header = rest->data;
    if (rest->len < FRAME_HEADER_SIZE || is_unwritten(*rest))
        return FRAME_END;
    if (!str_starts_with(*rest, MARK) || load_32(header + AT_HEADER_CHECK) != header_check(header))
        return skip_damage(rest);
    if (header[AT_VERSION] != VERSION)
        return FRAME_NEWER;
    *payload = (struct str){header + FRAME_HEADER_SIZE, load_32(header + AT_LENGTH)};
    if (payload->len > rest->len - FRAME_HEADER_SIZE)
        return FRAME_END;
    struct digest checksum = digest_of(*payload);
    if (memcmp(header + AT_CHECKSUM, checksum.bytes, CHECKSUM_SIZE) != 0)
        return skip_damage(rest);
    *rest = str_skip(*rest, FRAME_HEADER_SIZE + payload->len);
    return FRAME_WHOLE;
}
