#include "auth/token_text.h"

#include <ctype.h>

enum {
    TOKEN_LEN = sizeof(struct token_secret) - 1,
    SECRET_LEN = TOKEN_LEN - (sizeof TOKEN_PREFIX - 1),
    SHORTEST_MASKED = 16,
};

/* Each costs a digest, on the event loop. */
enum { MAX_LOOKUPS = 1000 };

static size_t secret_len(struct str after_prefix)
{
    size_t len = 0;
    while (len < after_prefix.len && len < SECRET_LEN &&
           isxdigit((unsigned char)after_prefix.data[len]))
        len++;
    return len;
}

/* What has a token's form and has `text.data[at]` in its secret, or absent. */
static struct str token_around(struct str text, size_t at)
{
    size_t start = at + 1;
    while (start > 0 && at + 1 - start < SECRET_LEN &&
           isxdigit((unsigned char)text.data[start - 1]))
        start--;
    if (start > at || !str_ends_with(str_head(text, start), STR(TOKEN_PREFIX)) ||
        secret_len(str_skip(text, start)) < SECRET_LEN)
        return NO_STR;
    return str_head(str_skip(text, start - strlen(TOKEN_PREFIX)), TOKEN_LEN);
}

/* One byte in every SECRET_LEN is enough to meet each secret, so no text makes the search slow. */
bool token_is_in(const struct store *store, struct str text)
{
    size_t lookups = 0;
    for (size_t at = SECRET_LEN - 1; at < text.len; at += SECRET_LEN) {
        struct str token = token_around(text, at);
        if (token.data && (++lookups > MAX_LOOKUPS || store_find_token(store, token)))
            return true;
    }
    return false;
}

struct str token_mask(struct str text, struct buffer *scratch)
{
    struct str rest = text;
    for (struct str before; str_split(rest, STR(TOKEN_PREFIX), &before, &rest);) {
        size_t len = secret_len(rest);
        if (len < SHORTEST_MASKED)
            continue;
        if (scratch->len == 0)
            buffer_add(scratch, text);
        memset(scratch->data + (rest.data - text.data), '*', len);
    }
    return scratch->len > 0 ? buffer_str(scratch) : text;
}
