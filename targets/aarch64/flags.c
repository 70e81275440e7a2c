/* -mcpu and -march on 64-bit Arm. What matters to the kernels is whether there are dot products. */
#include "target/processor.h"

#include <string.h>

extern const pt_target pt_target_aarch64;

static const char *const without_dot_products[] = {
    "generic",    "cortex-a34", "cortex-a35", "cortex-a53", "cortex-a57", "cortex-a72",
    "cortex-a73", "armv8-a",    "armv8.1-a",  "armv8.2-a",  "armv8.3-a"};

static const char *const with_dot_products[] = {
    "cortex-a55",  "cortex-a65",   "cortex-a75",  "cortex-a76",  "cortex-a76ae", "cortex-a77",
    "cortex-a78",  "cortex-a78ae", "cortex-a78c", "cortex-a510", "cortex-a520",  "cortex-a710",
    "cortex-a715", "cortex-a720",  "cortex-r82",  "cortex-x1",   "cortex-x2",    "cortex-x3",
    "cortex-x4",   "neoverse-e1",  "neoverse-n1", "neoverse-n2", "neoverse-v1",  "neoverse-v2",
    "apple-m1",    "apple-m2",     "apple-m3",    "armv8.4-a",   "armv8.5-a",    "armv8.6-a",
    "armv8.7-a",   "armv9-a",      "armv9.1-a",   "armv9.2-a"};

static const char *find(const char *text, const char *const *names, int count) {
  for (int i = 0; i < count; i++)
    if (pt_names_base(text, names[i]))
      return names[i];
  return NULL;
}

#define FIND(text, names) find(text, names, PT_COUNT(names))

static const pt_target *target_for(const pt_processor_flags *flags) {
  const char *name = flags->cpu ? flags->cpu : flags->arch;
  bool suits = flags->triple ? pt_starts_with(flags->triple, "aarch64")
                             : FIND(name, with_dot_products) || FIND(name, without_dot_products);
  return suits ? &pt_target_aarch64 : NULL;
}

static void apply(pt_context *ctx, const pt_processor_flags *flags, pt_target *target) {
  pt_refuse_flag(ctx, target, "-mfpu", flags->fpu);
  pt_refuse_flag(ctx, target, "-mfloat-abi", flags->float_abi);
  if (!pt_names_base(flags->abi, "lp64") && !pt_names_base(flags->abi, "aapcs"))
    pt_refuse_flag(ctx, target, "-mabi", flags->abi);
  const char *name = flags->cpu ? flags->cpu : flags->arch;
  if (!name && !flags->triple)
    return;
  if (!target_for(flags) || pt_has_extension(name, "nosimd") || pt_has_extension(name, "nofp") ||
      (flags->triple && !pt_has_feature(flags->features, "neon")))
    pt_refuse_processor(ctx, target, flags);
  if (flags->triple) {
    target->processor = (pt_processor){flags->triple, flags->cpu, flags->features, NULL};
    return;
  }
  const char *known = FIND(name, with_dot_products);
  bool has_dot_products =
      (known || pt_has_extension(name, "dotprod") || pt_has_extension(flags->arch, "dotprod")) &&
      !pt_has_extension(name, "nodotprod");
  if (flags->cpu)
    target->processor.cpu = known ? known : FIND(name, without_dot_products);
  target->processor.features = has_dot_products ? "+neon,+dotprod" : "+neon,-dotprod";
}

const pt_instruction_set pt_instructions_aarch64 = {"aarch64", target_for, apply};
