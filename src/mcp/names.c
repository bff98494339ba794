#include "mcp/names.h"

#include "base/crypto.h"
#include "base/json_span.h"

#include <ctype.h>

#define SEPARATOR "__"
#define URI_MARK "postern="

enum { DIGEST_BYTES = 4, SUFFIX_LEN = 1 + 2 * DIGEST_BYTES };

static bool is_portable(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '-';
}

static bool all_bytes(struct str text, bool (*test)(char))
{
    for (size_t i = 0; i < text.len; i++)
        if (!test(text.data[i]))
            return false;
    return true;
}

static bool is_hex(char byte)
{
    return isxdigit((unsigned char)byte) && !isupper((unsigned char)byte);
}

bool name_is_shortened(struct str name)
{
    return name.len >= SUFFIX_LEN && name.data[name.len - SUFFIX_LEN] == '-' &&
           all_bytes(str_skip(name, name.len - SUFFIX_LEN + 1), is_hex);
}

void name_publish(struct buffer *out, const char *server, struct str name)
{
    buffer_printf(out, "%s" SEPARATOR, server);
    size_t room = MAX_PUBLIC_NAME - strlen(server) - strlen(SEPARATOR);
    if (name.len <= room && all_bytes(name, is_portable) && !name_is_shortened(name)) {
        buffer_add(out, name);
        return;
    }
    for (size_t i = 0; i < name.len && i + SUFFIX_LEN < room; i++)
        buffer_add(out, is_portable(name.data[i]) ? str_head(str_skip(name, i), 1) : STR("_"));
    struct digest digest = digest_of(name);
    buffer_add_byte(out, '-');
    hex_encode(out, str_head(digest_str(&digest), DIGEST_BYTES));
}

bool name_split(struct str public_name, struct str *server, struct str *name)
{
    return str_split(public_name, STR(SEPARATOR), server, name);
}

void uri_write_qualified(struct writer *writer, struct str value, const char *server)
{
    AUTO_BUFFER struct buffer decoded = {0};
    bool applies = server && span_type(value) == SPAN_STRING;
    if (applies)
        span_decode(value, &decoded);
    struct str uri = buffer_str(&decoded), ignored;
    bool is_web = str_starts_with(uri, STR("https://")) || str_starts_with(uri, STR("http://"));
    /* A web link that names a server is qualified too, or one server could pose as another. */
    if (!applies || (is_web && !uri_split(uri, &ignored, &ignored))) {
        write_raw(writer, value);
        return;
    }
    write_raw(writer, str_head(value, value.len - 1));
    buffer_printf(&writer->text, "%c" URI_MARK "%s\"", str_contains(uri, STR("#")) ? '&' : '#',
                  server);
}

bool uri_split(struct str uri, struct str *server, struct str *own)
{
    size_t start = uri.len;
    while (start > 0 && is_portable(uri.data[start - 1]))
        start--;
    struct str before = str_head(uri, start);
    if (start == uri.len ||
        (!str_ends_with(before, STR("#" URI_MARK)) && !str_ends_with(before, STR("&" URI_MARK))))
        return false;
    *server = str_skip(uri, start);
    *own = str_head(uri, start - strlen("#" URI_MARK));
    return true;
}
