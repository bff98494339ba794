/* Whole reads and writes on blocking descriptors. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include "base/buffer.h"
#include "base/error.h"

/* Appends everything up to the end of the file; more than `limit` bytes is an error. */
MUST_CHECK bool fd_read_all(int fd, size_t limit, struct buffer *out, struct error *err);
MUST_CHECK bool fd_write_all(int fd, struct str bytes, struct error *err);

/* `path` is relative to `folder_fd`, which may be AT_FDCWD. */
MUST_CHECK bool file_read(int folder_fd, const char *path, size_t limit, struct buffer *out,
                          struct error *err);

struct fd_path {
    char text[96];
};

/* A short path to `name` in an open folder, for calls that take no descriptor. It works even where
 * the process may not walk to the folder. */
struct fd_path fd_path(int folder_fd, const char *name);

#endif
