#include "workbench/print/text.h"

#include "compile/options.h"
#include "support/os.h"

#include <string.h>
#include <unistd.h>

static bool is_continuation(char byte) { return ((unsigned char)byte & 0xC0) == 0x80; }

/* 0 for a byte that cannot start a character. */
static int sequence_bytes(unsigned char lead) {
  if (lead < 0x80)
    return 1;
  if (lead < 0xC0)
    return 0;
  if (lead < 0xE0)
    return 2;
  return lead < 0xF0 ? 3 : 4;
}

/* The length of the character that the text starts with, and its code; 0 if it is ill-formed. */
static int decode(const char *text, uint32_t *code) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  unsigned char lead = (unsigned char)*text;
  int count = sequence_bytes(lead);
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

int pt_character_count(const char *text) {
  int count = 0;
  for (; *text; text++)
    if (!is_continuation(*text))
      count++;
  return count;
}

static char *skip_characters(char *text, int count) {
  for (int i = 0; i < count; i++) {
    text++;
    while (is_continuation(*text))
      text++;
  }
  return text;
}

void pt_shorten(char *text, int width) {
  enum { DOTS = 2 };
  int count = pt_character_count(text);
  if (count <= width || width < DOTS)
    return;
  int head_count = (width - DOTS) / 3, tail_count = width - DOTS - head_count;
  char *gap = skip_characters(text, head_count);
  const char *tail = skip_characters(text, count - tail_count);
  memset(gap, '.', DOTS);
  memmove(gap + DOTS, tail, strlen(tail) + 1);
}

int pt_screen_width(FILE *stream) {
  enum { USUAL_COLUMNS = 80 }; /* a serial line does not know its size */
  if (!isatty(fileno(stream)))
    return 0;
  int columns = pt_screen_columns(fileno(stream));
  return columns > 0 ? columns : USUAL_COLUMNS;
}

const char *pt_grouped(pt_context *ctx, int64_t number) {
  if (number < 1000)
    return pt_format(ctx, "%" PRId64, number);
  return pt_format(ctx, "%s,%03d", pt_grouped(ctx, number / 1000), (int)(number % 1000));
}

const char *pt_counted(pt_context *ctx, int64_t count, const char *noun) {
  return pt_format(ctx, "%s %s%s", pt_grouped(ctx, count), noun, count == 1 ? "" : "s");
}

const char *pt_signature(pt_context *ctx, pt_type type, pt_shape shape) {
  return pt_format(ctx, "%s%s", pt_type_spelling(type), pt_shape_text(ctx, shape));
}
