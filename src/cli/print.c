#include "cli/print.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>

enum { COLUMN_GAP = 2, MAX_ALIGNED_WIDTH = 64 };

void print_line(FILE *stream, const char *format, ...)
{
    AUTO_BUFFER struct buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);

    AUTO_BUFFER struct buffer line = {0};
    text_add_visible(&line, buffer_str(&text));
    buffer_add_byte(&line, '\n');
    fwrite(line.data, 1, line.len, stream);
}

void print_text(FILE *stream, struct str text)
{
    AUTO_BUFFER struct buffer out = {0};
    while (text.len > 0) {
        struct str line = text;
        if (!str_split(text, STR("\n"), &line, &text))
            text = NO_STR;
        else if (str_ends_with(line, STR("\r")))
            line.len--;
        for (struct str field; str_split(line, STR("\t"), &field, &line);) {
            text_add_visible(&out, field);
            buffer_add_byte(&out, '\t');
        }
        text_add_visible(&out, line);
        buffer_add_byte(&out, '\n');
    }
    fputs(buffer_text(&out), stream);
}

static void dump(const json_t *value, size_t layout)
{
    json_dumpf(value, stdout, layout | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
    putchar('\n');
}

void print_json(const json_t *value)
{
    dump(value, JSON_INDENT(2));
}

void print_json_line(const json_t *value)
{
    dump(value, JSON_COMPACT);
}

void print_raw_json(struct str json)
{
    if (isatty(STDOUT_FILENO))
        print_text(stdout, json);
    else
        printf("%.*s\n", STR_ARG(json));
}

struct table table_start(const char *const *headings)
{
    struct table table = {0};
    for (; headings[table.columns]; table.columns++)
        table_add(&table, str_from(headings[table.columns]));
    return table;
}

/* Visible text holds no NUL, so one ends each cell. */
void table_add(struct table *table, struct str text)
{
    text_add_visible(&table->cells, text.len > 0 ? text : STR("-"));
    buffer_add_byte(&table->cells, '\0');
}

void table_addf(struct table *table, const char *format, ...)
{
    AUTO_BUFFER struct buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    table_add(table, buffer_str(&text));
}

/* In characters. One huge cell does not widen every row. */
static int cell_width(const char *cell)
{
    int width = 0;
    uint32_t character;
    for (struct str rest = str_from(cell); rest.len > 0 && width < MAX_ALIGNED_WIDTH; width++)
        rest = str_skip(rest, utf8_decode(rest, &character));
    return width;
}

void table_print(const struct table *table)
{
    const char *first = table->cells.data;
    const char *end = first + table->cells.len;
    AUTO_FREE int *widths = allocate(table->columns, sizeof *widths);
    size_t column = 0;
    for (const char *cell = first; cell < end; cell += strlen(cell) + 1) {
        if (cell_width(cell) > widths[column])
            widths[column] = cell_width(cell);
        column = column + 1 < table->columns ? column + 1 : 0;
    }
    column = 0;
    for (const char *cell = first; cell < end; cell += strlen(cell) + 1) {
        if (column + 1 == table->columns)
            puts(cell);
        else
            printf("%s%*s", cell, widths[column] - cell_width(cell) + COLUMN_GAP, "");
        column = column + 1 < table->columns ? column + 1 : 0;
    }
}

void table_free(struct table *table)
{
    buffer_free(&table->cells);
}

static void add_member(struct table *table, const json_t *value)
{
    if (json_is_integer(value))
        table_addf(table, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else
        table_add(table, (struct str){json_string_value(value), json_string_length(value)});
}

void print_rows(const json_t *rows, const char *const *members)
{
    AUTO_TABLE struct table table = table_start(members);
    for (size_t i = 0; i < table.cells.len; i++)
        table.cells.data[i] = (char)toupper((unsigned char)table.cells.data[i]);
    for (size_t i = 0; i < json_array_size(rows); i++)
        for (size_t column = 0; column < table.columns; column++)
            add_member(&table, json_object_get(json_array_get(rows, i), members[column]));
    table_print(&table);
}
