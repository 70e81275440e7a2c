#include "workbench/print/table.h"

#include "support/os.h"

#include <ctype.h>
#include <string.h>

enum {
  COLUMN_GAP = 2,
  /* Chosen by eye: DEPTHWISE_CONV_2D stays whole at the first, and little is left at the second. */
  READABLE_WIDTH = 17,
  LEAST_WIDTH = 8,
  /* A longer cell sticks out, so that one huge name does not pad every row. */
  MOST_PADDED_WIDTH = 300,
};

typedef struct {
  int width;
  bool is_text, is_optional, is_shown;
} table_column;

typedef PT_LIST(table_column) table_columns;

pt_table pt_table_create(pt_context *ctx, const char *columns, const char *headings) {
  pt_table table = {.ctx = ctx, .columns = columns, .heading_rows = 1};
  for (char *rest = pt_format(ctx, "%s", headings); rest;)
    PT_PUSH(ctx, table.cells, pt_take_field(&rest, "|"));
  return table;
}

static table_columns measure(const pt_table *table, char *const *cells) {
  table_columns columns = {0};
  for (const char *letter = table->columns; *letter; letter++)
    PT_PUSH(table->ctx, columns,
            (table_column){.is_text = tolower(*letter) == 'l',
                           .is_optional = isupper(*letter),
                           .is_shown = *letter != '-'});
  assert(columns.count > 0 && table->cells.count % columns.count == 0);
  for (int i = 0; i < table->cells.count; i++) {
    table_column *column = &columns.items[i % columns.count];
    int width = pt_character_count(cells[i]);
    if (width > column->width)
      column->width = width < MOST_PADDED_WIDTH ? width : MOST_PADDED_WIDTH;
  }
  return columns;
}

/* With no text wider than `text_width`. */
static int total_width(table_columns columns, int text_width) {
  int total = -COLUMN_GAP;
  for (int i = 0; i < columns.count; i++) {
    table_column column = columns.items[i];
    if (!column.is_shown)
      continue;
    bool is_cut = column.is_text && column.width > text_width;
    total += (is_cut ? text_width : column.width) + COLUMN_GAP;
  }
  return total;
}

static void fit(table_columns columns, int room) {
  for (int i = columns.count - 1; i >= 0 && total_width(columns, READABLE_WIDTH) > room; i--)
    if (columns.items[i].is_optional)
      columns.items[i].is_shown = false;
  int text_width = MOST_PADDED_WIDTH;
  while (text_width > LEAST_WIDTH && total_width(columns, text_width) > room)
    text_width--;
  for (int i = 0; i < columns.count; i++)
    if (columns.items[i].is_text && columns.items[i].width > text_width)
      columns.items[i].width = text_width;
}

/* Spaces are held back, so that no line ends with any. */
static void print_row(table_columns columns, char *const *cells, FILE *out) {
  int spaces = 0;
  for (int i = 0; i < columns.count; i++) {
    table_column column = columns.items[i];
    if (!column.is_shown)
      continue;
    int count = pt_character_count(cells[i]);
    int padding = count < column.width ? column.width - count : 0;
    if (!column.is_text)
      spaces += padding;
    if (count > 0) {
      fprintf(out, "%*s%s", spaces, "", cells[i]);
      spaces = 0;
    }
    if (column.is_text)
      spaces += padding;
    spaces += COLUMN_GAP;
  }
  fputc('\n', out);
}

static void print_omissions(const pt_table *table, table_columns columns, FILE *out) {
  const char *names = NULL;
  for (int i = 0; i < columns.count; i++) {
    if (columns.items[i].is_shown || !columns.items[i].is_optional)
      continue;
    const char *heading = table->cells.items[(table->heading_rows - 1) * columns.count + i];
    if (!names)
      names = heading;
    else if (!strstr(names, heading)) /* groups of columns repeat their headings */
      names = pt_format(table->ctx, "%s, %s", names, heading);
  }
  if (names)
    fprintf(out, "(with more room, or in a pipe: %s)\n", names);
}

void pt_table_print(const pt_table *table, FILE *out) {
  char **cells = PT_NEW_ARRAY(table->ctx, char *, table->cells.count);
  for (int i = 0; i < table->cells.count; i++)
    cells[i] = pt_printable(table->ctx, table->cells.items[i]);
  table_columns columns = measure(table, cells);
  int room = pt_screen_width(out);
  if (room > 0) {
    fit(columns, room);
    for (int i = 0; i < table->cells.count; i++)
      pt_shorten(cells[i], columns.items[i % columns.count].width);
  }
  for (int first = 0; first < table->cells.count; first += columns.count)
    print_row(columns, &cells[first], out);
  print_omissions(table, columns, out);
}
