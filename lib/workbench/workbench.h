/* The commands of `pantile`, and what they share. */
#ifndef PT_WORKBENCH_WORKBENCH_H
#define PT_WORKBENCH_WORKBENCH_H

#include "compile/compile.h"
#include "quantize/quantize.h"
#include "workbench/data/compare.h"
#include "workbench/print/outcome.h"

/* How to read data that could be read in two ways. */
typedef enum { PT_DATA_LAYOUT_AUTO, PT_DATA_LAYOUT_MODEL, PT_DATA_LAYOUT_NHWC } pt_data_layout;
typedef enum { PT_FLOATS_AUTO, PT_FLOATS_STORED, PT_FLOATS_REAL } pt_float_data;

/* A tolerance that no flag has set. */
enum { PT_UNSET = -1 };

/* The flags that are not the compiler's own. */
typedef struct {
  bool json;
  pt_text_list constants;

  const char *output;
  pt_emit emit;
  bool write_dependencies;
  const char *dependency_file;
  bool profile, self_test;
  const char *report;

  pt_text_list inputs;
  int64_t seed;
  pt_data_layout data_layout;
  pt_float_data float_data;
  const char *output_folder;

  const char *simulator, *keep_folder;
  int repeat;
  double timeout_seconds; /* 0: from the model's size */
  bool keep_state;

  pt_tolerance tolerance;
  double min_sqnr_db;
  const char *reference;

  pt_text_list calibration;
  pt_quantize_options quantize;
} pt_settings;

typedef struct {
  pt_context *ctx;
  pt_target_list targets;
  const char *program_folder; /* where the driver is */
  pt_text_list words;         /* of the command line, from the command's name on */
  pt_text_list operands;
  pt_options options;
  pt_settings settings;
  const pt_machine *machine;
  pt_outcome *outcome;
} pt_workbench;

typedef struct {
  const char *name;
  const char *operands; /* "MODEL"; "CASE..." for one or more; "" for none */
  const char *summary;
  const pt_flag_table *flags[4]; /* of pt_settings; the rest NULL */
  void (*run)(pt_workbench *w);
} pt_command;

extern const pt_command pt_compile_command, pt_run_command, pt_test_command, pt_verify_command,
    pt_profile_command, pt_inspect_command, pt_quantize_command, pt_targets_command;

pt_settings pt_default_settings(void);

#define PT_SETTING(name) offsetof(pt_settings, name)
extern const pt_flag_table pt_common_flags, pt_input_flags, pt_execution_flags, pt_tolerance_flags;

/* pt_fail, with another exit status than PT_EXIT_FAILED. */
#define PT_FAIL_WITH(w, exit_status, ...)                                                          \
  ((w)->outcome->status = (exit_status), pt_fail((w)->ctx, __VA_ARGS__))

/* For pt_import_options. */
pt_array_list pt_samples_of(pt_context *ctx, pt_data_files files);

/* Starts to compile a model with the workbench's options, for the data that it is about to get. */
pt_compilation *pt_workbench_open(pt_workbench *w, const char *path, pt_data_files inputs);

/* pt_compile_graph, pt_compile_plan and pt_compile_object, which show their steps as progress. */
pt_graph *pt_workbench_optimize(pt_workbench *w, pt_compilation *c);
pt_plan *pt_workbench_plan(pt_workbench *w, pt_compilation *c);
void pt_workbench_compile(pt_workbench *w, pt_compilation *c);

#endif
