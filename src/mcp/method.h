/* The requests that a client may make. Any other is refused. */
#ifndef MCP_METHOD_H
#define MCP_METHOD_H

#include "mcp/capability.h"
#include "mcp/revision.h"

enum list { LIST_TOOLS, LIST_PROMPTS, LIST_RESOURCES, LIST_TEMPLATES, LIST_COUNT };

struct list_kind {
    const char *method;
    const char *field; /* of the result, which holds the items */
    const char *key;   /* of an item, which names it */
    const char *noun;
    const char *changed; /* the notification */
    const char *filter;  /* that asks for it in subscriptions/listen */
    unsigned offer, offer_changes;
};

extern const struct list_kind list_kinds[LIST_COUNT];

enum action {
    ACTION_GREET,
    ACTION_PING,
    ACTION_LIST,
    ACTION_USE, /* call a tool, get a prompt or read a resource */
    ACTION_COMPLETE,
    ACTION_SUBSCRIBE,
    ACTION_UNSUBSCRIBE,
    ACTION_LISTEN,
    ACTION_SET_LEVEL,
};

enum eras { ERA_HANDSHAKE = 1, ERA_STATELESS = 2, ERA_BOTH = 3 };

struct method {
    const char *name;
    enum action action;
    enum list list; /* what it lists, or names an item of */
    enum eras eras;
};

/* NULL if that revision has no such method. */
const struct method *method_find(struct str name, enum revision revision);

/* From most to least talkative. */
enum log_level { LOG_LEVEL_DEBUG, LOG_LEVEL_OFF = 8 };

/* Reads a JSON string; LOG_LEVEL_OFF if it names no level. */
enum log_level log_level_read(struct str value);
const char *log_level_name(enum log_level level);

#endif
