/* A C compiler's flags on x86-64, where the compiler itself usually runs. */
#include "codegen/features.h"
#include "support/words.h"
#include "target/processor.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <string.h>

extern const pt_target pt_target_host;

static const char triple[] = "x86_64-unknown-linux-gnu";

static const pt_switch switches[] = {{"-m64", .features = ""},
                                     {"-mfpmath=sse", .features = ""},
                                     {"-mcmodel=small", .features = ""},
                                     {"-m32", .refusal = "it has no 32-bit code for x86"},
                                     {0}};

static const char *own_features(pt_context *ctx) {
  char *message = LLVMGetHostCPUFeatures();
  const char *features = pt_format(ctx, "%s", message);
  LLVMDisposeMessage(message);
  return features;
}

/* A level rather than the very processor, so that an object also runs on the machine next door. */
static const char *own_level(pt_context *ctx) {
  const char *features = own_features(ctx);
  bool is_v3 = pt_has_feature(features, "avx2") && pt_has_feature(features, "fma") &&
               pt_has_feature(features, "bmi2") && pt_has_feature(features, "movbe");
  return is_v3 ? "x86-64-v3" : "x86-64";
}

/* What -march=native adds to that level. */
static void add_own_dot_products(pt_context *ctx, pt_target *target) {
  static const char *const names[] = {"avxvnni", "avx512vnni", "avx512bw", "avx512dq", "avx512vl"};
  const char *features = own_features(ctx);
  for (int i = 0; i < PT_COUNT(names); i++)
    if (pt_has_feature(features, names[i]))
      pt_add_features(ctx, target, pt_format(ctx, ",+%s", names[i]));
}

static const pt_target *target_for(pt_context *ctx, const pt_processor_flags *flags) {
  bool suits = flags->triple ? pt_starts_with(flags->triple, "x86_64")
                             : pt_is_known_cpu(ctx, triple, flags->cpu ? flags->cpu : flags->arch);
  return suits ? &pt_target_host : NULL;
}

/* -mavx2 and -mno-avx2 name LLVM's own features. */
static const char *features_of(pt_context *ctx, const pt_target *target, const char *word) {
  bool is_off = pt_starts_with(word, "-mno-");
  const char *name = word + strlen(is_off ? "-mno-" : "-m");
  if (pt_starts_with(word, "-m") && pt_is_known_feature(ctx, triple, name))
    return pt_format(ctx, ",%c%s", is_off ? '-' : '+', name);
  return pt_switch_features(ctx, target, switches, word);
}

/* The kernels go by the features that are spelt out, not by those that are implied. */
static void state_feature(pt_context *ctx, pt_target *target, const char *name, bool is_on) {
  if (pt_has_feature(target->processor.features, name) != is_on)
    pt_add_features(ctx, target, pt_format(ctx, ",%c%s", is_on ? '+' : '-', name));
}

static void apply(pt_context *ctx, const pt_processor_flags *flags, pt_target *target) {
  pt_refuse_flag(ctx, target, "-mfpu", flags->fpu);
  pt_refuse_flag(ctx, target, "-mfloat-abi", flags->float_abi);
  pt_refuse_flag(ctx, target, "-mabi", flags->abi);
  if (flags->cpu && flags->arch && strcmp(flags->cpu, flags->arch) != 0)
    pt_fail(ctx, "-march=%s contradicts -mcpu=%s; give one of them", flags->arch, flags->cpu);
  const char *name = flags->cpu ? flags->cpu : flags->arch;
  bool is_native = name ? strcmp(name, "native") == 0 : !flags->triple;
  if ((flags->triple || !is_native) && !target_for(ctx, flags))
    pt_refuse_processor(ctx, target, flags);
  pt_processor *processor = &target->processor;
  processor->triple = flags->triple ? flags->triple : processor->triple;
  if (is_native)
    processor->cpu = own_level(ctx);
  else
    processor->cpu = name ? name : "x86-64";
  processor->features = flags->features ? flags->features : "";
  if (is_native && (name || flags->runs_here))
    add_own_dot_products(ctx, target);
  for (int i = 0; i < flags->switches.count; i++)
    pt_add_features(ctx, target, features_of(ctx, target, flags->switches.items[i]));

  const char *features = pt_enabled_features(ctx, processor);
  if (!pt_has_feature(features, "64bit") || !pt_has_feature(features, "sse2") ||
      pt_has_feature(features, "soft-float"))
    pt_fail(ctx, "the target %s needs x86-64 with SSE2, which these flags take away", target->name);
  target->vector_bytes = pt_has_feature(features, "avx2") ? 32 : 16;
  state_feature(ctx, target, "avxvnni", pt_has_feature(features, "avxvnni"));
  bool has_wide_dot =
      pt_has_feature(features, "avx512vnni") && pt_has_feature(features, "avx512bw") &&
      pt_has_feature(features, "avx512vl") && !strstr(processor->features, "-evex512");
  state_feature(ctx, target, "avx512vnni", has_wide_dot);
  /* Where LLVM has this feature, AVX-512 alone means vectors of 256 bits. */
  if (has_wide_dot && pt_is_known_feature(ctx, triple, "evex512"))
    state_feature(ctx, target, "evex512", true);
}

const pt_instruction_set pt_instructions_x86_64 = {
    .architecture = "x86_64", .target_for = target_for, .apply = apply};
