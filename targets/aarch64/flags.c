/* A C compiler's flags on 64-bit Arm. What matters to the kernels is whether there are dot
 * products. */
#include "codegen/features.h"
#include "support/words.h"
#include "target/processor.h"

#include <fnmatch.h>
#include <string.h>

extern const pt_target pt_target_aarch64;

static const char triple[] = "aarch64-unknown-linux-gnu";

static const pt_switch switches[] = {
    {"-mstrict-align", .features = ",+strict-align"},
    {"-mno-unaligned-access", .features = ",+strict-align"},
    {"-mno-strict-align", .features = ",-strict-align"},
    {"-munaligned-access", .features = ",-strict-align"},
    {"-ffixed-x18", .features = ",+reserve-x18"},
    {"-ffixed-*", .refusal = "only x18 can be reserved"},
    {"-mfix-cortex-a53-835769", .features = ",+fix-cortex-a53-835769"},
    {"-mfix-cortex-a53-843419", .features = ""}, /* the linker's work */
    {"-mgeneral-regs-only", .refusal = "its kernels need NEON"},
    {"-mcmodel=small", .features = ""},
    {"-moutline-atomics", .features = ""},
    {"-mno-outline-atomics", .features = ""},
    {0}};

/* Extensions that have nothing for a network, and those that have but are not used. */
static const char idle_extensions[] =
    "crc crypto aes sha2 sha3 sm4 lse rdm rdma rcpc ras rng memtag "
    "sb ssbs predres profile flagm pauth ls64 mops";
static const char unused_extensions[] = "fp16 fp16fml bf16 i8mm f32mm f64mm sve sve2 sme sme2";

static const char *base_of(pt_context *ctx, const char *text) {
  return pt_format(ctx, "%.*s", (int)strcspn(text, "+"), text);
}

/* LLVM's name of the architecture, "v8.2a" for armv8.2-a; NULL if there is none such. */
static const char *version_of(pt_context *ctx, const char *arch) {
  const char *base = base_of(ctx, arch);
  if (fnmatch("armv[89]*-[ar]", base, 0) != 0)
    return NULL;
  const char *version = base + strlen("arm"), *dash = strrchr(version, '-');
  version = pt_format(ctx, "%.*s%s", (int)(dash - version), version, dash + 1);
  return pt_is_known_feature(ctx, triple, version) ? version : NULL;
}

static bool suits(pt_context *ctx, const pt_processor_flags *flags) {
  if (flags->triple)
    return pt_starts_with(flags->triple, "aarch64");
  if (flags->cpu)
    return pt_is_known_cpu(ctx, triple, base_of(ctx, flags->cpu));
  return version_of(ctx, flags->arch) != NULL;
}

static const pt_target *target_for(pt_context *ctx, const pt_processor_flags *flags) {
  return suits(ctx, flags) ? &pt_target_aarch64 : NULL;
}

static bool with_extensions(pt_context *ctx, bool has_dot_products, const char *text) {
  for (const char *item = text; item && (item = strchr(item, '+'));) {
    item++;
    const char *word = base_of(ctx, item);
    bool is_on = !pt_starts_with(word, "no");
    const char *name = is_on ? word : word + strlen("no");
    if (strcmp(name, "dotprod") == 0) {
      has_dot_products = is_on;
    } else if (pt_is_among(name, "fp simd")) {
      if (!is_on)
        pt_fail(ctx, "'%s' takes away NEON, which the kernels need", text);
    } else if (pt_is_among(name, unused_extensions) || pt_starts_with(name, "sve2-")) {
      if (is_on)
        pt_warning(ctx, "the code makes no use of the extension %s in '%s'", name, text);
    } else if (!pt_is_among(name, idle_extensions)) {
      pt_fail(ctx, "'%s' has the unknown extension '%s'", text, word);
    }
  }
  return has_dot_products;
}

static bool implies(pt_context *ctx, const char *cpu, const char *features, const char *feature) {
  return pt_has_feature(
      pt_enabled_features(ctx, &(pt_processor){.triple = triple, .cpu = cpu, .features = features}),
      feature);
}

/* Given both flags, GCC and clang take the instructions from -march. */
static void describe_flags(pt_context *ctx, const pt_processor_flags *flags, pt_target *target) {
  const char *cpu = flags->cpu ? base_of(ctx, flags->cpu) : "generic";
  bool has_dot_products = with_extensions(ctx, implies(ctx, cpu, "", "dotprod"), flags->cpu);
  if (flags->arch) {
    const char *version = version_of(ctx, flags->arch);
    if (!version)
      pt_refuse_flag(ctx, target, "-march", flags->arch);
    bool of_arch = implies(ctx, "generic", pt_format(ctx, "+%s", version), "v8.4a");
    of_arch = with_extensions(ctx, of_arch, flags->arch);
    if (strcmp(cpu, "generic") != 0 &&
        (!implies(ctx, cpu, "", version) || (of_arch && !has_dot_products)))
      pt_fail(ctx, "-march=%s contradicts -mcpu=%s; give one of them", flags->arch, flags->cpu);
    has_dot_products = of_arch;
    cpu = "generic";
  }
  target->processor.cpu = cpu;
  target->processor.features = has_dot_products ? "+neon,+dotprod" : "+neon,-dotprod";
}

static void take_features(pt_context *ctx, const pt_processor_flags *flags, pt_target *target) {
  target->processor.cpu = flags->cpu ? flags->cpu : "generic";
  target->processor.features = flags->features;
  const char *features = pt_enabled_features(ctx, &target->processor);
  if (!pt_has_feature(features, "neon"))
    pt_fail(ctx, "the target %s needs NEON, which -mattr takes away", target->name);
  if (pt_has_feature(features, "dotprod"))
    pt_add_features(ctx, target, ",+dotprod");
}

static void apply(pt_context *ctx, const pt_processor_flags *flags, pt_target *target) {
  pt_refuse_flag(ctx, target, "-mfpu", flags->fpu);
  pt_refuse_flag(ctx, target, "-mfloat-abi", flags->float_abi);
  if (flags->abi && !pt_is_among(flags->abi, "lp64 aapcs"))
    pt_refuse_flag(ctx, target, "-mabi", flags->abi);
  if (flags->cpu || flags->arch || flags->triple) {
    if (!target_for(ctx, flags))
      pt_refuse_processor(ctx, target, flags);
    if (flags->triple)
      target->processor.triple = flags->triple;
    if (flags->features)
      take_features(ctx, flags, target);
    else
      describe_flags(ctx, flags, target);
  }
  for (int i = 0; i < flags->switches.count; i++)
    pt_add_features(ctx, target,
                    pt_switch_features(ctx, target, switches, flags->switches.items[i]));
  target->allows_unaligned = !pt_has_feature(target->processor.features, "strict-align");
}

/* Even a copy goes through NEON's registers. */
static unsigned needs(const pt_target *target, pt_bytes code) {
  (void)code;
  return PT_NEEDS_FPU | (target->allows_unaligned ? PT_NEEDS_UNALIGNED_ACCESS : 0);
}

const pt_instruction_set pt_instructions_aarch64 = {
    .architecture = "aarch64", .target_for = target_for, .apply = apply, .needs = needs};
