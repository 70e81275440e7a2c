/* -march and -mcpu on x86-64, where the compiler itself usually runs. */
#include "target/processor.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <string.h>

extern const pt_target pt_target_host;

static const char *const levels[] = {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"};

static int level_of(const pt_processor_flags *flags) {
  for (int level = 0; level < PT_COUNT(levels); level++)
    if (pt_names_base(flags->cpu ? flags->cpu : flags->arch, levels[level]))
      return level;
  return -1;
}

/* A level rather than the very processor, so that an object also runs on the machine next door. */
static int native_level(void) {
  char *features = LLVMGetHostCPUFeatures();
  bool is_v3 = pt_has_feature(features, "avx2") && pt_has_feature(features, "fma") &&
               pt_has_feature(features, "bmi2") && pt_has_feature(features, "movbe");
  LLVMDisposeMessage(features);
  return is_v3 ? 2 : 0;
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
  bool is_native = !flags->triple && (!name || strcmp(name, "native") == 0);
  if (!is_native && !target_for(flags))
    pt_refuse_processor(ctx, target, flags);
  if (flags->triple) {
    target->processor = (pt_processor){flags->triple, flags->cpu, flags->features, NULL};
  } else {
    int level = is_native ? native_level() : level_of(flags);
    target->processor.cpu = levels[level];
    target->processor.features = level >= 2 ? "+avx2,+fma" : "";
  }
  target->vector_bytes = pt_has_feature(target->processor.features, "avx2") ? 32 : 16;
}

const pt_instruction_set pt_instructions_x86_64 = {"x86_64", target_for, apply};
