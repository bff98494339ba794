#include "mcp/revision.h"

#include "base/json_span.h"

static const char *const names[] = {
    [REVISION_UNKNOWN] = "unknown",       [REVISION_2024_11_05] = "2024-11-05",
    [REVISION_2025_03_26] = "2025-03-26", [REVISION_2025_06_18] = "2025-06-18",
    [REVISION_2025_11_25] = "2025-11-25", [REVISION_2026_07_28] = "2026-07-28",
};

enum revision revision_find(struct str name)
{
    enum revision revision = STATELESS;
    while (revision != REVISION_UNKNOWN && !str_is(name, names[revision]))
        revision--;
    return revision;
}

const char *revision_name(enum revision revision)
{
    return names[revision];
}

enum revision revision_read(struct str value)
{
    AUTO_BUFFER struct buffer scratch = {0};
    return revision_find(span_text(value, &scratch));
}

void revision_list(struct buffer *out)
{
    for (enum revision revision = STATELESS; revision != REVISION_UNKNOWN; revision--)
        buffer_printf(out, "%c\"%s\"", revision == STATELESS ? '[' : ',', names[revision]);
    buffer_add_byte(out, ']');
}
