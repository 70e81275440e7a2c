#include "rv32imc/extensions.h"

#include <ctype.h>
#include <string.h>

static const char digits[] = "0123456789";

/* Of "2" or "2p1" at the start of the text. */
static size_t version_length(const char *text) {
  size_t major = strspn(text, digits);
  bool has_minor = major > 0 && text[major] == 'p' && isdigit((unsigned char)text[major + 1]);
  return has_minor ? major + 1 + strspn(text + major + 1, digits) : major;
}

/* A long name may have digits inside. PULP's end in one: xgap8, xpulpv2. */
static size_t name_length(const char *text) {
  if (!strchr("sxz", *text))
    return 1;
  size_t whole = strcspn(text, "_"), length = 1;
  while (length < whole && length + version_length(text + length) != whole)
    length++;
  bool is_bare_number = length + strspn(text + length, digits) == whole;
  return *text == 'x' && is_bare_number ? whole : length;
}

pt_extension_list pt_riscv_extensions(pt_context *ctx, const char *arch) {
  char *text = pt_format(ctx, "%s", arch);
  /* PULP's GCC also writes rv32imcXgap8. */
  for (char *letter = text; *letter; letter++)
    *letter = (char)tolower((unsigned char)*letter);
  if (strncmp(text, "rv32i", 5) != 0 && strncmp(text, "rv32g", 5) != 0)
    pt_fail(ctx, "-march wants rv32i or rv32g and extensions, not '%s'", arch);
  pt_extension_list names = {0};
  for (text += strlen("rv32"); *text; text += strspn(text, "_")) {
    static const char *const general[] = {"m", "a", "f", "d"};
    static const char *const bits[] = {"zba", "zbb", "zbs"};
    size_t length = name_length(text);
    for (int i = 0; *text == 'g' && i < PT_COUNT(general); i++)
      PT_PUSH(ctx, names, general[i]);
    for (int i = 0; *text == 'b' && i < PT_COUNT(bits); i++)
      PT_PUSH(ctx, names, bits[i]);
    if (!strchr("igb", *text))
      PT_PUSH(ctx, names, pt_format(ctx, "%.*s", (int)length, text));
    text += length + version_length(text + length);
  }
  return names;
}
