/* -march and -mcpu on x86-64, where the compiler itself usually runs. */
#include "target/processor.h"

#include <string.h>

extern const pt_target pt_target_host;

static const char *const levels[] = {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"};

static int level_of(const pt_processor_flags *flags) {
  for (int level = 0; level < PT_COUNT(levels); level++)
    if (pt_names_base(flags->cpu ? flags->cpu : flags->arch, levels[level]))
      return level;
  return -1;
}

static const pt_target *target_for(const pt_processor_flags *flags) {
  bool suits = flags->triple ? pt_starts_with(flags->triple, "x86_64") : level_of(flags) >= 0;
  return suits ? &pt_target_host : NULL;
}

static void apply(pt_context *ctx, const pt_processor_flags *flags, pt_target *target) {
  pt_refuse_flag(ctx, target, "-mfpu", flags->fpu);
  pt_refuse_flag(ctx, target, "-mfloat-abi", flags->float_abi);
  pt_refuse_flag(ctx, target, "-mabi", flags->abi);
  const char *name = flags->cpu ? flags->cpu : flags->arch;
  if (!flags->triple && (!name || strcmp(name, "native") == 0))
    return;
  if (!target_for(flags))
    pt_refuse_processor(ctx, target, flags);
  if (flags->triple) {
    target->processor = (pt_processor){flags->triple, flags->cpu, flags->features, NULL};
  } else {
    target->processor.cpu = levels[level_of(flags)];
    target->processor.features = level_of(flags) >= 2 ? "+avx2,+fma" : "";
  }
  target->vector_bytes = pt_has_feature(target->processor.features, "avx2") ? 32 : 16;
}

const pt_instruction_set pt_instructions_x86_64 = {"x86_64", target_for, apply};
