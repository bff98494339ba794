#include "gateway/breach.h"

#include "base/json_span.h"
#include "sandbox/cgroup.h"

static void add_news(struct breaches *breaches, int pid, struct buffer *news)
{
    static const char *const names[BREACH_KINDS] = {
        [RESOURCE_MEMORY] = "memory", [RESOURCE_PROCESSES] = "processes"};
    bool opened = take_as(breaches->opened, true);
    for (size_t i = 0; i < BREACH_KINDS; i++) {
        if (!opened)
            breaches->counters[i] = cgroup_open_counter(pid, (enum resource)i);
        uint64_t count = cgroup_read_counter(breaches->counters[i], (enum resource)i);
        if (count > take_as(breaches->told[i], count))
            buffer_printf(news, " (Postern: the server's sandbox has reached limits.%s)", names[i]);
    }
}

/* The string or the array that explains a failure; or absent. */
static struct str explanation_in(const struct message *reply)
{
    bool is_error = reply->kind == MESSAGE_ERROR;
    if (!is_error && !str_is(message_field(reply, "isError"), "true"))
        return NO_STR;
    struct str value = message_field(reply, is_error ? "message" : "content");
    return span_type(value) == (is_error ? SPAN_STRING : SPAN_ARRAY) ? value : NO_STR;
}

bool breaches_tell(struct breaches *breaches, int pid, struct message *reply, struct buffer *text,
                   struct json_scanner *scanner)
{
    struct str explanation = pid ? explanation_in(reply) : NO_STR;
    AUTO_BUFFER struct buffer news = {0};
    if (explanation.data)
        add_news(breaches, pid, &news);
    if (news.len == 0)
        return false;

    size_t closer = (size_t)(explanation.data - reply->text.data) + explanation.len - 1;
    struct span_cursor blocks = span_elements(explanation);
    struct str first;
    buffer_add(text, str_head(reply->text, closer));
    if (reply->kind == MESSAGE_ERROR)
        buffer_add(text, buffer_str(&news));
    else
        buffer_printf(text, "%s{\"type\":\"text\",\"text\":\"%s\"}",
                      span_next_element(&blocks, &first) ? "," : "", buffer_text(&news));
    buffer_add(text, str_skip(reply->text, closer));

    struct message copy;
    struct error err;
    if (!json_scan_finish(scanner, buffer_str(text), &err) ||
        !message_read(&copy, buffer_str(text), scanner, &err))
        return false;
    *reply = copy;
    return true;
}

void breaches_close(struct breaches *breaches)
{
    for (size_t i = 0; breaches->opened && i < BREACH_KINDS; i++)
        close_slot(&breaches->counters[i]);
}
