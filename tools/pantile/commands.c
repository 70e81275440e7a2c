#include "commands.h"

#include "workbench/commands/idle_flags.h"

#include <string.h>

const pt_command *const pt_commands[] = {
    &pt_compile_command,  &pt_run_command,     &pt_test_command,    &pt_verify_command,
    &pt_profile_command,  &pt_eval_command,    &pt_session_command, &pt_inspect_command,
    &pt_quantize_command, &pt_targets_command, &pt_demo_command,    NULL,
};

const pt_command *pt_command_named(const char *name) {
  const pt_command *const *command = pt_commands;
  while (*command && strcmp((*command)->name, name) != 0)
    command++;
  return *command;
}

int pt_flag_groups(pt_workbench *w, const pt_command *command, pt_flag_group *groups) {
  int count = 0;
  for (int i = 0; i < PT_COUNT(command->flags) && command->flags[i]; i++)
    groups[count++] = (pt_flag_group){.table = command->flags[i], .settings = &w->settings};
  bool takes_model = *command->operands != '\0';
  if (takes_model) {
    for (int i = 0; i < PT_OPTION_TABLES; i++)
      groups[count++] = (pt_flag_group){.table = &pt_option_flags[i], .settings = &w->options};
    groups[count++] = (pt_flag_group){.table = &pt_constant_flags, .settings = &w->settings};
  }
  groups[count++] = (pt_flag_group){.table = &pt_general_flags, .settings = &w->settings};
  return count;
}

static pt_flag_table without_unused(pt_context *ctx, const pt_command *command,
                                    const pt_flag_table *table) {
  PT_LIST(pt_flag) used = {0};
  for (int i = 0; i < table->count; i++)
    if (!pt_is_among_flags(command->unused_flags, table->flags[i].name))
      PT_PUSH(ctx, used, table->flags[i]);
  return (pt_flag_table){.title = table->title, .flags = used.items, .count = used.count};
}

pt_flag_tables pt_used_flags(pt_workbench *w, const pt_command *command) {
  pt_flag_group groups[PT_MAX_FLAG_GROUPS];
  pt_flag_tables tables = {0};
  for (int i = 0, count = pt_flag_groups(w, command, groups); i < count; i++)
    PT_PUSH(w->ctx, tables, without_unused(w->ctx, command, groups[i].table));
  return tables;
}
