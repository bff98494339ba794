/* Puts a message together from spans of other messages, which keep their bytes. A large span of
 * `source` is not copied but borrowed, so relaying costs no more as messages grow. */
#ifndef MCP_WRITER_H
#define MCP_WRITER_H

#include "base/buffer.h"

/* Bytes that belong before `text.data[offset]`. */
struct loan {
    size_t offset;
    struct str bytes;
};

/* A zeroed writer is ready, and borrows nothing. */
struct writer {
    struct buffer text;
    struct str source;
    struct buffer loans;
};

#define AUTO_WRITER CLEANUP(writer_free)

/* Appends bytes that are JSON already. */
void write_raw(struct writer *writer, struct str json);
#define WRITE(writer, literal) buffer_add(&(writer)->text, STR(literal))

/* Appends a comma, unless an object or array has just been opened. */
void write_comma(struct writer *writer);

/* Each starts with write_comma. A `key` is a JSON string; a `name` is plain, and needs no escapes.
 */
void write_key(struct writer *writer, struct str key);
void write_name(struct writer *writer, const char *name);
void write_member(struct writer *writer, struct str key, struct str value);

/* Writes nothing for an absent value. */
void write_optional(struct writer *writer, const char *name, struct str value);

void write_string(struct writer *writer, struct str text);

const struct loan *writer_loans(const struct writer *writer, size_t *count);
void writer_free(struct writer *writer);

#endif
