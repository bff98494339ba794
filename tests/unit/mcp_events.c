#include "test.h"

#include "mcp/events.h"

static void events_read_the_same_however_they_are_cut(void **state)
{
    (void)state;
    /* In `data`, a letter for its type ends each event. */
    static const struct {
        const char *input, *data, *last_id;
        uint64_t retry_ms;
    } rows[] = {
        {"data: a\n\ndata:b\r\n\r\ndata:  c\r\r", "aMbM cM", "", 0},
        {"\357\273\277data: a\ndata\ndata: b\n\n", "a\r\rbM", "", 0},
        {"data: /p\nevent: endpoint\n\nevent: x\ndata:\n\ndata: a\n\n", "/pEOaM", "", 0},
        {": note\n\ndatum: a\nid: 7\nretry: 20\nretry: soon\n\n", "", "7", 20},
        {"id: 1\ndata:\n\nid: 2\ndata: cut", "Mcut", "1", 0},
        {"id: 1\n\nid: a\tb\n\n", "", "", 0},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        for (size_t step = 1; step <= strlen(rows[i].input); step++) {
            CLEANUP(events_free) struct events events = {0};
            AUTO_BUFFER struct buffer data = {0};
            for (struct str rest = str_from(rows[i].input); rest.len; rest = str_skip(rest, step))
                for (struct str part = str_head(rest, step); part.len > 0;) {
                    enum event_type type = events_read(&events, &part, &data);
                    if (type != EVENT_NONE)
                        buffer_add_byte(&data, " MEO"[type]);
                }
            assert_string_equal(buffer_text(&data), rows[i].data);
            assert_string_equal(buffer_text(&events.last_id), rows[i].last_id);
            assert_int_equal(events.retry_ms, rows[i].retry_ms);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(events_read_the_same_however_they_are_cut)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
