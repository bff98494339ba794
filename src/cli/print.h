/* Output that is safe for a terminal, whoever wrote the text. A failure to write to stdout is
 * noticed once, when the command ends. */
#ifndef CLI_PRINT_H
#define CLI_PRINT_H

#include "base/buffer.h"

#include <jansson.h>
#include <stdio.h>

/* A list of strings that ends in NULL. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* Exactly one line: line breaks in the text are spelled out, like other controls. */
void print_line(FILE *stream, const char *format, ...) PRINTF_LIKE(2);

/* Keeps line breaks and tabs, and ends the last line. */
void print_text(FILE *stream, struct str text);

/* To stdout, in ASCII: indented, or on one line. */
void print_json(const json_t *value);
void print_json_line(const json_t *value);

/* Prints JSON to stdout byte for byte, or on a terminal with its controls spelled out. */
void print_raw_json(struct str json);

/* Aligned columns. Cells are added left to right, row after row. */
struct table {
    size_t columns;
    struct buffer cells; /* private */
};

#define AUTO_TABLE CLEANUP(table_free)

/* A table with these headings, as in: AUTO_TABLE struct table table = TABLE("ID", "USER"); */
#define TABLE(...) table_start(WORDS(__VA_ARGS__))
struct table table_start(const char *const *headings);

/* An absent or empty cell shows as "-". */
void table_add(struct table *table, struct str text);
void table_addf(struct table *table, const char *format, ...) PRINTF_LIKE(2);

/* To stdout. */
void table_print(const struct table *table);
void table_free(struct table *table);

/* Prints an array of objects as a table of these members, each a string or an integer. */
void print_rows(const json_t *rows, const char *const *members);

#endif
