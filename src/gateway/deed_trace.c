/* gVisor's trace points: a header, and then a protobuf message of pkg/sentry/seccheck/points. */
#include "gateway/deed.h"

#include <endian.h>
#include <fcntl.h>

enum { POINT_EXEC = 3, POINT_OPEN = 7, POINT_CONNECT = 10 };
enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };

/* Field numbers. */
enum { POINT_CONTEXT = 1, POINT_EXIT = 2, CONTEXT_CWD = 8, EXIT_ERRNO = 2, EXEC_PATH = 2 };
enum { OPEN_FD = 4, OPEN_FD_PATH = 5, OPEN_PATH = 6, OPEN_FLAGS = 7, CONNECT_ADDRESS = 6 };
enum { FIELDS_KEPT = 9 };

struct header {
    uint16_t size, point;
    uint32_t dropped;
};

struct fields {
    uint64_t number[FIELDS_KEPT];
    struct str bytes[FIELDS_KEPT];
};

static bool take_varint(struct str *rest, uint64_t *out)
{
    *out = 0;
    for (unsigned shift = 0; shift < 64 && rest->len > 0; shift += 7) {
        unsigned char byte = (unsigned char)rest->data[0];
        *rest = str_skip(*rest, 1);
        *out |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* On failure, `out` has the fields ahead of the fault. */
static bool read_fields(struct str rest, struct fields *out)
{
    *out = (struct fields){0};
    while (rest.len > 0) {
        uint64_t tag, number = 0;
        if (!take_varint(&rest, &tag))
            return false;
        uint64_t wire = tag & 7, field = tag >> 3;
        bool fixed = wire == WIRE_64_BITS || wire == WIRE_32_BITS;
        if (!fixed && ((wire != WIRE_VARINT && wire != WIRE_BYTES) || !take_varint(&rest, &number)))
            return false;
        uint64_t len = wire == WIRE_BYTES ? number : !fixed ? 0 : wire == WIRE_64_BITS ? 8 : 4;
        if (len > rest.len)
            return false;
        if (field < FIELDS_KEPT && wire == WIRE_VARINT)
            out->number[field] = number;
        else if (field < FIELDS_KEPT && wire == WIRE_BYTES)
            out->bytes[field] = str_head(rest, len);
        rest = str_skip(rest, len);
    }
    return true;
}

static bool read_open(const struct fields *point, struct deed *out)
{
    struct fields context, result;
    if (!read_fields(point->bytes[POINT_CONTEXT], &context) ||
        !read_fields(point->bytes[POINT_EXIT], &result))
        return false;
    bool writes = point->number[OPEN_FLAGS] & (O_ACCMODE | O_CREAT | O_TRUNC);
    bool from_cwd = (int32_t)point->number[OPEN_FD] == AT_FDCWD;
    out->type = writes ? DEED_WRITE : DEED_READ;
    out->error = (uint16_t)result.number[EXIT_ERRNO];
    deed_set_path(out, from_cwd ? context.bytes[CONTEXT_CWD] : point->bytes[OPEN_FD_PATH],
                  point->bytes[OPEN_PATH]);
    return true;
}

bool deed_read_trace(struct str message, struct deed *out, uint32_t *dropped)
{
    struct header header;
    if (message.len < sizeof header)
        return false;
    memcpy(&header, message.data, sizeof header);
    size_t size = le16toh(header.size);
    if (size < sizeof header || size > message.len)
        return false;
    *dropped = le32toh(header.dropped);

    struct fields point;
    bool whole = read_fields(str_skip(message, size), &point);
    out->error = 0;
    out->as_written = true;
    switch (le16toh(header.point)) {
    case POINT_EXEC: /* The arguments and environment that follow the path may be cut short. */
        out->type = DEED_EXEC;
        deed_set_path(out, NO_STR, point.bytes[EXEC_PATH]);
        return point.bytes[EXEC_PATH].len > 0;
    case POINT_OPEN:
        return whole && read_open(&point, out);
    case POINT_CONNECT:
        out->type = DEED_CONNECT;
        deed_set_address(out, point.bytes[CONNECT_ADDRESS]);
        return whole;
    default:
        return false;
    }
}
