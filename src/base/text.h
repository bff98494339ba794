/* UTF-8, and making untrusted text safe to show. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/buffer.h"

enum { REPLACEMENT_CHARACTER = 0xFFFD };

/* Reads the first character of `text`, and returns its length: 0 if it is invalid or cut short. */
size_t utf8_decode(struct str text, uint32_t *character);
void utf8_encode(struct buffer *out, uint32_t character);
bool utf8_valid(struct str text);

/* At most `len` bytes, not ending inside a character. */
struct str utf8_head(struct str text, size_t len);

/* Appends `text` with controls, invisible characters and invalid bytes spelled out, as \x1b or
 * \u{202e}, so that it can neither drive a terminal nor forge a line. */
void text_add_visible(struct buffer *out, struct str text);

#endif
