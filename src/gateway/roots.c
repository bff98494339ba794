#include "gateway/roots.h"

#include "base/crypto.h"
#include "base/json_span.h"
#include "policy/path.h"

#include <ctype.h>

#define FILE_SCHEME "file://"
enum { MAX_CLIENT_ROOTS = 256 };

static void write_root(struct writer *writer, struct str path, struct str name)
{
    write_comma(writer);
    WRITE(writer, "{\"uri\":\"" FILE_SCHEME);
    for (size_t i = 0; i < path.len; i++) {
        unsigned char byte = (unsigned char)path.data[i];
        buffer_printf(&writer->text, isalnum(byte) || strchr("/-._~", byte) ? "%c" : "%%%02X",
                      byte);
    }
    WRITE(writer, "\"");
    write_optional(writer, "name", span_type(name) == SPAN_STRING ? name : NO_STR);
    WRITE(writer, "}");
}

static bool any_holds(struct text_list folders, struct str path)
{
    for (size_t i = 0; i < folders.count; i++)
        if (path_under(path, str_from(folders.items[i])))
            return true;
    return false;
}

static bool is_script_name(struct str path)
{
    static const char *const endings[] = {".js", ".mjs", ".cjs", ".ts", ".py", ".rb", ".sh"};
    for (size_t i = 0; i < ARRAY_LEN(endings); i++)
        if (str_ends_with(path, str_from(endings[i])))
            return true;
    return str_contains(path, STR("/node_modules/"));
}

/* A server such as the filesystem one serves its roots in place of its arguments, and should not
 * come to serve its own code. */
static bool only_holds_code(const struct profile *profile, struct str grant)
{
    bool holds_code = path_under(str_from(profile->command), grant);
    for (size_t i = 0; i < profile->args.count; i++) {
        struct str argument = str_from(profile->args.items[i]);
        bool is_script = i == 0 && is_script_name(argument);
        if (!is_script && str_equal(argument, grant))
            return false;
        holds_code |= is_script && path_under(argument, grant);
    }
    return holds_code;
}

/* Writes the grants that lie within `within`. */
static void write_grants(struct writer *writer, const struct profile *profile, struct str within)
{
    const struct text_list lists[] = {profile->read, profile->write};
    for (size_t list = 0; list < ARRAY_LEN(lists); list++) {
        for (size_t i = 0; i < lists[list].count; i++) {
            struct str grant = str_from(lists[list].items[i]);
            if (path_under(grant, within) && !any_holds(profile->hide, grant) &&
                (list > 0 || !only_holds_code(profile, grant)))
                write_root(writer, grant, NO_STR);
        }
    }
}

void roots_write_grants(struct writer *writer, const struct profile *profile)
{
    WRITE(writer, "{\"roots\":[");
    write_grants(writer, profile, STR("/"));
    WRITE(writer, "]}");
}

static bool decode_path(struct str uri, struct buffer *path)
{
    struct str rest = str_skip(uri, strlen(FILE_SCHEME));
    if (str_starts_with(rest, STR("localhost/")))
        rest = str_skip(rest, strlen("localhost"));
    if (!str_is_anycase(str_head(uri, strlen(FILE_SCHEME)), FILE_SCHEME) || !path_is_absolute(rest))
        return false;
    for (struct str plain; str_split(rest, STR("%"), &plain, &rest); rest = str_skip(rest, 2)) {
        buffer_add(path, plain);
        if (rest.len < 2 || !hex_decode(path, str_head(rest, 2)))
            return false;
    }
    buffer_add(path, rest);
    return !memchr(path->data, '\0', path->len);
}

void roots_write_common(struct writer *writer, const struct profile *profile, struct str result)
{
    WRITE(writer, "{\"roots\":[");
    struct span_cursor roots = span_elements(span_get(result, "roots"));
    size_t count = 0;
    for (struct str root; count++ < MAX_CLIENT_ROOTS && span_next_element(&roots, &root);) {
        AUTO_BUFFER struct buffer uri = {0};
        AUTO_BUFFER struct buffer decoded = {0};
        AUTO_BUFFER struct buffer normal = {0};
        if (!decode_path(span_text(span_get(root, "uri"), &uri), &decoded))
            continue;
        struct str path = path_normalise(buffer_str(&decoded), &normal);
        if (!any_holds(profile->read, path) && !any_holds(profile->write, path))
            write_grants(writer, profile, path);
        else if (!any_holds(profile->hide, path))
            write_root(writer, path, span_get(root, "name"));
    }
    WRITE(writer, "]}");
}
