#include "gateway/roots.h"

#include "base/crypto.h"
#include "base/json_span.h"
#include "policy/path.h"

#include <ctype.h>

#define FILE_SCHEME "file://"
enum { MAX_CLIENT_ROOTS = 256, MAX_ROOT_BYTES = 16 * KIB };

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

static struct str script_of(const struct profile *profile)
{
    struct str first = profile->args.count > 0 ? str_from(profile->args.items[0]) : NO_STR;
    return is_script_name(first) ? first : NO_STR;
}

static bool holds_code(const struct profile *profile, struct str grant)
{
    struct str script = script_of(profile);
    return path_under(str_from(profile->command), grant) ||
           (script.data && path_under(script, grant));
}

/* Writes the grants that lie within `within`. */
static void write_grants(struct writer *writer, const struct profile *profile, struct str within)
{
    const struct text_list lists[] = {profile->read, profile->write};
    for (size_t list = 0; list < ARRAY_LEN(lists); list++) {
        for (size_t i = 0; i < lists[list].count; i++) {
            struct str grant = str_from(lists[list].items[i]);
            if (path_under(grant, within) && !any_holds(profile->hide, grant) &&
                (list > 0 || !holds_code(profile, grant)))
                write_root(writer, grant, NO_STR);
        }
    }
}

/* Writes what a folder and the grants have in common. */
static void write_common(struct writer *writer, const struct profile *profile, struct str folder,
                         struct str name)
{
    AUTO_BUFFER struct buffer scratch = {0};
    struct str path = path_normalise(folder, &scratch);
    if (!any_holds(profile->read, path) && !any_holds(profile->write, path))
        write_grants(writer, profile, path);
    else if (!any_holds(profile->hide, path))
        write_root(writer, path, name);
}

/* A server such as the filesystem one serves its roots in place of the folders that it was started
 * with, so roots must not take it beyond those, to its runtime or its settings. */
void roots_write_grants(struct writer *writer, const struct profile *profile)
{
    WRITE(writer, "{\"roots\":[");
    size_t empty = writer->text.len;
    for (size_t i = script_of(profile).data ? 1 : 0; i < profile->args.count; i++)
        if (path_is_absolute(str_from(profile->args.items[i])))
            write_common(writer, profile, str_from(profile->args.items[i]), NO_STR);
    if (writer->text.len == empty)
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
        if (root.len <= MAX_ROOT_BYTES &&
            decode_path(span_text(span_get(root, "uri"), &uri), &decoded))
            write_common(writer, profile, buffer_str(&decoded), span_get(root, "name"));
    }
    WRITE(writer, "]}");
}
