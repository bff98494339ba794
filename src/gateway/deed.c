#include "gateway/deed.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stddef.h>
#include <sys/un.h>

/* What every sandbox has, whatever its grants. */
static const char *const system_folders[] = {
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/proc", "/sys", "/dev", "/run/postern",
};

/* What loaders and runtimes look for in folders that are not theirs, and do without. */
static const char *const probed_names[] = {
    "/node_modules",  "/package.json",  "/pyvenv.cfg",  "/pybuilddir.txt", "/glibc-hwcaps",
    "/ld.so.preload", "/nsswitch.conf", "/resolv.conf", "/host.conf",      "/gai.conf",
    "/openssl.cnf",   "/locale.alias",  "/localtime",   "/timezone",       "/nscd/socket",
};

static void add_names(struct buffer *out, struct str rest)
{
    while (rest.len > 0) {
        struct str name = rest;
        if (!str_split(rest, STR("/"), &name, &rest))
            rest = NO_STR;
        if (name.len == 0 || str_is(name, "."))
            continue;
        buffer_add_byte(out, '/');
        buffer_add(out, name);
    }
}

void deed_set_path(struct deed *deed, struct str folder, struct str path)
{
    deed->path.len = 0;
    if (!str_starts_with(path, STR("/")))
        add_names(&deed->path, str_head(folder, PATH_MAX));
    add_names(&deed->path, str_head(path, 2 * (size_t)PATH_MAX));
    if (deed->path.len == 0)
        buffer_add_byte(&deed->path, '/');
}

void deed_set_address(struct deed *deed, struct str address)
{
    union {
        struct sockaddr_in in;
        struct sockaddr_in6 in6;
        struct sockaddr_un un;
    } any;
    memset(&any, 0, sizeof any);
    address = str_head(address, sizeof any.un);
    if (address.len > 0)
        memcpy(&any, address.data, address.len);
    struct str name = str_skip(address, offsetof(struct sockaddr_un, sun_path));
    char text[INET6_ADDRSTRLEN];
    struct buffer *out = &deed->path;
    out->len = 0;
    if (any.in.sin_family == AF_INET)
        buffer_printf(out, "%s:%u", inet_ntop(AF_INET, &any.in.sin_addr, text, sizeof text),
                      ntohs(any.in.sin_port));
    else if (any.in.sin_family == AF_INET6)
        buffer_printf(out, "[%s]:%u", inet_ntop(AF_INET6, &any.in6.sin6_addr, text, sizeof text),
                      ntohs(any.in6.sin6_port));
    else if (any.in.sin_family == AF_UNIX && name.len > 0 && name.data[0])
        buffer_printf(out, "%.*s", STR_ARG(name));
    else if (any.in.sin_family == AF_UNIX)
        buffer_printf(out, "@%.*s", STR_ARG(str_skip(name, 1)));
}

bool deed_read(struct str message, struct deed *out)
{
    const size_t header_size = offsetof(struct deed_message, subject);
    struct deed_message header;
    if (message.len < header_size)
        return false;
    memcpy(&header, message.data, header_size);
    if (header.type >= DEED_TYPES)
        return false;
    out->type = (enum deed_type)header.type;
    out->error = header.error;
    out->as_written = false;
    out->path.len = 0;
    struct str subject = str_skip(message, header_size);
    if (out->type == DEED_CONNECT)
        deed_set_address(out, subject);
    else if (out->type == DEED_UNSEEN)
        buffer_add(&out->path, str_head(subject, PATH_MAX));
    else
        deed_set_path(out, NO_STR, subject);
    return true;
}

bool deed_is_within(const struct deed *deed, const char *folder)
{
    struct str path = buffer_str(&deed->path), start = str_from(folder);
    return str_starts_with(path, start) && (path.len == start.len || path.data[start.len] == '/');
}

/* A path that climbs may end anywhere. */
static bool climbs(const struct deed *deed)
{
    return str_contains(buffer_str(&deed->path), STR("/../"));
}

static bool is_system(const struct deed *deed)
{
    for (size_t i = 0; i < ARRAY_LEN(system_folders); i++)
        if (deed_is_within(deed, system_folders[i]))
            return !climbs(deed);
    return false;
}

static bool is_probe(const struct deed *deed)
{
    for (size_t i = 0; i < ARRAY_LEN(probed_names); i++)
        if (str_ends_with(buffer_str(&deed->path), str_from(probed_names[i])))
            return true;
    return false;
}

/* Whether it passes where a server can make a link to any of its files. */
static bool may_lead_elsewhere(const struct deed *deed)
{
    static const char *const ways[] = {"/run/postern/", "/dev/shm/", "/fd/", "/cwd/", "/root/"};
    for (size_t i = 0; deed->as_written && i < ARRAY_LEN(ways); i++)
        if (str_contains(buffer_str(&deed->path), str_from(ways[i])))
            return true;
    return false;
}

const char *deed_kind(const struct deed *deed, bool granted)
{
    static const char *const done[DEED_TYPES] = {"exec", "read", "write", "connect", "unseen"};
    static const char *const refused[] = {"exec_refused", "read_refused", "write_refused"};
    int error = deed->error;
    if (deed->type == DEED_UNSEEN)
        return done[deed->type];
    if (deed->type == DEED_CONNECT)
        return deed->path.len > 0 && !is_probe(deed) ? done[deed->type] : NULL;
    if (error == EACCES || error == EPERM || error == EROFS)
        return refused[deed->type];
    /* What is outside the view looks missing. In a folder that the server can see, it is. */
    if (error == ENOENT)
        return (granted && !climbs(deed)) || is_system(deed) || is_probe(deed)
                   ? NULL
                   : refused[deed->type];
    if (error)
        return NULL;
    bool routine = deed->type != DEED_EXEC && !granted && !may_lead_elsewhere(deed) &&
                   (is_system(deed) || (deed_is_within(deed, "/etc") && !climbs(deed)));
    return routine ? NULL : done[deed->type];
}
