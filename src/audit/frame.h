/* A frame is what one write puts in a file: a versioned, checksummed header and a payload. */
#ifndef AUDIT_FRAME_H
#define AUDIT_FRAME_H

#include "base/buffer.h"
#include "base/error.h"

enum { FRAME_HEADER_SIZE = 20 };

/* Empties `frame` and leaves room for the header. The caller appends the payload, then seals. */
void frame_begin(struct buffer *frame);
struct str frame_seal(struct buffer *frame);

/* Writes all of a sealed frame at `offset`, or fails, perhaps with a part written. */
MUST_CHECK bool frame_write(int fd, size_t offset, struct str frame, struct error *err);

enum frame_result {
    FRAME_WHOLE,
    FRAME_END,     /* also after a write that a crash cut short, which nobody was told is safe */
    FRAME_DAMAGED, /* `rest` has moved on to where a frame may start */
    FRAME_NEWER,
};

/* Takes one frame from the front of `rest`. */
enum frame_result frame_next(struct str *rest, struct str *payload);

#endif
