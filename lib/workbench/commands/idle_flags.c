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

static bool is_listed(const char *const *names, const char *name) {
  while (*names && strcmp(*names, name) != 0)
    names++;
  return *names != NULL;
}

void pt_warn_of_idle_options(const pt_workbench *w, const char *const *heeded, const char *reason) {
  for (const pt_flag_table *table = pt_option_flags; table < pt_option_flags + PT_OPTION_TABLES;
       table++)
    for (int i = 0; i < table->count; i++)
      if (!is_listed(heeded, table->flags[i].name))
        pt_warn_of_idle_flag(w, table->flags[i].name, reason);
}
