/* Reads a document by tables of keys. A row says all there is to know about its key: the type, the
 * meaning, and where the value goes. */
#ifndef CONFIG_KEYS_H
#define CONFIG_KEYS_H

#include "config/config.h"
#include "config/document.h"

/* A path that the policy names, kept for the checks that need this machine's files. */
struct mention {
    enum { USE_READ, USE_WRITE, USE_TLS } use;
    const char *path;
    struct position at;
    const struct grants *grants;        /* that it is one of, if any */
    const struct policy_server *server; /* that those are for, if it is known */
};

struct reader {
    const struct config_origin *origin;
    struct policy *policy;
    struct problems problems;
    struct buffer mentions;
    const struct policy_server *server; /* the one being read, or that the rule being read names */
    struct rule *rule;                  /* the one being read */
    size_t rule_count;
};

struct key;

struct type {
    const char *json_type; /* as JSON Schema names it; NULL where several are accepted */
    void (*read)(struct reader *reader, const struct key *key, const struct node *node,
                 void *field);
};

/* A table ends with a zeroed row, and is read in its own order. */
struct key {
    const char *name;
    const struct type *type; /* NULL for a key that this version does not support yet */
    size_t offset;           /* of the field, in whatever the table fills */
    const char *description;
    bool required;
    const struct key *keys; /* of a mapping, or of each mapping that it holds */
    const char *const *choices, *const *planned_choices; /* each ends with NULL */
    size_t least, most;                                  /* of a size or count */
};

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

extern const struct type type_section;  /* reads `keys` into the field */
extern const struct type type_choice;   /* const char * */
extern const struct type type_switch;   /* bool: whether it is the second of two choices */
extern const struct type type_duration; /* int64_t */
extern const struct type type_tls_file; /* const char *: the path of a PEM file */
extern const struct type type_size;     /* size_t */
extern const struct type type_count;    /* unsigned */
extern const struct type type_lifetime;

extern const struct key policy_keys[], server_keys[], client_keys[];
extern const struct key limit_keys[], instance_keys[], engine_keys[];
extern const struct key allow_keys[], deny_keys[], test_keys[];
extern const struct type type_servers, type_scopes, type_deny, type_clients, type_where;
extern const struct type type_read, type_write, type_hide; /* struct grants */

#define PLANNED_ENGINES WORDS("microvm", "wasi")
#define ENGINE_CHOICES .choices = WORDS("namespace", "gvisor"), .planned_choices = PLANNED_ENGINES

/* Always returns false. */
bool complain(struct reader *reader, const struct node *node, const char *format, ...)
    PRINTF_LIKE(3);

/* `what` names the mapping in messages. */
void read_keys(struct reader *reader, const char *what, const struct key *keys,
               const struct node *node, void *target);

/* The value of a key in any letter case, or NULL. */
const struct node *node_find(const struct node *map, const char *name);

/* Whether there is a mapping to read. Null is an empty one. */
bool expect_map(struct reader *reader, const char *what, const struct node *node);

/* NULL after a complaint. Borrowed from the document. */
const char *read_text(struct reader *reader, const struct key *key, const struct node *node);

/* The index of the choice, or -1 after a complaint. */
int read_choice(struct reader *reader, const struct key *key, const struct node *node);

/* A list's items, of which one may stand alone. Null is an empty list. */
size_t item_count(const struct node *node);
const struct node *item_at(const struct node *node, size_t index);

/* Returns text that the policy owns, or NULL after a complaint. */
typedef const char *item_reader(struct reader *reader, const struct key *key,
                                const struct node *node);
struct text_list read_list(struct reader *reader, const struct key *key, const struct node *node,
                           item_reader *read_item);

/* Absolute and normalised: "~" is the home folder, and a relative path starts at the policy's. */
item_reader read_path;

/* Checks the name of a server, scope or client, and files `value` under it. */
const char *read_name(struct reader *reader, const struct node *node, const char *what,
                      const char *punctuation, size_t longest, struct map *names, void *value);

/* What `names` holds under the node's text, or NULL after a complaint. */
void *read_reference(struct reader *reader, const struct key *key, const struct node *node,
                     const char *what, const struct map *names);

void mention(struct reader *reader, struct mention mention);

#endif
