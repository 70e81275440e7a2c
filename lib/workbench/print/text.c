#include "workbench/print/text.h"

#include "compile/options.h"
#include "support/os.h"

#include <string.h>

enum { TABLE_WIDTH = 100, COLUMN_GAP = 2, NARROWEST_TEXT = 8 };

static bool is_continuation(char byte) { return ((unsigned char)byte & 0xC0) == 0x80; }

/* The length of the character that the text starts with, and its code; 0 if it is ill-formed. */
static int decode(const char *text, uint32_t *code) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  unsigned char lead = (unsigned char)*text;
  int count = lead < 0x80 ? 1 : lead < 0xC0 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  *code = count == 1 ? lead : lead & (0xFFU >> count);
  for (int i = 1; i < count; i++) {
    if (!is_continuation(text[i]))
      return 0;
    *code = *code << 6 | (text[i] & 0x3F);
  }
  bool is_surrogate = *code >= 0xD800 && *code < 0xE000;
  return *code >= least[count] && *code <= 0x10FFFF && !is_surrogate ? count : 0;
}

static char *mend(char *text, bool keeps_controls) {
  for (char *next = text; *next;) {
    uint32_t code;
    int count = decode(next, &code);
    bool is_control = code < 0x20 || (code >= 0x7F && code < 0xA0);
    if (count == 0 || (is_control && !keeps_controls))
      *next++ = '?';
    else
      next += count;
  }
  return text;
}

char *pt_make_printable(char *text) { return mend(text, false); }

char *pt_printable(pt_context *ctx, const char *text) {
  return mend(pt_format(ctx, "%s", text ? text : ""), false);
}

char *pt_well_formed(pt_context *ctx, const char *text) {
  return mend(pt_format(ctx, "%s", text ? text : ""), true);
}

const char *pt_grouped(pt_context *ctx, int64_t number) {
  if (number < 1000)
    return pt_format(ctx, "%" PRId64, number);
  return pt_format(ctx, "%s,%03d", pt_grouped(ctx, number / 1000), (int)(number % 1000));
}

const char *pt_signature(pt_context *ctx, pt_type type, pt_shape shape) {
  return pt_format(ctx, "%s%s", pt_type_spelling(type), pt_shape_text(ctx, shape));
}

pt_table pt_table_create(pt_context *ctx, const char *alignments, const char *headings) {
  pt_table table = {.ctx = ctx, .alignments = alignments};
  for (char *rest = pt_format(ctx, "%s", headings); rest;)
    PT_PUSH(ctx, table.cells, pt_take_field(&rest, "|"));
  return table;
}

static int character_count(const char *text) {
  int count = 0;
  for (; *text; text++)
    count += !is_continuation(*text);
  return count;
}

static const char *skip_characters(const char *text, int count) {
  for (; count > 0; count -= !is_continuation(*text))
    text++;
  return text;
}

/* Exporters' names differ at either end, so the middle goes. */
static const char *shortened(pt_context *ctx, const char *text, int width) {
  int count = character_count(text), head = (width - 2) / 3, tail = width - 2 - head;
  if (count <= width)
    return text;
  return pt_format(ctx, "%.*s..%s", (int)(skip_characters(text, head) - text), text,
                   skip_characters(text, count - tail));
}

static void narrow(const pt_table *table, int *widths, int column_count) {
  for (;;) {
    int total = -COLUMN_GAP, widest = -1;
    for (int i = 0; i < column_count; i++) {
      total += widths[i] + COLUMN_GAP;
      if (table->alignments[i] == 'l' && (widest < 0 || widths[i] > widths[widest]))
        widest = i;
    }
    if (total <= TABLE_WIDTH || widest < 0 || widths[widest] <= NARROWEST_TEXT)
      return;
    widths[widest]--;
  }
}

void pt_table_print(const pt_table *table, FILE *out) {
  pt_context *ctx = table->ctx;
  int column_count = (int)strlen(table->alignments);
  int *widths = PT_NEW_ARRAY(ctx, int, column_count);
  const char **cells = PT_NEW_ARRAY(ctx, const char *, table->cells.count);
  for (int i = 0; i < table->cells.count; i++) {
    cells[i] = pt_printable(ctx, table->cells.items[i]);
    int width = character_count(cells[i]);
    if (width > widths[i % column_count])
      widths[i % column_count] = width < TABLE_WIDTH ? width : TABLE_WIDTH;
  }
  narrow(table, widths, column_count);

  /* Spaces are held back, so that no line ends with any. */
  for (int i = 0, spaces = 0; i < table->cells.count; i++) {
    int column = i % column_count;
    const char *text = shortened(ctx, cells[i], widths[column]);
    int padding = widths[column] - character_count(text);
    int before = table->alignments[column] == 'r' ? padding : 0;
    spaces += before;
    if (*text) {
      fprintf(out, "%*s%s", spaces, "", text);
      spaces = 0;
    }
    spaces += padding - before + COLUMN_GAP;
    if (column == column_count - 1) {
      fputc('\n', out);
      spaces = 0;
    }
  }
}
