#include "auth/token_text.h"

#include <ctype.h>

enum { TOKEN_LEN = sizeof(struct token_secret) - 1, SHORTEST_MASKED = 16 };

/* Each costs a digest, on the event loop. */
enum { MAX_LOOKUPS = 1000 };

static size_t secret_len(struct str after_prefix)
{
    size_t len = 0, most = TOKEN_LEN - strlen(TOKEN_PREFIX);
    while (len < after_prefix.len && len < most && isxdigit((unsigned char)after_prefix.data[len]))
        len++;
    return len;
}

bool token_is_in(const struct store *store, const char *text)
{
    size_t lookups = 0;
    for (const char *at = text; (at = strstr(at, TOKEN_PREFIX)); at++) {
        size_t prefix = strlen(TOKEN_PREFIX);
        /* The text's own NUL ends the secret, if nothing does sooner. */
        if (prefix + secret_len((struct str){at + prefix, TOKEN_LEN}) == TOKEN_LEN &&
            (++lookups > MAX_LOOKUPS || store_find_token(store, (struct str){at, TOKEN_LEN})))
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
