#include "base/file.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>

bool fd_read_all(int fd, size_t limit, struct buffer *out, struct error *err)
{
    const size_t step = 64 * KIB;
    for (size_t total = 0; total <= limit;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(out, step), step));
        if (got < 0)
            return error_errno(err, "cannot read");
        if (got == 0)
            return true;
        out->len += (size_t)got;
        total += (size_t)got;
    }
    return error_set(err, "larger than the limit of %zu bytes", limit);
}

bool fd_write_all(int fd, struct str bytes, struct error *err)
{
    while (bytes.len > 0) {
        ssize_t sent = TEMP_FAILURE_RETRY(write(fd, bytes.data, bytes.len));
        if (sent < 0)
            return error_errno(err, "cannot write");
        bytes = str_skip(bytes, (size_t)sent);
    }
    return true;
}

bool file_read(int folder_fd, const char *path, size_t limit, struct buffer *out, struct error *err)
{
    AUTO_CLOSE int fd = openat(folder_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_errno(err, "%s", path);
    return fd_read_all(fd, limit, out, err) || error_wrap(err, "%s", path);
}

struct fd_path fd_path(int folder_fd, const char *name)
{
    struct fd_path path;
    int len = snprintf(path.text, sizeof path.text, "/proc/self/fd/%d/%s", folder_fd, name);
    assert(len > 0 && (size_t)len < sizeof path.text);
    return path;
}
