/* Text for people: names from a model, numbers and tables. */
#ifndef PT_WORKBENCH_PRINT_TEXT_H
#define PT_WORKBENCH_PRINT_TEXT_H

#include "compile/arguments.h"
#include "graph/type.h"

/* Turns control characters and bytes that are not UTF-8 into "?", in place. */
char *pt_make_printable(char *text);
char *pt_printable(pt_context *ctx, const char *text);
/* A copy in which only the bytes that are not UTF-8 are "?". */
char *pt_well_formed(pt_context *ctx, const char *text);

/* 1,234,567 */
const char *pt_grouped(pt_context *ctx, int64_t number);
/* int8[1,3,8] */
const char *pt_signature(pt_context *ctx, pt_type type, pt_shape shape);

/* Cells row by row, the headings first. */
typedef struct {
  pt_context *ctx;
  const char *alignments; /* "l" or "r" for each column */
  pt_text_list cells;
} pt_table;

/* `headings` has "|" between them. */
pt_table pt_table_create(pt_context *ctx, const char *alignments, const char *headings);
#define PT_CELL(table, ...)                                                                        \
  PT_PUSH((table)->ctx, (table)->cells, pt_format((table)->ctx, __VA_ARGS__))
/* Shortens the longest texts until it fits 100 columns. */
void pt_table_print(const pt_table *table, FILE *out);

#endif
