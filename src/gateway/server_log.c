#include "gateway/server_log.h"

#include "base/memory.h"
#include "base/text.h"

enum { KEPT_LINES = 500, KEPT_BYTES = 1024 };

struct log_entry {
    int64_t time;
    const struct principal *principal;
    struct buffer text;
};

struct server_log {
    struct log_entry entries[KEPT_LINES];
    size_t count; /* ever added */
};

void server_log_add(struct gateway *gateway, const char *server, const struct principal *principal,
                    struct str line)
{
    if (str_trim(line).len == 0)
        return;
    struct server_log *log = map_get(&gateway->logs, str_from(server));
    if (!log) {
        log = NEW(struct server_log);
        map_put(&gateway->logs, str_from(server), log);
    }
    struct log_entry *entry = &log->entries[log->count++ % KEPT_LINES];
    entry->time = clock_wall();
    entry->principal = principal;
    entry->text.len = 0;
    line.len -= str_ends_with(line, STR("\r"));
    buffer_add(&entry->text, utf8_head(line, KEPT_BYTES));
}

json_t *server_log_read(const struct gateway *gateway, struct str server)
{
    json_t *lines = json_array();
    const struct server_log *log = map_get(&gateway->logs, server);
    size_t count = log ? log->count : 0;
    for (size_t i = count > KEPT_LINES ? count - KEPT_LINES : 0; i < count; i++) {
        const struct log_entry *entry = &log->entries[i % KEPT_LINES];
        AUTO_BUFFER struct buffer text = {0};
        text_add_visible(&text, buffer_str(&entry->text));
        json_array_append_new(lines,
                              json_pack("{sI ss ss ss}", "time", (json_int_t)entry->time, "user",
                                        entry->principal->user, "client", entry->principal->client,
                                        "text", buffer_text(&text)));
    }
    return lines;
}

static void free_log(void *context)
{
    struct server_log *log = context;
    for (size_t i = 0; i < KEPT_LINES; i++)
        buffer_free(&log->entries[i].text);
    free(log);
}

void server_logs_free(struct gateway *gateway)
{
    map_clear(&gateway->logs, free_log);
}
