#include "audit/segment.h"

#include "audit/event.h"
#include "audit/frame.h"
#include "audit/schema.h"
#include "base/file.h"
#include "base/log.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define TRANSACTION_SIZE (2 * MIB)

enum { NAME_DIGEST_BYTES = 6 };

bool segment_open(int state_fd, const char *name, struct segment *segment, struct error *err)
{
    struct stat status;
    *segment = (struct segment){.state_fd = state_fd, .name = name};
    segment->fd = openat(state_fd, name, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (segment->fd < 0 || fstat(segment->fd, &status) != 0)
        return error_errno(err, "%s", name);
    segment->size = (size_t)status.st_size;
    return true;
}

bool segment_append(struct segment *segment, struct str frame, struct error *err)
{
    if (frame_write(segment->fd, segment->size, frame, err)) {
        segment->size += frame.len;
        return true;
    }
    if (ftruncate(segment->fd, (off_t)segment->size) != 0)
        log_line("%s: cannot undo a failed write: %s", segment->name, strerror(errno));
    return false;
}

static void unmap(struct str *content)
{
    if (content->data)
        munmap((void *)content->data, content->len);
}

static bool map(const struct segment *segment, struct str *content, struct error *err)
{
    void *data = mmap(NULL, segment->size, PROT_READ, MAP_SHARED, segment->fd, 0);
    if (data == MAP_FAILED)
        return error_errno(err, "%s", segment->name);
    *content = (struct str){data, segment->size};
    return true;
}

bool segment_first_id(const struct segment *segment, int64_t *id, struct error *err)
{
    CLEANUP(unmap) struct str content = NO_STR;
    if (segment->size > 0 && !map(segment, &content, err))
        return false;
    struct str rest = content, events, event;
    enum frame_result result = FRAME_DAMAGED;
    while (result == FRAME_DAMAGED)
        result = frame_next(&rest, &events);
    *id = result == FRAME_WHOLE && event_next(&events, &event) ? event_id(event) : 0;
    return true;
}

static bool add_frames(struct segment *segment, struct chain *chain, struct str *rest,
                       struct error *err)
{
    for (size_t before = rest->len; rest->len > 0 && before - rest->len < TRANSACTION_SIZE;) {
        struct str events;
        switch (frame_next(rest, &events)) {
        case FRAME_WHOLE:
            if (!chain_add(chain, events, err))
                return false;
            break;
        case FRAME_END:
            rest->len = 0;
            break;
        case FRAME_DAMAGED:
            segment->damaged = true;
            break;
        case FRAME_NEWER:
            return error_set(err, "%s is from a newer Postern", segment->name);
        }
    }
    return true;
}

/* The copy is named after its content, so that a second try makes no second copy. */
static bool copy_aside(const struct segment *segment, struct str content, struct buffer *set_aside,
                       struct error *err)
{
    struct digest digest = digest_of(content);
    AUTO_BUFFER struct buffer name = {0};
    buffer_add(&name, STR("audit.damaged-"));
    hex_encode(&name, str_head(digest_str(&digest), NAME_DIGEST_BYTES));
    AUTO_CLOSE int fd = openat(segment->state_fd, buffer_text(&name),
                               O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0)
        return error_errno(err, "%s", name.data);
    if (!fd_write_all(fd, content, err))
        return error_wrap(err, "%s", name.data);
    if (fsync(fd) != 0)
        return error_errno(err, "%s", name.data);
    log_line("audit: %s is damaged; what could be read is in " AUDIT_DATABASE
             ", and the whole is kept as %s",
             segment->name, name.data);
    buffer_printf(set_aside, "%s%s", set_aside->len ? " " : "", name.data);
    return true;
}

bool segment_fold(struct segment *segment, struct chain *chain, struct buffer *set_aside,
                  struct error *err)
{
    CLEANUP(unmap) struct str content = NO_STR;
    if (!map(segment, &content, err))
        return false;
    struct str rest = str_skip(content, segment->folded);
    if (!chain_begin(chain, err) || !add_frames(segment, chain, &rest, err) ||
        !chain_commit(chain, err)) {
        chain_roll_back(chain);
        return error_wrap(err, "cannot add to " AUDIT_DATABASE);
    }
    segment->folded = content.len - rest.len;
    if (rest.len > 0)
        return true;

    if (segment->damaged && !copy_aside(segment, content, set_aside, err))
        return false;
    segment->damaged = false;
    if (ftruncate(segment->fd, 0) != 0)
        return error_errno(err, "%s", segment->name);
    segment->size = segment->folded = 0;
    return true;
}
