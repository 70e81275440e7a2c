#include "workbench/data/label_text.h"

#include "compile/arguments.h"
#include "support/os.h"
#include "support/words.h"
#include "workbench/data/data_file.h"

#include <string.h>

static char *trimmed(char *text, const char *letters) {
  text += strspn(text, letters);
  for (size_t length = strlen(text); length > 0 && strchr(letters, text[length - 1]); length--)
    text[length - 1] = '\0';
  return text;
}

pt_text_list pt_text_lines(pt_context *ctx, pt_bytes file) {
  static const char byte_order_mark[] = "\xef\xbb\xbf";
  if (memchr(file.data, 0, file.size))
    pt_fail(ctx, "this is neither an array nor text in UTF-8");
  char *rest = memcpy(pt_alloc(ctx, file.size + 1, 1), file.data, file.size);
  if (pt_starts_with(rest, byte_order_mark))
    rest += strlen(byte_order_mark);
  pt_text_list lines = {0};
  for (char *line; (line = pt_take_field(&rest, "\r\n"));) {
    line = trimmed(line, " \t");
    if (*line)
      PT_PUSH(ctx, lines, line);
  }
  return lines;
}

typedef PT_LIST(pt_text_list) text_rows;

static void add_field(pt_context *ctx, pt_text_list *fields, const char *start, const char *end) {
  PT_PUSH(ctx, *fields, trimmed(pt_format(ctx, "%.*s", (int)(end - start), start), " \""));
}

/* Without the empty ones at the end, which spreadsheets add. */
static pt_text_list fields_of(pt_context *ctx, const char *line) {
  pt_text_list fields = {0};
  const char *start = line, *end = line + strlen(line);
  bool is_quoted = false;
  for (const char *at = line; at < end; at++) {
    is_quoted ^= *at == '"';
    if (!is_quoted && strchr(",;\t", *at)) {
      add_field(ctx, &fields, start, at);
      start = at + 1;
    }
  }
  const char *space = strrchr(line, ' ');
  if (start == line && space &&
      pt_find_choice(PT_PICTURE_EXTENSIONS "|" PT_RECORDING_EXTENSIONS "|npy|pb|bin",
                     pt_extension_of(
                         trimmed(pt_format(ctx, "%.*s", (int)(space - line), line), " \""))) >= 0) {
    add_field(ctx, &fields, line, space);
    start = space;
  }
  add_field(ctx, &fields, start, end);
  while (fields.count > 0 && !*fields.items[fields.count - 1])
    fields.count--;
  return fields;
}

/* The first of `names` that the row has, or -1. */
static int column_named(pt_context *ctx, pt_text_list row, const char *names) {
  char *rest = pt_format(ctx, "%s", names);
  for (const char *name; (name = pt_take_field(&rest, "|"));)
    for (int i = 0; i < row.count; i++)
      if (pt_find_choice(name, row.items[i]) >= 0)
        return i;
  return -1;
}

static bool varies(text_rows rows, int column) {
  for (int i = 1; i < rows.count; i++)
    if (column >= rows.items[i].count ||
        strcmp(rows.items[i].items[column], rows.items[0].items[column]) != 0)
      return true;
  return false;
}

/* Without a heading, only the last column may hold anything but a constant. */
static int unnamed_label_column(pt_context *ctx, text_rows rows) {
  int last = rows.items[0].count - 1;
  for (int column = 1; column < last; column++)
    if (varies(rows, column))
      pt_fail(ctx, "this table has %d columns; add a heading that calls one of them 'label'",
              last + 1);
  return last;
}

pt_label_lines pt_parse_label_lines(pt_context *ctx, pt_text_list lines) {
  enum { TITLE_ROWS = 8 };
  text_rows rows = {0};
  int file_column = -1, label_column = -1;
  for (int i = 0; i < lines.count; i++) {
    pt_text_list row = fields_of(ctx, lines.items[i]);
    if (row.count == 0 || *lines.items[i] == '#')
      continue;
    PT_PUSH(ctx, rows, row);
    if (label_column >= 0 || rows.count > TITLE_ROWS)
      continue;
    label_column = column_named(ctx, row, "label|labels|class_id|classid|target|class|category");
    if (label_column >= 0) {
      file_column = column_named(ctx, row, "file|filename|file_name|fname|path|image|id");
      rows.count = 0;
    }
  }
  if (label_column < 0 && rows.count > 0)
    label_column = unnamed_label_column(ctx, rows);
  if (file_column < 0 && label_column > 0)
    file_column = 0;

  pt_label_lines parsed = {0};
  for (const pt_text_list *row = rows.items; parsed.count < rows.count; row++) {
    if (label_column >= row->count || file_column >= row->count)
      pt_fail(ctx, "the line that starts with '%s' lacks its label or its file", row->items[0]);
    if (file_column < 0 && row->count > 1)
      pt_fail(ctx,
              "the line that starts with '%s' has %d fields; expected one label, or a heading "
              "with 'file' and 'label'",
              row->items[0], row->count);
    PT_PUSH(ctx, parsed,
            (pt_label_line){.file = file_column < 0 ? NULL : row->items[file_column],
                            .label = row->items[label_column]});
  }
  return parsed;
}
