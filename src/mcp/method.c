#include "mcp/method.h"

#include "base/json_span.h"

const struct list_kind list_kinds[LIST_COUNT] = {
    [LIST_TOOLS] = {"tools/list", "tools", "name", "tool", "notifications/tools/list_changed",
                    "toolsListChanged", OFFER_TOOLS, OFFER_TOOL_CHANGES},
    [LIST_PROMPTS] = {"prompts/list", "prompts", "name", "prompt",
                      "notifications/prompts/list_changed", "promptsListChanged", OFFER_PROMPTS,
                      OFFER_PROMPT_CHANGES},
    [LIST_RESOURCES] = {"resources/list", "resources", "uri", "resource",
                        "notifications/resources/list_changed", "resourcesListChanged",
                        OFFER_RESOURCES, OFFER_RESOURCE_CHANGES},
    [LIST_TEMPLATES] = {"resources/templates/list", "resourceTemplates", "uriTemplate",
                        "resource template", "notifications/resources/list_changed",
                        "resourcesListChanged", OFFER_RESOURCES, OFFER_RESOURCE_CHANGES},
};

static const struct method methods[] = {
    {"tools/call", ACTION_USE, LIST_TOOLS, ERA_BOTH},
    {"tools/list", ACTION_LIST, LIST_TOOLS, ERA_BOTH},
    {"prompts/get", ACTION_USE, LIST_PROMPTS, ERA_BOTH},
    {"prompts/list", ACTION_LIST, LIST_PROMPTS, ERA_BOTH},
    {"resources/read", ACTION_USE, LIST_RESOURCES, ERA_BOTH},
    {"resources/list", ACTION_LIST, LIST_RESOURCES, ERA_BOTH},
    {"resources/templates/list", ACTION_LIST, LIST_TEMPLATES, ERA_BOTH},
    {"completion/complete", ACTION_COMPLETE, LIST_COUNT, ERA_BOTH},
    {"server/discover", ACTION_GREET, LIST_COUNT, ERA_STATELESS},
    {"subscriptions/listen", ACTION_LISTEN, LIST_COUNT, ERA_STATELESS},
    {"initialize", ACTION_GREET, LIST_COUNT, ERA_HANDSHAKE},
    {"ping", ACTION_PING, LIST_COUNT, ERA_HANDSHAKE},
    {"resources/subscribe", ACTION_SUBSCRIBE, LIST_RESOURCES, ERA_HANDSHAKE},
    {"resources/unsubscribe", ACTION_UNSUBSCRIBE, LIST_RESOURCES, ERA_HANDSHAKE},
    {"logging/setLevel", ACTION_SET_LEVEL, LIST_COUNT, ERA_HANDSHAKE},
};

static const char *const log_levels[LOG_LEVEL_OFF] = {"debug", "info",     "notice", "warning",
                                                      "error", "critical", "alert",  "emergency"};

const struct method *method_find(struct str name, enum revision revision)
{
    enum eras era = revision == STATELESS ? ERA_STATELESS : ERA_HANDSHAKE;
    for (size_t i = 0; i < ARRAY_LEN(methods); i++)
        if ((methods[i].eras & era) && str_is(name, methods[i].name))
            return &methods[i];
    return NULL;
}

enum log_level log_level_read(struct str value)
{
    enum log_level level = LOG_LEVEL_DEBUG;
    while (level < LOG_LEVEL_OFF && !span_is(value, log_levels[level]))
        level++;
    return level;
}

const char *log_level_name(enum log_level level)
{
    return log_levels[level];
}
