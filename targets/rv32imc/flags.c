/* A C compiler's flags on 32-bit RISC-V, the PULP targets included. */
#include "codegen/features.h"
#include "pulp-open/fpu.h"
#include "rv32-vector/target.h"
#include "rv32imc/boards.h"
#include "rv32imc/extensions.h"
#include "support/os.h"
#include "support/words.h"
#include "target/processor.h"

#include <string.h>

extern const pt_target pt_target_rv32imc, pt_target_gap8, pt_target_pulp_open;

/* The port's frames under a forked function, and the port's or libgcc's over the last call. */
enum { FOREIGN_STACK_BYTES = 160 };

static const char triple[] = "riscv32-unknown-unknown-elf";

/* Extensions that change the code, and those that have nothing for a network. */
static const char used_extensions[] = "m a f d c zmmul zba zbb zbs zca zcb zcf zcd";
static const char vector_extensions[] = "@(v|zve32[xf]|zve64[xfd]|zvl+([0-9])b)";
static const char idle_extensions[] =
    "zicsr zifencei zicntr zihpm zihintpause zihintntl zicbom zicbop zicboz zaamo zalrsc zawrs";

static const pt_switch switches[] = {
    {"-mstrict-align", .features = ",-unaligned-scalar-mem"},
    {"-mno-unaligned-access", .features = ",-unaligned-scalar-mem"},
    {"-mno-strict-align", .features = ",+unaligned-scalar-mem"},
    {"-munaligned-access", .features = ",+unaligned-scalar-mem"},
    {"-mscalar-strict-align", .features = ",-unaligned-scalar-mem"},
    {"-mno-scalar-strict-align", .features = ",+unaligned-scalar-mem"},
    /* Vector accesses are aligned anyway, and -march gives the length. */
    {"-mvector-strict-align", .features = ""},
    {"-mno-vector-strict-align", .features = ""},
    {"-mrvv-*", .features = ""},
    /* No code touches these. */
    {"-ffixed-x[34]", .features = ""},
    {"-ffixed-[gt]p", .features = ""},
    {"-ffixed-*", .refusal = "it can spare gp and tp, and off PULP also x18 to x31"},
    /* With 32 bits, either model reaches every address. */
    {"-mcmodel=medlow", .features = ""},
    {"-mcmodel=medany", .features = ""},
    {"-mrelax", .features = ""},
    {"-mno-relax", .features = ""},
    {"-msave-restore", .features = ""},
    {"-mno-save-restore", .features = ""},
    {"-msmall-data-limit=*", .features = ""},
    {"-mexplicit-relocs", .features = ""},
    {"-mdiv", .features = ""},
    {"-mfdiv", .features = ""},
    {"-mmemcpy", .features = ""},
    {"-mno-memcpy", .features = ""},
    {"-misa-spec=*", .features = ""},
    {0}};

static bool is_pulp_open(const pt_target *target) {
  return strcmp(target->name, pt_target_pulp_open.name) == 0;
}

/* Not PULP. */
static bool is_plain(const pt_target *target) {
  return strcmp(target->name, pt_target_gap8.name) != 0 && !is_pulp_open(target);
}

/* Whether vectors among its flags make it rv32-vector. Any other target keeps its own kernels. */
static bool takes_vectors(const pt_target *target) {
  return strcmp(target->name, pt_target_rv32imc.name) == 0 ||
         strcmp(target->name, pt_target_rv32_vector.name) == 0;
}

static const pt_target *target_for(pt_context *ctx, const pt_processor_flags *flags) {
  if (flags->triple && !pt_starts_with(flags->triple, "riscv32"))
    return NULL;
  if (pt_starts_with(flags->arch, "rv32")) {
    if (pt_contains_in_any_case(flags->arch, "xgap8"))
      return &pt_target_gap8;
    return pt_contains_in_any_case(flags->arch, "xpulp") ? &pt_target_pulp_open
                                                         : &pt_target_rv32imc;
  }
  bool suits = !flags->arch && (flags->triple || pt_is_known_cpu(ctx, triple, flags->cpu));
  return suits ? &pt_target_rv32imc : NULL;
}

/* GAP8's and GAP9's instructions include XpulpV2, which is all that PULP-Open's kernels use. */
static void check_pulp_extension(pt_context *ctx, const pt_target *target, const char *arch,
                                 const char *name) {
  bool is_gap9 = strcmp(name, "xgap9") == 0;
  if (is_gap9 && !is_pulp_open(target))
    pt_fail(ctx,
            "no target has the extension xgap9 of -march=%s; --target pulp-open uses its "
            "XpulpV2 part, and -march=rv32imc none of it",
            arch);
  if (is_plain(target))
    pt_refuse_flag(ctx, target, "-march", arch);
}

static bool uses_extension(pt_context *ctx, const pt_target *target, const char *name) {
  if (!is_plain(target))
    return pt_is_among(name, "m a c zmmul zca") ||
           (is_pulp_open(target) && pt_is_among(name, "f zcf zfinx"));
  return pt_is_among(name, used_extensions) ||
         (pt_matches_pattern(vector_extensions, name) && pt_is_known_feature(ctx, triple, name));
}

static const char *features_of(pt_context *ctx, const pt_target *target, const char *arch) {
  pt_extension_list names = pt_riscv_extensions(ctx, arch);
  const char *features = "", *unused = "";
  for (int i = 0; i < names.count; i++) {
    const char *name = names.items[i];
    if (pt_is_among(name, "xpulp xpulpv2 xpulpv3 xgap8 xgap9"))
      check_pulp_extension(ctx, target, arch, name);
    else if (uses_extension(ctx, target, name))
      features = pt_format(ctx, "%s,+%s", features, name);
    else if (pt_is_among(name, idle_extensions))
      continue;
    else if (pt_is_known_feature(ctx, triple, name))
      unused = pt_format(ctx, "%s%s%s", unused, *unused ? ", " : "", name);
    else
      pt_fail(ctx, "-march=%s has the unknown extension '%s'; give -march without it", arch, name);
  }
  if (*unused)
    pt_warning(ctx, "code for %s makes no use of %s in -march=%s", target->name, unused, arch);
  return *features == ',' ? features + 1 : features;
}

static void check_cpu_has(pt_context *ctx, const pt_processor_flags *flags, const char *features) {
  const char *own = pt_enabled_features(
      ctx, &(pt_processor){.triple = triple, .cpu = flags->cpu, .features = ""});
  for (const char *name = features; (name = strchr(name, '+'));) {
    name++;
    if (!pt_has_feature(own, pt_format(ctx, "%.*s", (int)strcspn(name, ","), name)))
      pt_fail(ctx, "-march=%s contradicts -mcpu=%s; give one of them", flags->arch, flags->cpu);
  }
}

static pt_processor describe_flags(pt_context *ctx, const pt_processor_flags *flags,
                                   const pt_target *target) {
  pt_processor processor = target->processor;
  processor.abi = NULL;
  if (flags->triple)
    processor.triple = flags->triple;
  bool names_cpu = flags->cpu && strcmp(flags->cpu, processor.cpu) != 0;
  if (names_cpu && !is_plain(target))
    pt_refuse_flag(ctx, target, "-mcpu", flags->cpu);
  if (flags->arch) {
    /* Given both flags, GCC and clang take the instructions from -march. */
    processor.features = features_of(ctx, target, flags->arch);
    if (names_cpu)
      check_cpu_has(ctx, flags, processor.features);
  } else if (names_cpu || flags->features) {
    processor.cpu = names_cpu ? flags->cpu : processor.cpu;
    processor.features = flags->features ? flags->features : "";
  }
  return processor;
}

static void follow_vectors(pt_context *ctx, const char *arch, pt_target *target,
                           const char *features) {
  if (pt_has_feature(features, "zve32x"))
    pt_rvv_follow_features(ctx, target, features);
  else if (target->vector_register_bits > 0)
    pt_fail(ctx, "the target %s needs vectors; give -march=rv32imc_zve32x, or leave --target out",
            target->name);
  if (arch && pt_contains_in_any_case(arch, "zvl32b") && !pt_has_feature(features, "zvl64b"))
    pt_warning(ctx,
               "no code is made for vectors of 32 bits, so the model needs %d; for a chip with "
               "shorter ones, give -march with zvl64b, or without vectors",
               target->vector_register_bits);
}

static void choose_processor(pt_context *ctx, const pt_processor_flags *flags, pt_target *target) {
  if (!target_for(ctx, flags))
    pt_refuse_processor(ctx, target, flags);
  pt_processor processor = describe_flags(ctx, flags, target);
  const char *features = pt_enabled_features(ctx, &processor);
  if (!pt_has_feature(features, "32bit") || pt_has_feature(features, "64bit") ||
      pt_has_feature(features, "e"))
    pt_fail(ctx, "the target %s needs RV32I, with all of its 32 registers", target->name);
  if (pt_has_feature(features, "zvl32b") && !pt_has_feature(features, "zve32x"))
    pt_fail(ctx, "zvl gives the length of vectors, but the flags name none; add zve32x or zve32f, "
                 "or leave zvl out");
  target->processor.triple = processor.triple;
  if (is_plain(target)) {
    target->processor.cpu = processor.cpu;
    target->processor.features = processor.features;
    target->has_f32 = pt_has_feature(features, "f");
    target->has_f64 = pt_has_feature(features, "d");
    if (takes_vectors(target))
      follow_vectors(ctx, flags->arch, target, features);
    return;
  }
  /* PULP's cores are one design: their description says more than the flags can. */
  if (!pt_has_feature(features, "m") || !pt_has_feature(features, "c"))
    pt_fail(ctx, "%s multiplies in hardware and compresses its code; give -march=rv32imc",
            target->name);
  if (strstr(features, "+reserve-x"))
    pt_fail(ctx, "a model for %s cannot follow -ffixed: its kernels use every register",
            target->name);
  if (is_pulp_open(target))
    pt_choose_pulp_fpu(ctx, target, features);
}

/* The number of x18 to x31, which are also s2 to s11 and t3 to t6; otherwise 0. */
static int spare_register(pt_context *ctx, const char *word) {
  for (int number = 18; number < 32; number++) {
    const char *spellings = pt_format(ctx, "-ffixed-x%d -ffixed-%c%d", number,
                                      number < 28 ? 's' : 't', number - (number < 28 ? 16 : 25));
    if (pt_is_among(word, spellings))
      return number;
  }
  return 0;
}

/* What the SDKs tell their own GCC: the chip, its cores, and features that no model uses. */
static bool is_sdk_switch(const pt_target *target, const char *word) {
  if (pt_is_among(word, "-mchip=gap9 -mint64"))
    return is_pulp_open(target);
  return !is_plain(target) && pt_matches_pattern("-m@(PE=*|FC=*|chip=gap8|nativeomp)", word);
}

static void apply_switch(pt_context *ctx, pt_target *target, const char *word) {
  if (is_sdk_switch(target, word))
    return;
  int number = is_plain(target) ? spare_register(ctx, word) : 0;
  pt_add_features(ctx, target,
                  number ? pt_format(ctx, ",+reserve-x%d", number)
                         : pt_switch_features(ctx, target, switches, word));
}

static void follow_abi(pt_context *ctx, pt_target *target, const char *abi) {
  bool has_float_registers =
      target->has_f32 && !pt_has_feature(target->processor.features, "zfinx");
  if (strcmp(abi, "ilp32") != 0 && !(has_float_registers && strcmp(abi, "ilp32f") == 0) &&
      !(target->has_f64 && strcmp(abi, "ilp32d") == 0))
    pt_fail(ctx, "-mabi wants ilp32, or ilp32f or ilp32d where -march has them, not '%s'", abi);
  target->processor.abi = abi;
}

static void apply(pt_context *ctx, const pt_processor_flags *flags, pt_target *target) {
  target->foreign_stack_bytes = FOREIGN_STACK_BYTES;
  pt_refuse_flag(ctx, target, "-mfpu", flags->fpu);
  pt_refuse_flag(ctx, target, "-mfloat-abi", flags->float_abi);
  if (flags->cpu || flags->arch || flags->triple)
    choose_processor(ctx, flags, target);
  for (int i = 0; i < flags->switches.count; i++)
    apply_switch(ctx, target, flags->switches.items[i]);
  target->allows_unaligned = pt_has_feature(target->processor.features, "unaligned-scalar-mem");
  if (!is_plain(target) && !target->allows_unaligned)
    pt_fail(ctx,
            "a model for %s cannot follow -mstrict-align: its kernels read unaligned words, "
            "which PULP's cores always allow",
            target->name);
  if (flags->abi)
    follow_abi(ctx, target, flags->abi);
  pt_choose_riscv_board(ctx, target);
}

static size_t instruction_bytes(const uint8_t *bytes) { return (bytes[0] & 3) == 3 ? 4 : 2; }

static bool is_float_instruction(const uint8_t *bytes) {
  enum { LOAD = 0x07, STORE = 0x27, FUSED = 0x43, OPERATION = 0x53, VECTOR_OPERATION = 0x57 };
  int opcode = bytes[0] & 0x7F, quadrant = opcode & 3, function = bytes[1] >> 4 & 7;
  /* The compressed loads and stores of floats have the odd functions of quadrants 0 and 2. */
  if (quadrant != 3)
    return quadrant != 1 && bytes[1] & 0x20;
  /* Vectors have the other widths of loads and stores, and two kinds of operation on floats. */
  if (opcode == LOAD || opcode == STORE)
    return function >= 1 && function <= 4;
  if (opcode == VECTOR_OPERATION)
    return function == 1 || function == 5;
  return opcode >= FUSED && opcode <= OPERATION;
}

static unsigned needs(const pt_target *target, pt_bytes code) {
  unsigned found = is_plain(target) && target->allows_unaligned ? PT_NEEDS_UNALIGNED_ACCESS : 0;
  for (size_t at = 0; target->has_f32 && at + 2 <= code.size;
       at += instruction_bytes(code.data + at))
    if (is_float_instruction(code.data + at))
      found |= PT_NEEDS_FPU;
  return found;
}

static int64_t hidden_frame_bytes(const pt_target *target, pt_bytes function) {
  return target->vector_register_bits > 0 ? pt_rvv_spill_bytes(target, function) : 0;
}

const pt_instruction_set pt_instructions_riscv32 = {.architecture = "riscv32",
                                                    .target_for = target_for,
                                                    .apply = apply,
                                                    .needs = needs,
                                                    .hidden_frame_bytes = hidden_frame_bytes};
