#include "mcp/capability.h"

#include "base/json_span.h"

/* A capability's row comes before those of its details. A table ends with an empty row. */
struct flag {
    const char *capability, *detail;
    unsigned bits;
};

static const struct flag ability_flags[] = {
    {"elicitation", NULL, ABLE_FORM | ABLE_URL},
    {"elicitation", "form", ABLE_FORM},
    {"elicitation", "url", ABLE_URL},
    {"sampling", NULL, ABLE_SAMPLING},
    {"sampling", "tools", ABLE_SAMPLING_TOOLS},
    {"roots", NULL, ABLE_ROOTS},
    {"roots", "listChanged", ABLE_ROOTS_CHANGES},
    {0},
};

static const struct flag offer_flags[] = {
    {"tools", NULL, OFFER_TOOLS},
    {"tools", "listChanged", OFFER_TOOL_CHANGES},
    {"prompts", NULL, OFFER_PROMPTS},
    {"prompts", "listChanged", OFFER_PROMPT_CHANGES},
    {"resources", NULL, OFFER_RESOURCES},
    {"resources", "listChanged", OFFER_RESOURCE_CHANGES},
    {"resources", "subscribe", OFFER_SUBSCRIPTIONS},
    {"logging", NULL, OFFER_LOGGING},
    {"completions", NULL, OFFER_COMPLETIONS},
    {0},
};

static bool is_on(struct str value)
{
    return span_type(value) == SPAN_OBJECT || str_is(value, "true");
}

/* Details win over their capability's own row, where the two share a bit. */
static unsigned read_flags(const struct flag *flags, struct str capabilities)
{
    unsigned bits = 0;
    struct str capability = NO_STR;
    for (const struct flag *flag = flags; flag->capability; flag++) {
        if (!flag->detail)
            capability = span_get(capabilities, flag->capability);
        bool on = is_on(flag->detail ? span_get(capability, flag->detail) : capability);
        bits = on ? bits | flag->bits : bits & ~flag->bits;
    }
    return bits;
}

/* Other details are empty objects. */
static bool is_switch(const struct flag *flag)
{
    return strcmp(flag->detail, "listChanged") == 0 || strcmp(flag->detail, "subscribe") == 0;
}

static void write_flags(struct writer *writer, const struct flag *flags, unsigned bits)
{
    WRITE(writer, "{");
    for (const struct flag *flag = flags; flag->capability; flag++) {
        if (flag->detail || !(bits & flag->bits))
            continue;
        write_name(writer, flag->capability);
        WRITE(writer, "{");
        for (const struct flag *detail = flag + 1; detail->detail; detail++)
            if (bits & detail->bits)
                write_optional(writer, detail->detail, is_switch(detail) ? STR("true") : STR("{}"));
        WRITE(writer, "}");
    }
    WRITE(writer, "}");
}

unsigned abilities_read(struct str capabilities)
{
    if (capabilities.len <= strlen("{}"))
        return 0;
    unsigned abilities = read_flags(ability_flags, capabilities);
    /* Elicitation with no details means forms. */
    if (!(abilities & ABLE_URL) && is_on(span_get(capabilities, "elicitation")))
        abilities |= ABLE_FORM;
    return abilities;
}

void abilities_write(struct writer *writer, unsigned abilities)
{
    write_flags(writer, ability_flags, abilities);
}

unsigned offers_read(struct str capabilities)
{
    return read_flags(offer_flags, capabilities);
}

void offers_write(struct writer *writer, unsigned offers)
{
    write_flags(writer, offer_flags, offers);
}
