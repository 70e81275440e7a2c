/* -march and -mabi on 32-bit RISC-V, the PULP targets included. */
#include "target/processor.h"

#include <string.h>

extern const pt_target pt_target_rv32imc, pt_target_gap8, pt_target_pulp_open;

static const pt_target *target_for(const pt_processor_flags *flags) {
  if (!pt_starts_with(flags->arch, "rv32"))
    return pt_starts_with(flags->triple, "riscv32") ? &pt_target_rv32imc : NULL;
  return strstr(flags->arch, "xgap8")   ? &pt_target_gap8
         : strstr(flags->arch, "xpulp") ? &pt_target_pulp_open
                                        : &pt_target_rv32imc;
}

/* Single letters may stand apart, as in "i2p1_m2p0_zicsr_c". */
static bool has_letter(const char *extensions, char letter) {
  for (const char *at = extensions; *at; at += strspn(at, "_")) {
    if (memchr(at, letter, strcspn(at, "_xzs")))
      return true;
    at += strcspn(at, "_");
  }
  return false;
}

/* Of the extensions with long names, only bit manipulation changes the code. */
static const char *features_of(pt_context *ctx, const char *arch) {
  const char *letters = arch + strlen("rv32"), *features = "";
  if (*letters != 'i' && *letters != 'g')
    pt_fail(ctx, "-march wants rv32i or rv32g and extensions, not '%s'", arch);
  for (const char *letter = "mafdc"; *letter; letter++)
    if (has_letter(letters, *letter) || (*letters == 'g' && *letter != 'c'))
      features = pt_format(ctx, "%s,+%c", features, *letter);
  static const char *const names[] = {"zba", "zbb", "zmmul"};
  for (int i = 0; i < PT_COUNT(names); i++)
    if (strstr(letters, names[i]))
      features = pt_format(ctx, "%s,+%s", features, names[i]);
  return features + (*features == ',');
}

static void apply(pt_context *ctx, const pt_processor_flags *flags, pt_target *target) {
  pt_processor *processor = &target->processor;
  pt_refuse_flag(ctx, target, "-mfpu", flags->fpu);
  pt_refuse_flag(ctx, target, "-mfloat-abi", flags->float_abi);
  if (flags->triple || flags->arch ? !target_for(flags)
                                   : flags->cpu && strcmp(flags->cpu, processor->cpu) != 0)
    pt_refuse_processor(ctx, target, flags);

  /* PULP's cores are one design: their description says more than the flags can. */
  bool is_plain = strcmp(target->name, pt_target_rv32imc.name) == 0;
  const char *features = flags->arch ? features_of(ctx, flags->arch) : flags->features;
  if (features && !is_plain && !pt_has_feature(features, "m"))
    pt_fail(ctx, "%s multiplies in hardware; give -march=rv32imc", target->name);
  if (features && is_plain) {
    processor->features = features;
    target->has_f32 = pt_has_feature(features, "f");
    target->has_f64 = pt_has_feature(features, "d");
  }
  if (flags->triple) {
    processor->triple = flags->triple;
    processor->cpu = flags->cpu && is_plain ? flags->cpu : processor->cpu;
  }
  if (!flags->abi)
    return;
  if (strcmp(flags->abi, "ilp32") != 0 && !(target->has_f32 && strcmp(flags->abi, "ilp32f") == 0) &&
      !(target->has_f64 && strcmp(flags->abi, "ilp32d") == 0))
    pt_fail(ctx, "-mabi wants ilp32, or ilp32f or ilp32d where -march has them, not '%s'",
            flags->abi);
  processor->abi = flags->abi;
}

const pt_instruction_set pt_instructions_riscv32 = {"riscv32", target_for, apply};
