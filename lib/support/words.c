#include "support/words.h"

#include <string.h>

bool pt_starts_with(const char *text, const char *prefix) {
  return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

const char *pt_shell_word(pt_context *ctx, const char *text) {
  const char *plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:=-";
  if (!text[strspn(text, plain)])
    return text;
  const char *word = "'";
  for (const char *quote = strchr(text, '\''); quote; quote = strchr(text, '\'')) {
    word = pt_format(ctx, "%s%.*s'\\''", word, (int)(quote - text), text);
    text = quote + 1;
  }
  return pt_format(ctx, "%s%s'", word, text);
}
