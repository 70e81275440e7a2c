/* What a user may ask of one compilation. docs/reference/command-line.md explains each. */
#ifndef PT_COMPILE_OPTIONS_H
#define PT_COMPILE_OPTIONS_H

#include "codegen/linkage.h"
#include "compile/arguments.h"
#include "import/import.h"
#include "passes/passes.h"
#include "plan/plan.h"
#include "target/processor.h"

/* A budget that is left to the target. */
enum { PT_DEFAULT_BUDGET = -1 };

typedef struct {
  const char *target; /* NULL: the first of the list */
  const char *name;   /* the prefix of the symbols; NULL: from the model file's name */
  pt_budgets budgets;
  int cores; /* 0: the target's default */
  pt_optimization optimization;
  bool spends_flash, least_ram, blocking_dma;

  pt_import_options import;
  pt_interface_options interface;
  bool integer_only;
  pt_pass_options passes;
  pt_plan_options plan;

  pt_processor_flags processor;
  pt_linkage linkage;
  const char *weights_section;
} pt_options;

pt_options pt_default_options(void);

/* The flags that set a pt_options. */
enum { PT_OPTION_TABLES = 3 };
extern const pt_flag_table pt_option_flags[PT_OPTION_TABLES];

/* The target that the options name, with their budgets. Fails on one that it cannot meet. */
pt_machine *pt_choose_machine(pt_context *ctx, pt_target_list targets, const pt_options *options);

/* Whether any of --l1, --l2 and --ram bounds a plan, if only by the target's default. */
bool pt_has_memory_budget(const pt_machine *machine);

#endif
