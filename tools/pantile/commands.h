/* The driver's commands, and the flags that each takes. */
#ifndef PT_DRIVER_COMMANDS_H
#define PT_DRIVER_COMMANDS_H

#include "workbench/commands/command.h"

/* In the order of the help. The list ends with NULL. */
extern const pt_command *const pt_commands[];

/* NULL if there is none. */
const pt_command *pt_command_named(const char *name);

/* A command's own, the compiler's, the constants' and the general ones. */
enum { PT_MAX_FLAG_GROUPS = PT_COUNT(pt_commands[0]->flags) + PT_OPTION_TABLES + 2 };

/* All that the command accepts. Returns how many of the groups it has filled in. */
int pt_flag_groups(pt_workbench *w, const pt_command *command, pt_flag_group *groups);

typedef PT_LIST(pt_flag_table) pt_flag_tables;

/* Those that its help lists, and that a shell completes. */
pt_flag_tables pt_used_flags(pt_workbench *w, const pt_command *command);

#endif
