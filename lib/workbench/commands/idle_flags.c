#include "workbench/commands/idle_flags.h"

#include <string.h>

bool pt_has_flag(const pt_workbench *w, const char *flag) {
  for (int i = 0; i < w->words.count && strcmp(w->words.items[i], "--") != 0; i++)
    if (strcmp(w->words.items[i], flag) == 0 || pt_value_for(flag, w->words.items[i]))
      return true;
  return false;
}

void pt_warn_of_idle_flag(const pt_workbench *w, const char *flag, const char *reason) {
  if (pt_has_flag(w, flag))
    pt_warning(w->ctx, "%s has no effect %s", flag, reason);
}

void pt_warn_of_idle_flags(const pt_workbench *w, const char *const *flags, const char *reason) {
  for (; *flags; flags++)
    pt_warn_of_idle_flag(w, *flags, reason);
}

bool pt_is_among_flags(const char *const *flags, const char *flag) {
  for (; flags && *flags; flags++)
    if (strcmp(*flags, flag) == 0)
      return true;
  return false;
}

void pt_warn_of_idle_options(const pt_workbench *w, const char *const *heeded, const char *reason) {
  for (const pt_flag_table *table = pt_option_flags; table < pt_option_flags + PT_OPTION_TABLES;
       table++)
    for (int i = 0; i < table->count; i++)
      if (!pt_is_among_flags(heeded, table->flags[i].name))
        pt_warn_of_idle_flag(w, table->flags[i].name, reason);
}
