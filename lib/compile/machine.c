/* From the options to the machine that they describe. */
#include "compile/options.h"
#include "support/os.h"
#include "support/words.h"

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

static const char *flag_beside_triple(const pt_processor_flags *flags) {
  if (flags->arch)
    return "-march";
  if (flags->fpu)
    return "-mfpu";
  return flags->float_abi ? "-mfloat-abi" : NULL;
}

static void check_triple(pt_context *ctx, const pt_processor_flags *flags) {
  if (flags->features && !flags->triple)
    pt_fail(ctx, "-mattr needs -mtriple; without one, give extensions as in -mcpu=cortex-m55+nomve "
                 "or -march=rv32imc_zbb");
  if (!flags->triple)
    return;
  if (pt_matches_pattern("@(@(arm|thumb)*eb|@(aarch64|arm64)_be|riscv*be)*",
                         pt_format(ctx, "%.*s", (int)strcspn(flags->triple, "-"), flags->triple)))
    pt_fail(ctx, "%s is big-endian, and a model's code and weights are little-endian",
            flags->triple);
  if (pt_matches_pattern("*@(apple|darwin|macos|macho|ios|windows|win32|mingw|cygwin|uefi|coff)*",
                         flags->triple))
    pt_fail(ctx, "%s does not use ELF, which is the only format of a model's object",
            flags->triple);
  if (pt_matches_pattern("*@(64_32|x32|ilp32)*", flags->triple))
    pt_fail(ctx, "%s has 32-bit pointers on a 64-bit processor, which no target has",
            flags->triple);
  const char *other = flag_beside_triple(flags);
  if (flags->features && other)
    pt_fail(ctx, "-mtriple with -mattr stands in place of %s; give one or the other", other);
}

/* Without --target, the flags for the processor say which it is. */
static const pt_target *choose_target(pt_context *ctx, pt_target_list targets,
                                      const pt_options *options) {
  const pt_processor_flags *flags = &options->processor;
  const char *processor = flags->cpu ? flags->cpu : flags->arch;
  const char *named = flags->triple ? flags->triple : processor;
  if (options->target || !named || strcmp(named, "native") == 0)
    return find_target(ctx, targets, options->target);
  for (const pt_instruction_set *const *set = targets.instruction_sets; *set; set++)
    if ((*set)->target_for(ctx, flags))
      return (*set)->target_for(ctx, flags);
  pt_fail(ctx, "no target suits '%s'; `pantile targets` lists them", named);
}

static int64_t choose_budget(pt_context *ctx, const pt_target *target, const char *flag,
                             int64_t asked, int64_t usual, int64_t size) {
  if (size > 0 && asked > size)
    pt_fail(ctx, "%s %" PRId64 " is more than the %" PRId64 " bytes that %s has", flag, asked, size,
            target->name);
  return asked == PT_DEFAULT_BUDGET ? usual : asked;
}

bool pt_has_memory_budget(const pt_machine *machine) {
  return machine->budgets.l1 || machine->budgets.l2 || machine->budgets.ram;
}

static const pt_instruction_set *instruction_set_of(pt_context *ctx, pt_target_list targets,
                                                    const pt_target *target) {
  for (const pt_instruction_set *const *set = targets.instruction_sets; *set; set++)
    if (pt_starts_with(target->processor.triple, (*set)->architecture))
      return *set;
  pt_fail(ctx, "no instruction set describes %s; `pantile targets` lists other targets",
          target->processor.triple);
}

pt_machine *pt_choose_machine(pt_context *ctx, pt_target_list targets, const pt_options *options) {
  check_triple(ctx, &options->processor);
  const pt_target *target = choose_target(ctx, targets, options);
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
                  BUDGET(l3_ram, "--l3-ram"), BUDGET(l3_flash, "--l3-flash"),
                  .flash = options->budgets.flash},
      .cores = options->cores ? options->cores : target->cores,
      .optimization = options->optimization,
      .spends_flash = options->spends_flash ||
                      (options->budgets.flash && options->optimization == PT_OPTIMIZE_SPEED),
      .least_ram = options->least_ram,
      .blocking_dma = options->blocking_dma,
  };
  machine->target.position_independent |= options->linkage.position_independent;
  machine->target.instruction_set = instruction_set_of(ctx, targets, target);
  pt_processor_flags flags = options->processor;
  /* Whether a model fits a budget must not depend on the command that asks. */
  if (pt_has_memory_budget(machine) || machine->budgets.flash)
    flags.runs_here = false;
  machine->target.instruction_set->apply(ctx, &flags, &machine->target);
  return machine;
}
