/* -mcpu, -march, -mfpu and -mfloat-abi on Cortex-M. They come down to what the core can do, and
 * that picks the kernels. */
#include "codegen/features.h"
#include "cortex-m/needs.h"
#include "cortex-m/switches.h"
#include "support/words.h"

#include <fnmatch.h>
#include <string.h>

extern const pt_target pt_target_cortex_m0plus, pt_target_cortex_m4, pt_target_cortex_m7;
extern const pt_target pt_target_cortex_m33, pt_target_cortex_m55, pt_target_cortex_m85;

enum { DSP = 1, SINGLE = 2, DOUBLE = 4, HELIUM = 8, HELIUM_FLOAT = 16 };
enum { FLOAT = SINGLE | DOUBLE | HELIUM_FLOAT, VECTORS = HELIUM | HELIUM_FLOAT };

typedef struct {
  const char *name, *architecture;
  const pt_target *target;
  int abilities;
} thumb_core;

/* A core's double precision is an option, so only -mfpu or +fp.dp brings it. */
static const thumb_core cores[] = {
    {"cortex-m0", "thumbv6m", &pt_target_cortex_m0plus, 0},
    {"cortex-m0plus", "thumbv6m", &pt_target_cortex_m0plus, 0},
    {"cortex-m1", "thumbv6m", &pt_target_cortex_m0plus, 0},
    {"cortex-m23", "thumbv8m.base", &pt_target_cortex_m0plus, 0},
    {"cortex-m3", "thumbv7m", &pt_target_cortex_m0plus, 0},
    {"cortex-m4", "thumbv7em", &pt_target_cortex_m4, DSP | SINGLE},
    {"cortex-m7", "thumbv7em", &pt_target_cortex_m7, DSP | SINGLE},
    {"cortex-m33", "thumbv8m.main", &pt_target_cortex_m33, DSP | SINGLE},
    {"cortex-m35p", "thumbv8m.main", &pt_target_cortex_m33, DSP | SINGLE},
    {"cortex-m52", "thumbv8.1m.main", &pt_target_cortex_m55, DSP | SINGLE | VECTORS},
    {"cortex-m55", "thumbv8.1m.main", &pt_target_cortex_m55, DSP | SINGLE | VECTORS},
    {"cortex-m85", "thumbv8.1m.main", &pt_target_cortex_m85, DSP | SINGLE | VECTORS},
    {"armv6-m", "thumbv6m", &pt_target_cortex_m0plus, 0},
    {"armv6s-m", "thumbv6m", &pt_target_cortex_m0plus, 0},
    {"armv8-m.base", "thumbv8m.base", &pt_target_cortex_m0plus, 0},
    {"armv7-m", "thumbv7m", &pt_target_cortex_m0plus, 0},
    {"armv7e-m", "thumbv7em", &pt_target_cortex_m4, DSP},
    {"armv8-m.main", "thumbv8m.main", &pt_target_cortex_m33, 0},
    {"armv8.1-m.main", "thumbv8.1m.main", &pt_target_cortex_m55, 0},
};

static const struct {
  const char *name;
  int added, removed;
} extensions[] = {
    {"dsp", DSP, 0},
    {"fp", SINGLE, 0},
    {"fpv5", SINGLE, 0},
    {"fp.dp", SINGLE | DOUBLE, 0},
    {"mve", DSP | HELIUM, 0},
    {"mve.fp", DSP | SINGLE | VECTORS, 0},
    {"nodsp", 0, DSP | VECTORS},
    {"nofp", 0, FLOAT},
    {"nofp.dp", 0, DOUBLE},
    {"nomve", 0, VECTORS},
    {"nomve.fp", 0, HELIUM_FLOAT},
    {"pacbti", 0, 0},
    {"nopacbti", 0, 0},
    {"cdecp[0-7]", 0, 0},
};

static const struct {
  const char *name;
  int abilities;
} units[] = {{"none", 0},
             {"fpv4-sp-d16", SINGLE},
             {"fpv5-sp-d16", SINGLE},
             {"fpv5-d16", SINGLE | DOUBLE},
             {"fp-armv8-fullfp16-sp-d16", SINGLE},
             {"fp-armv8-fullfp16-d16", SINGLE | DOUBLE}};

static const char *version_of(const thumb_core *core) {
  return core->architecture + strlen("thumb");
}

/* clang also takes an architecture as a triple spells it: armv7em for armv7e-m. */
static bool is_spelled_as_in_triple(const char *name, const thumb_core *core) {
  return pt_starts_with(name, "armv") && pt_starts_with(core->name, "armv") &&
         pt_names_base(name + strlen("arm"), version_of(core));
}

static const thumb_core *find_core(const char *name) {
  for (int i = 0; i < PT_COUNT(cores); i++)
    if (pt_names_base(name, cores[i].name) || is_spelled_as_in_triple(name, &cores[i]))
      return &cores[i];
  return NULL;
}

/* "v7em" of thumbv7em-none-eabi and armv7em-none-eabi; "" of arm-none-eabi; NULL if not Arm. */
static const char *version_in(pt_context *ctx, const char *triple) {
  if (!triple || !(pt_starts_with(triple, "arm") || pt_starts_with(triple, "thumb")))
    return NULL;
  triple += strlen(*triple == 'a' ? "arm" : "thumb");
  return pt_format(ctx, "%.*s", (int)strcspn(triple, "-"), triple);
}

static const thumb_core *core_of(pt_context *ctx, const pt_processor_flags *flags) {
  const char *version = version_in(ctx, flags->triple);
  if (flags->triple && !version)
    return NULL;
  const thumb_core *named = find_core(flags->cpu ? flags->cpu : flags->arch);
  /* With its features spelled out, the processor may be any that LLVM knows. */
  if (named || !version || ((flags->cpu || flags->arch) && !flags->features))
    return named;
  for (int i = PT_COUNT(cores) - 1; i >= 0; i--)
    if (strcmp(version, version_of(&cores[i])) == 0)
      return &cores[i];
  return NULL;
}

static const pt_target *target_for(pt_context *ctx, const pt_processor_flags *flags) {
  const thumb_core *named = core_of(ctx, flags);
  return named ? named->target : NULL;
}

static int with_extensions(pt_context *ctx, int abilities, const char *text) {
  for (const char *item = text; item && (item = strchr(item, '+'));) {
    item++;
    const char *name = pt_format(ctx, "%.*s", (int)strcspn(item, "+"), item);
    int i = 0;
    while (i < PT_COUNT(extensions) && fnmatch(extensions[i].name, name, 0) != 0)
      i++;
    if (i == PT_COUNT(extensions))
      pt_fail(ctx, "'%s' has the unknown extension '%s'", text, name);
    abilities = (abilities | extensions[i].added) & ~extensions[i].removed;
  }
  return abilities;
}

/* Given both flags, clang takes the processor's units and GCC the architecture's. Start-up code
 * switches on only what its compiler knows of, so a unit is used if both flags have it. */
static int abilities_named(pt_context *ctx, const pt_processor_flags *flags, const thumb_core *core,
                           bool is_hard) {
  int of_cpu = with_extensions(ctx, core->abilities, flags->cpu ? flags->cpu : flags->arch);
  if (!flags->cpu || !flags->arch)
    return of_cpu;
  const thumb_core *architecture = find_core(flags->arch);
  int of_arch = architecture ? with_extensions(ctx, architecture->abilities, flags->arch) : 0;
  if (!architecture || !pt_starts_with(flags->arch, "armv") ||
      strcmp(architecture->architecture, core->architecture) != 0 ||
      of_arch & ~with_extensions(ctx, core->abilities | DOUBLE, flags->cpu))
    pt_fail(ctx, "-march=%s contradicts -mcpu=%s; give one of them", flags->arch, flags->cpu);
  /* GCC refuses the hard ABI with a bare architecture and no -mfpu, so these are clang's flags. */
  if (is_hard && !flags->fpu && !strchr(flags->arch, '+'))
    return of_cpu;
  return of_arch | (with_extensions(ctx, of_cpu, flags->arch) & DSP);
}

static int with_unit(pt_context *ctx, int abilities, const char *fpu) {
  if (!fpu || strcmp(fpu, "auto") == 0)
    return abilities;
  for (int i = 0; i < PT_COUNT(units); i++)
    if (strcmp(fpu, units[i].name) == 0)
      return (abilities & ~(units[i].abilities ? SINGLE | DOUBLE : FLOAT)) | units[i].abilities;
  pt_fail(ctx, "-mfpu wants none, auto, fpv4-sp-d16, fpv5-sp-d16 or fpv5-d16, not '%s'", fpu);
}

static int abilities_in(const char *features) {
  int abilities = pt_has_feature(features, "dsp") ? DSP : 0;
  if (pt_has_feature(features, "soft-float"))
    return abilities;
  if (pt_has_feature(features, "mve"))
    abilities |= HELIUM;
  if (pt_has_feature(features, "vfp2sp"))
    abilities |= SINGLE;
  if (pt_has_feature(features, "fp64"))
    abilities |= DOUBLE;
  if (pt_has_feature(features, "mve.fp"))
    abilities |= HELIUM_FLOAT;
  return abilities;
}

static const char *fpu_feature(int abilities, bool is_fpv4) {
  if (!(abilities & SINGLE))
    return "";
  if (abilities & DOUBLE)
    return ",+fp-armv8d16";
  return is_fpv4 ? ",+vfp4d16sp" : ",+fp-armv8d16sp";
}

/* Each feature that is taken away takes those that build on it along. */
static const char *features_for(pt_context *ctx, const thumb_core *core, int abilities,
                                const char *fpu) {
  bool is_fpv4 = fpu ? pt_starts_with(fpu, "fpv4") : core->target == &pt_target_cortex_m4;
  const char *unit = fpu_feature(abilities, is_fpv4);
  return pt_format(ctx, "-fpregs,-pacbti,%cdsp%s%s%s", abilities & DSP ? '+' : '-', unit,
                   abilities & HELIUM ? ",+mve" : "", abilities & HELIUM_FLOAT ? ",+mve.fp" : "");
}

static void take_kernels(pt_target *target, int abilities) {
  const pt_target *kernels = &pt_target_cortex_m0plus;
  if (abilities & HELIUM)
    kernels = &pt_target_cortex_m55;
  else if (abilities & DSP)
    kernels = &pt_target_cortex_m33;
  if (kernels->vector_bytes != target->vector_bytes || !(abilities & DSP)) {
    target->choose_kernel = kernels->choose_kernel;
    target->offer_kernels = kernels->offer_kernels;
    target->codegen = kernels->codegen;
    target->vector_bytes = kernels->vector_bytes;
    target->has_vector_long_products = kernels->has_vector_long_products;
    target->has_vector_lookup = kernels->has_vector_lookup;
  }
  target->has_f32 = abilities & SINGLE;
  target->has_f64 = abilities & DOUBLE;
  target->has_vector_f32 = abilities & HELIUM_FLOAT;
}

/* Without -mfloat-abi, GCC and clang use no FPU, and firmware that they build leaves it off. */
static const char *choose_float_abi(pt_context *ctx, const pt_processor_flags *flags,
                                    const thumb_core *core) {
  const char *abi = flags->float_abi;
  if (abi && !pt_is_among(abi, "soft softfp hard"))
    pt_fail(ctx, "-mfloat-abi wants soft, softfp or hard, not '%s'", abi);
  if (abi)
    return abi;
  if (flags->triple)
    return fnmatch("*hf", flags->triple, 0) == 0 ? "hard" : "soft";
  if (flags->cpu || flags->arch)
    return "soft";
  return with_unit(ctx, core->abilities, flags->fpu) & (SINGLE | HELIUM) ? "hard" : "soft";
}

static void tell_of_unused_units(pt_context *ctx, const pt_processor_flags *flags, int abilities) {
  int asked = with_unit(ctx, with_extensions(ctx, with_extensions(ctx, 0, flags->arch), flags->cpu),
                        flags->fpu);
  if (abilities & HELIUM || asked & SINGLE)
    pt_warning(ctx,
               "%s is not used: without -mfloat-abi, floats are soft, as for GCC and clang; "
               "give -mfloat-abi=hard or softfp if the firmware switches it on",
               abilities & HELIUM ? "Helium" : "the FPU");
}

static void describe_flags(pt_context *ctx, const pt_processor_flags *flags, const thumb_core *core,
                           pt_target *target) {
  const char *abi = choose_float_abi(ctx, flags, core);
  bool is_hard = strcmp(abi, "hard") == 0;
  int abilities = abilities_named(ctx, flags, core, is_hard);
  /* A hard-float triple alone implies the least of the FPUs. */
  if (is_hard && flags->triple && !flags->cpu && !flags->arch)
    abilities |= SINGLE;
  abilities = with_unit(ctx, abilities, flags->fpu);
  if (core->target == &pt_target_cortex_m0plus && abilities & (strcmp(abi, "soft") == 0 ? DSP : ~0))
    pt_fail(ctx, "%s has no floating-point, DSP or vector extension", core->name);
  if (abilities & VECTORS && !pt_starts_with(core->architecture, "thumbv8.1m"))
    pt_fail(ctx, "%s has no vector extension", core->name);
  if (is_hard && !(abilities & (SINGLE | HELIUM)))
    pt_fail(ctx, "-mfloat-abi=hard needs a floating-point unit, and %s has none here; give -mfpu",
            core->name);
  if (strcmp(abi, "soft") == 0) {
    if (!flags->float_abi)
      tell_of_unused_units(ctx, flags, abilities);
    abilities &= DSP;
  }
  target->float_abi = abi;
  if (!(abilities & SINGLE))
    target->fpu = "none";
  else if (flags->fpu)
    target->fpu = flags->fpu;
  target->processor = (pt_processor){
      .triple = pt_format(ctx, "%s-unknown-none-eabi%s", core->architecture, is_hard ? "hf" : ""),
      .cpu = pt_starts_with(core->name, "cortex") ? core->name : "generic",
      .features = features_for(ctx, core, abilities, flags->fpu)};
  take_kernels(target, abilities);
}

static void take_features(pt_context *ctx, const pt_processor_flags *flags, const thumb_core *core,
                          pt_target *target) {
  target->processor =
      (pt_processor){.triple = pt_format(ctx, "%s%s", core->architecture,
                                         flags->triple + strcspn(flags->triple, "-")),
                     .cpu = flags->cpu ? flags->cpu : "generic",
                     .features = flags->features};
  const char *features = pt_enabled_features(ctx, &target->processor);
  if (pt_has_feature(features, "aclass") || pt_has_feature(features, "rclass") ||
      pt_has_feature(features, "neon") || !pt_has_feature(features, "thumb-mode"))
    pt_fail(ctx, "-mcpu=%s with -mattr=%s is no Cortex-M", target->processor.cpu, flags->features);
  take_kernels(target, abilities_in(features));
}

static void choose_core(pt_context *ctx, const pt_processor_flags *flags, pt_target *target) {
  bool is_named = flags->cpu || flags->arch || flags->triple;
  const thumb_core *core = is_named ? core_of(ctx, flags) : find_core(target->name);
  if (!core || strcmp(core->target->name, target->name) != 0)
    pt_refuse_processor(ctx, target, flags);
  const char *version = version_in(ctx, flags->triple);
  if (version && *version && strcmp(version, version_of(core)) != 0)
    pt_fail(ctx, "%s contradicts -mtriple=%s; its triples start with %s", core->name, flags->triple,
            core->architecture);
  if (flags->triple && flags->features)
    take_features(ctx, flags, core, target);
  else
    describe_flags(ctx, flags, core, target);
}

static void apply(pt_context *ctx, const pt_processor_flags *flags, pt_target *target) {
  /* No float crosses a model's interface, so it suits callers of either convention. */
  target->object_directives = ".eabi_attribute Tag_ABI_VFP_args, 3";
  target->omits_stack_note = true;
  if (flags->abi && !pt_is_among(flags->abi, "aapcs aapcs-linux"))
    pt_refuse_flag(ctx, target, "-mabi", flags->abi);
  if (flags->cpu || flags->arch || flags->fpu || flags->float_abi || flags->triple)
    choose_core(ctx, flags, target);
  pt_apply_thumb_switches(ctx, flags, target);
  /* The Armv6-M board traps unaligned accesses, which a Cortex-M3 allows. */
  if (target->allows_unaligned && target->board == pt_target_cortex_m0plus.board)
    target->board = pt_target_cortex_m4.board;
}

const pt_instruction_set pt_instructions_thumb = {
    .architecture = "thumb", .target_for = target_for, .apply = apply, .needs = pt_thumb_needs};
