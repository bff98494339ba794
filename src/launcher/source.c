/* Reads the policy, at start, on request, and when it changes. */
#include "launcher/service.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "launcher/limits.h"
#include "launcher/privilege.h"
#include "policy/rule.h"
#include "sandbox/descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>

/* A changed file is read only once it has looked the same twice, so never while half written. */
#define LOOK_INTERVAL (250 * MILLISECOND)

static struct file_version version_of(const char *path)
{
    struct stat status;
    if (!path || stat(path, &status) < 0)
        return (struct file_version){0};
    return (struct file_version){status.st_dev, status.st_ino, status.st_size,
                                 status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

static struct digest version_of_authorities(const struct policy *policy)
{
    struct hasher hasher;
    hasher_start(&hasher);
    for (size_t i = 0; policy && i < policy->server_count; i++) {
        const char *path = policy->servers[i].remote.destination.ca_path;
        struct file_version version = version_of(path);
        if (path)
            hasher_add(&hasher, (struct str){(const char *)&version, sizeof version});
    }
    return hasher_finish(&hasher);
}

static struct policy_versions look(const struct policy_source *source)
{
    const struct policy *latest = source->latest;
    return (struct policy_versions){
        version_of(source->origin->policy_path),
        version_of(latest ? latest->listen.certificate_path : NULL),
        version_of(latest ? latest->listen.key_path : NULL),
        version_of_authorities(latest),
    };
}

static bool same(const struct policy_versions *a, const struct policy_versions *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static void add_writable(struct buffer *paths, const struct grants *grants)
{
    const struct text_list *write = &grants->write;
    buffer_add(paths, (struct str){(const char *)write->items, write->count * sizeof(char *)});
}

static void add_writable_of_scope(struct str name, void *value, void *paths)
{
    (void)name;
    const struct policy_scope *scope = value;
    for (size_t i = 0; i < scope->rules.count; i++)
        add_writable(paths, &scope->rules.items[i]->grants);
}

static void put_in_force(struct policy_source *source, struct policy *policy)
{
    policy_release(&source->policy);
    source->policy = policy_retain(policy);
    source->generation++;
    source->writable.len = 0;
    for (size_t i = 0; i < policy->server_count; i++)
        add_writable(&source->writable, &policy->servers[i].grants);
    map_each(&policy->scopes_by_name, add_writable_of_scope, &source->writable);
}

static bool read_pem(const char *path, struct buffer *out, struct buffer *problems)
{
    struct error err;
    if (!path || file_read(AT_FDCWD, path, MIB, out, &err))
        return true;
    text_add_visible(problems, str_from(err.message));
    buffer_add_byte(problems, '\n');
    return false;
}

/* Appends the text of a file, if there is one, and a NUL. */
static bool add_certificates(const char *path, struct buffer *out, struct buffer *problems)
{
    AUTO_BUFFER struct buffer pem = {0};
    if (!read_pem(path, &pem, problems))
        return false;
    if (str_contains(buffer_str(&pem), STR("\0"))) {
        text_add_visible(problems, str_from(path));
        buffer_add(problems, STR(" is not in PEM\n"));
        return false;
    }
    buffer_add(out, buffer_str(&pem));
    buffer_add_byte(out, '\0');
    return true;
}

/* The gateway may be unable to read them itself. */
static bool read_certificates(const struct policy *policy, struct buffer *out,
                              struct buffer *problems)
{
    bool good = add_certificates(policy->listen.certificate_path, out, problems);
    for (size_t i = 0; good && i < policy->server_count; i++) {
        const char *path = policy->servers[i].remote.destination.ca_path;
        good = !path || add_certificates(path, out, problems);
    }
    return good;
}

/* Under root, whoever writes the policy can grant itself any file. */
static bool check_author(const char *path, struct buffer *problems)
{
    struct error err;
    if (privilege_trust_path(path, &err))
        return true;
    error_wrap(&err, "the policy must be out of the gateway's reach");
    text_add_visible(problems, str_from(err.message));
    buffer_add_byte(problems, '\n');
    return false;
}

static void send_parts(struct channel *channel, const struct notice *notice,
                       const struct str parts[POLICY_FILES])
{
    struct enclosure files = NO_ENCLOSURE;
    struct error err;
    for (size_t i = 0; i < POLICY_FILES; i++) {
        if (!sealed_file("policy", parts[i], &files.fds[i], &err)) {
            log_line("launcher: %s", err.message);
            enclosure_close(&files);
            break;
        }
    }
    channel_send(channel, notice, sizeof *notice, files);
}

/* Every file's version is noted before it is read, so that no change goes unseen. */
static void load(struct policy_source *source, struct channel *channel, bool only_if_steady)
{
    AUTO_BUFFER struct buffer text = {0}, certificate = {0}, key = {0}, problems = {0};
    struct file_version before = version_of(source->origin->policy_path);
    struct policy *policy = config_load(source->origin, &text, &problems);
    if (policy && !check_author(source->origin->policy_path, &problems))
        policy_release(&policy);
    if (policy) {
        policy_release(&source->latest);
        source->latest = policy;
    }
    struct policy_versions versions = look(source);
    versions.policy = before;
    bool good = policy && read_certificates(policy, &certificate, &problems) &&
                read_pem(policy->listen.key_path, &key, &problems);

    source->seen = look(source);
    if (only_if_steady && !same(&versions, &source->seen))
        return;
    source->loaded = versions;
    if (!good) {
        send_parts(channel, &(struct notice){.type = LAUNCHER_BAD_POLICY},
                   (struct str[POLICY_FILES]){buffer_str(&problems)});
        return;
    }
    put_in_force(source, policy);
    launcher_warn_of_limits(policy);
    send_parts(channel, &(struct notice){.type = LAUNCHER_POLICY, .generation = source->generation},
               (struct str[]){buffer_str(&text), buffer_str(&certificate), buffer_str(&key)});
}

void source_load(struct policy_source *source, struct channel *channel)
{
    load(source, channel, false);
}

int64_t source_watch(struct policy_source *source, struct channel *channel, int64_t now)
{
    if (now < source->next_look)
        return source->next_look;
    struct policy_versions versions = look(source);
    if (!same(&versions, &source->seen))
        source->seen = versions;
    else if (!same(&versions, &source->loaded))
        load(source, channel, true);
    source->next_look = clock_steady() + LOOK_INTERVAL;
    return source->next_look;
}
