/* The keys that say how sandboxes are made: engines, limits and lifetimes. */
#include "config/keys.h"
#include "config/units.h"

#include <ctype.h>

static void read_count(struct reader *reader, const struct key *key, const struct node *node,
                       void *field)
{
    const char *text = read_text(reader, key, node);
    uint64_t count;
    if (text && str_to_unsigned(str_from(text), &count) && count >= key->least &&
        count <= key->most)
        *(unsigned *)field = (unsigned)count;
    else if (text)
        complain(reader, node, "\"%s\" takes a whole number from %zu to %zu", key->name, key->least,
                 key->most);
}

static void read_cores(struct reader *reader, const struct key *key, const struct node *node,
                       void *field)
{
    const char *text = read_text(reader, key, node);
    if (!text)
        return;
    char *end;
    double cores = strtod(text, &end);
    if (text[strspn(text, "0123456789.")] || *end || cores < 0.01 || cores > 1024)
        complain(reader, node, "\"cpu\" takes a number of cores from 0.01 to 1024, as in 0.5");
    else
        *(unsigned *)field = (unsigned)(cores * 1000 + 0.5);
}

static void read_lifetime(struct reader *reader, const struct key *key, const struct node *node,
                          void *field)
{
    int choice = read_choice(reader, key, node);
    *(enum lifetime *)field = choice < 0 ? LIFETIME_CLIENT : (enum lifetime)choice;
}

static void read_version(struct reader *reader, const struct key *key, const struct node *node,
                         void *field)
{
    const char *text = read_text(reader, key, node);
    if (text && isdigit((unsigned char)text[0]) && !text[strspn(text, "0123456789.")])
        *(const char **)field = policy_copy(reader->policy, str_from(text));
    else if (text)
        complain(reader, node, "a version is numbers and dots, as in 0.12.0 or 20240729");
}

static void read_digest(struct reader *reader, const struct key *key, const struct node *node,
                        void *field)
{
    struct str text = str_from(read_text(reader, key, node));
    if (!text.data)
        return;
    if (str_is_anycase(str_head(text, strlen("sha256:")), "sha256:"))
        text = str_skip(text, strlen("sha256:"));
    AUTO_BUFFER struct buffer bytes = {0};
    if (hex_decode(&bytes, text) && bytes.len == sizeof(struct digest))
        *(const struct digest **)field =
            memcpy(policy_allocate(reader->policy, 1, bytes.len), bytes.data, bytes.len);
    else
        complain(reader, node, "a digest is the program's SHA-256, as 64 hexadecimal digits");
}

const struct type type_count = {"integer", read_count};
const struct type type_lifetime = {"string", read_lifetime};
static const struct type type_cores = {"number", read_cores};
static const struct type type_version = {"string", read_version};
static const struct type type_digest = {"string", read_digest};

#define SERVER(member) offsetof(struct policy_server, member)

const struct key limit_keys[] = {
    {"call", &type_duration, SERVER(call_limit), .description = "How long one call may take."},
    {"idle", &type_duration, SERVER(idle_limit),
     .description = "How long an unused sandbox lives."},
    {"memory", &type_size, SERVER(limits.memory), "How much memory a sandbox may use.",
     .least = 4 * MIB, .most = MIB * MIB},
    {"processes", &type_count, SERVER(limits.processes),
     "How many processes and threads it may have.", .least = 1, .most = 1000000},
    {"cpu", &type_cores, SERVER(limits.cpu), .description = "How many cores' time it may use."},
    {"tmp", &type_size, SERVER(limits.tmp), "The size of its /tmp.", .least = 64 * KIB,
     .most = MIB * MIB},
    {0},
};

const struct key instance_keys[] = {
    {"per_principal", &type_count, offsetof(struct policy_instances, per_principal),
     "How many instances one user and client may have.", .least = 1, .most = 4000},
    {"total", &type_count, offsetof(struct policy_instances, total), "How many may run in all.",
     .least = 1, .most = 4000},
    {0},
};

static const struct key pin_keys[] = {
    {"min_version", &type_version, offsetof(struct engine_pin, min_version),
     .description = "The oldest version of the engine's program that may be used."},
    {"digest", &type_digest, offsetof(struct engine_pin, digest),
     .description = "The SHA-256 that the engine's program must have."},
    {0},
};

const struct key engine_keys[] = {
    {"namespace", &type_section, offsetof(struct policy_engines, namespace), "Pins bwrap.",
     .keys = pin_keys},
    {"gvisor", &type_section, offsetof(struct policy_engines, gvisor), "Pins runsc.",
     .keys = pin_keys},
    {0},
};
