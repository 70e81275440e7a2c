/* Tables of text. Into a pipe or a file a table goes whole. On a terminal it is made to fit: the
 * longest names are shortened, then the optional columns go from the right, and then names are
 * shortened further. A last line says which columns went. */
#ifndef PT_WORKBENCH_PRINT_TABLE_H
#define PT_WORKBENCH_PRINT_TABLE_H

#include "compile/arguments.h"
#include "workbench/print/text.h"

typedef struct {
  pt_context *ctx;
  /* A letter for each column: l for text and r for numbers, as a capital if the column is optional.
   * A column with - is not printed. */
  const char *columns;
  int heading_rows;   /* 1, unless it is changed */
  pt_text_list cells; /* row by row, the headings first */
} pt_table;

/* `headings` has "|" between them. */
pt_table pt_table_create(pt_context *ctx, const char *columns, const char *headings);
#define PT_CELL(table, ...)                                                                        \
  PT_PUSH((table)->ctx, (table)->cells, pt_format((table)->ctx, __VA_ARGS__))
void pt_table_print(const pt_table *table, FILE *out);

#endif
