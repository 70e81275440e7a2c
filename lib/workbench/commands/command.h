/* The commands of `pantile`, a file for each. A command is a table of its flags and a function,
 * which leaves its results in the workbench's outcome. The driver lists them and parses the flags.
 */
#ifndef PT_WORKBENCH_COMMANDS_COMMAND_H
#define PT_WORKBENCH_COMMANDS_COMMAND_H

#include "workbench/workbench.h"

typedef struct {
  const char *name;
  const char *operands; /* "MODEL"; "CASE..." for one or more; "" for none */
  const char *summary;
  const pt_flag_table *flags[5]; /* of pt_settings; the rest NULL */
  /* Accepted with a warning or refused with a reason, and so left out of the help. The list ends
   * with NULL, or is NULL. */
  const char *const *unused_flags;
  bool only_runs; /* what it compiles, so that code for the host may suit this machine alone */
  void (*run)(pt_workbench *w);
} pt_command;

extern const pt_command pt_compile_command, pt_run_command, pt_test_command, pt_verify_command,
    pt_profile_command, pt_eval_command, pt_session_command, pt_inspect_command,
    pt_quantize_command, pt_targets_command, pt_demo_command;

pt_settings pt_default_settings(void);

#define PT_SETTING(name) offsetof(pt_settings, name)
#define PT_SEQUENCE_FLAG                                                                           \
  {"--sequence", NULL, pt_set_true, PT_SETTING(sequence),                                          \
   "each input file holds many inputs, stacked; they run in order, with state carried on"}
#define PT_DATA_LAYOUT_FLAG                                                                        \
  {"--data-layout", "auto|model|nhwc", pt_set_choice, PT_SETTING(data_layout),                     \
   "with --io-layout nhwc: the layout of the data; auto refuses what fits both"}
#define PT_FLOAT_DATA_FLAG                                                                         \
  {"--float-data", "auto|stored|real", pt_set_choice, PT_SETTING(float_data),                      \
   "what floats for a quantized input are; auto refuses what could be both"}
#define PT_TIMEOUT_FLAG                                                                            \
  {"--timeout", "SECONDS", pt_set_real, PT_SETTING(timeout_seconds),                               \
   "when to give up on a run; by default it grows with the model"}
/* flags.c: those that several commands take. */
extern const pt_flag_table pt_general_flags, pt_constant_flags, pt_input_flags, pt_execution_flags,
    pt_tolerance_flags;
/* media/flags.c */
extern const pt_flag_table pt_media_flags;

#endif
