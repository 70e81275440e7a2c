#include "target/processor.h"

#include <string.h>

bool pt_starts_with(const char *text, const char *prefix) {
  return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_word(const char *text, const char *word, const char *separators) {
  return strcspn(text, separators) == strlen(word) && pt_starts_with(text, word);
}

bool pt_has_feature(const char *features, const char *name) {
  bool enabled = false;
  for (const char *item = features; item && *item; item += strspn(item, ",")) {
    if (is_word(item + 1, name, ","))
      enabled = *item == '+';
    item += strcspn(item, ",");
  }
  return enabled;
}

bool pt_names_base(const char *text, const char *name) { return text && is_word(text, name, "+"); }

bool pt_has_extension(const char *text, const char *name) {
  while (text && (text = strchr(text, '+')))
    if (is_word(++text, name, "+"))
      return true;
  return false;
}

void pt_refuse_flag(pt_context *ctx, const pt_target *target, const char *flag, const char *value) {
  if (value)
    pt_fail(ctx, "%s=%s does not suit the target %s", flag, value, target->name);
}

void pt_refuse_processor(pt_context *ctx, const pt_target *target,
                         const pt_processor_flags *flags) {
  if (flags->triple)
    pt_fail(ctx, "code for %s does not suit the target %s", flags->triple, target->name);
  pt_fail(ctx, "%s=%s does not suit the target %s", flags->cpu ? "-mcpu" : "-march",
          flags->cpu ? flags->cpu : flags->arch, target->name);
}
