#include "target/processor.h"

#include "support/words.h"

#include <fnmatch.h>
#include <string.h>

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

bool pt_is_among(const char *word, const char *words) {
  for (; *words; words += strspn(words, " ")) {
    if (is_word(words, word, " "))
      return true;
    words += strcspn(words, " ");
  }
  return false;
}

static const pt_switch common_switches[] = {
    {"-mlittle-endian", .features = ""},
    {"-mtune=*", .features = ""},
    {"-momit-leaf-frame-pointer", .features = ""},
    {"-mno-omit-leaf-frame-pointer", .features = ""},
    /* A model has no variables to merge. */
    {"-mglobal-merge", .features = ""},
    {"-mno-global-merge", .features = ""},
    {"-mbranch-protection=none", .features = ""},
    {"-mbranch-protection=*", .refusal = "its code has no landing pads and signs no addresses"},
    {"-mbig-endian", .refusal = "its code and its weights are little-endian"},
    {"-fropi", .refusal = "its tables hold absolute addresses; -fPIC has a loader relocate them"},
    {0}};

static const pt_switch *find_switch(const pt_switch *rows, const char *word) {
  for (; rows->pattern; rows++)
    if (fnmatch(rows->pattern, word, 0) == 0)
      return rows;
  return NULL;
}

const char *pt_switch_features(pt_context *ctx, const pt_target *target, const pt_switch *rows,
                               const char *word) {
  const pt_switch *row = find_switch(rows, word);
  if (!row)
    row = find_switch(common_switches, word);
  if (!row)
    pt_fail(ctx, "unknown option '%s' for the target %s", word, target->name);
  if (row->refusal)
    pt_fail(ctx, "a model for %s cannot follow %s: %s", target->name, word, row->refusal);
  return row->features;
}

void pt_add_features(pt_context *ctx, pt_target *target, const char *features) {
  const char *all = pt_format(ctx, "%s%s", target->processor.features, features);
  target->processor.features = *all == ',' ? all + 1 : all;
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
