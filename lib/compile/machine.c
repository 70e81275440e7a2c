/* From the options to the machine that they describe. */
#include "compile/options.h"

#include <string.h>

static const pt_target *find_target(pt_context *ctx, pt_target_list targets, const char *name) {
  const char *known = "";
  for (int i = 0; i < targets.count; i++) {
    if (!name || strcmp(targets.items[i]->name, name) == 0)
      return targets.items[i];
    known = pt_format(ctx, "%s%s%s", known, i ? ", " : "", targets.items[i]->name);
  }
  pt_fail(ctx, "unknown target '%s'; the targets are %s", name, known);
}

static int64_t choose_budget(pt_context *ctx, const pt_target *target, const char *flag,
                             int64_t asked, int64_t usual, int64_t size) {
  if (size > 0 && asked > size)
    pt_fail(ctx, "%s %" PRId64 " is more than the %" PRId64 " bytes that %s has", flag, asked, size,
            target->name);
  return asked == PT_DEFAULT_BUDGET ? usual : asked;
}

pt_machine *pt_choose_machine(pt_context *ctx, pt_target_list targets, const pt_options *options) {
  const pt_target *target = find_target(ctx, targets, options->target);
  if (options->cores > target->max_cores)
    pt_fail(ctx, "--cores %d is more than the %d that %s has", options->cores, target->max_cores,
            target->name);

#define BUDGET(field, flag)                                                                        \
  .field = choose_budget(ctx, target, flag, options->budgets.field, target->budgets.field,         \
                         target->sizes.field)
  pt_machine *machine = PT_NEW(ctx, pt_machine);
  *machine = (pt_machine){
      .target = *target,
      .budgets = {BUDGET(l1, "--l1"), BUDGET(l2, "--l2"), BUDGET(ram, "--ram"),
                  BUDGET(l3_ram, "--l3-ram"), BUDGET(l3_flash, "--l3-flash")},
      .cores = options->cores ? options->cores : target->cores,
      .optimization = options->optimization,
      .least_ram = options->least_ram,
      .blocking_dma = options->blocking_dma,
  };
  return machine;
}
