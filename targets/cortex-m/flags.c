/* -mcpu, -march, -mfpu and -mfloat-abi on Cortex-M. They come down to what the core can do, and
 * that picks the kernels. */
#include "target/processor.h"

#include <string.h>

extern const pt_target pt_target_cortex_m0plus, pt_target_cortex_m4, pt_target_cortex_m7;
extern const pt_target pt_target_cortex_m33, pt_target_cortex_m55, pt_target_cortex_m85;

enum { DSP = 1, SINGLE = 2, DOUBLE = 4, HELIUM = 8, HELIUM_FLOAT = 16 };
enum { FLOAT = SINGLE | DOUBLE | HELIUM_FLOAT, VECTORS = HELIUM | HELIUM_FLOAT };

typedef struct {
  const char *name, *architecture;
  const pt_target *target;
  int abilities;
} core;

/* A core's double precision is an option, so only -mfpu or +fp.dp brings it. */
static const core cores[] = {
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

static const core *find_core(const char *name) {
  for (int i = 0; i < PT_COUNT(cores); i++)
    if (pt_names_base(name, cores[i].name))
      return &cores[i];
  return NULL;
}

static const core *core_of(const pt_processor_flags *flags) {
  const core *named = find_core(flags->cpu ? flags->cpu : flags->arch);
  for (int i = PT_COUNT(cores) - 1; !named && flags->triple && i >= 0; i--)
    if (pt_starts_with(flags->triple, cores[i].architecture))
      named = &cores[i];
  return named;
}

static const pt_target *target_for(const pt_processor_flags *flags) {
  const core *named = core_of(flags);
  return named ? named->target : NULL;
}

static int with_extensions(pt_context *ctx, int abilities, const char *text) {
  for (const char *item = text; item && (item = strchr(item, '+'));) {
    int i = 0;
    for (item++; i < PT_COUNT(extensions) && !pt_names_base(item, extensions[i].name);)
      i++;
    if (i == PT_COUNT(extensions))
      pt_fail(ctx, "'%s' has an unknown extension", text);
    abilities = (abilities | extensions[i].added) & ~extensions[i].removed;
  }
  return abilities;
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
  int abilities = DSP * pt_has_feature(features, "dsp") | HELIUM * pt_has_feature(features, "mve");
  if (pt_has_feature(features, "soft-float"))
    return abilities & DSP;
  return abilities | SINGLE * pt_has_feature(features, "vfp2sp") |
         DOUBLE * pt_has_feature(features, "fp64") |
         HELIUM_FLOAT * pt_has_feature(features, "mve.fp");
}

/* Each feature that is taken away takes those that build on it along. */
static const char *features_for(pt_context *ctx, const core *c, int abilities, const char *fpu) {
  bool is_fpv4 = fpu ? pt_starts_with(fpu, "fpv4") : c->target == &pt_target_cortex_m4;
  const char *unit = !(abilities & SINGLE) ? ""
                     : abilities & DOUBLE  ? ",+fp-armv8d16"
                     : is_fpv4             ? ",+vfp4d16sp"
                                           : ",+fp-armv8d16sp";
  return pt_format(
      ctx, "-fpregs,-pacbti,%cdsp%s%s%s%s", abilities & DSP ? '+' : '-', unit,
      abilities & HELIUM ? ",+mve" : "", abilities & HELIUM_FLOAT ? ",+mve.fp" : "",
      strstr(c->architecture, "v6") || strstr(c->architecture, "base") ? ",+strict-align" : "");
}

static void take_kernels(pt_target *target, int abilities) {
  const pt_target *kernels = abilities & HELIUM ? &pt_target_cortex_m55
                             : abilities & DSP  ? &pt_target_cortex_m33
                                                : &pt_target_cortex_m0plus;
  if (kernels->vector_bytes != target->vector_bytes || !(abilities & DSP)) {
    target->choose_kernel = kernels->choose_kernel;
    target->codegen = kernels->codegen;
    target->vector_bytes = kernels->vector_bytes;
  }
  target->has_f32 = abilities & SINGLE;
  target->has_f64 = abilities & DOUBLE;
  target->has_vector_f32 = abilities & HELIUM_FLOAT;
  target->allows_unaligned = !pt_has_feature(target->processor.features, "strict-align");
  /* The Armv6-M board traps unaligned accesses, which a Cortex-M3 allows. */
  if (target->allows_unaligned && target->board == pt_target_cortex_m0plus.board)
    target->board = pt_target_cortex_m4.board;
}

static void describe_flags(pt_context *ctx, const pt_processor_flags *flags, const core *c,
                           pt_target *target) {
  int abilities = with_extensions(ctx, with_extensions(ctx, c->abilities, flags->arch), flags->cpu);
  abilities = with_unit(ctx, abilities, flags->fpu);
  const char *abi = flags->float_abi                ? flags->float_abi
                    : abilities & (SINGLE | HELIUM) ? "hard"
                                                    : "soft";
  if (strcmp(abi, "soft") == 0)
    abilities &= DSP;
  else if (strcmp(abi, "hard") != 0 && strcmp(abi, "softfp") != 0)
    pt_fail(ctx, "-mfloat-abi wants soft, softfp or hard, not '%s'", abi);
  if (c->target == &pt_target_cortex_m0plus && abilities)
    pt_fail(ctx, "%s has no floating-point, DSP or vector extension", c->name);
  if (abilities & VECTORS && !pt_starts_with(c->architecture, "thumbv8.1m"))
    pt_fail(ctx, "%s has no vector extension", c->name);
  if (strcmp(abi, "hard") == 0 && !(abilities & (SINGLE | HELIUM)))
    pt_fail(ctx, "-mfloat-abi=hard needs a floating-point unit, and %s has none here; give -mfpu",
            c->name);
  target->float_abi = abi;
  target->fpu = !(abilities & SINGLE) ? "none" : flags->fpu ? flags->fpu : target->fpu;
  target->processor = (pt_processor){
      pt_format(ctx, "%s-unknown-none-eabi%s", c->architecture, *abi == 'h' ? "hf" : ""),
      pt_starts_with(c->name, "cortex") ? c->name : "generic",
      features_for(ctx, c, abilities, flags->fpu), NULL};
  take_kernels(target, abilities);
}

static void apply(pt_context *ctx, const pt_processor_flags *flags, pt_target *target) {
  /* No float crosses a model's interface, so it suits callers of either convention. */
  target->object_directives = ".eabi_attribute Tag_ABI_VFP_args, 3";
  target->omits_stack_note = true;
  if (!pt_starts_with(flags->abi, "aapcs"))
    pt_refuse_flag(ctx, target, "-mabi", flags->abi);
  if (!(flags->cpu || flags->arch || flags->fpu || flags->float_abi || flags->triple))
    return;
  const core *c =
      flags->cpu || flags->arch || flags->triple ? core_of(flags) : find_core(target->name);
  if (!c || strcmp(c->target->name, target->name) != 0)
    pt_refuse_processor(ctx, target, flags);
  if (!flags->triple) {
    describe_flags(ctx, flags, c, target);
    return;
  }
  target->processor = (pt_processor){flags->triple, flags->cpu, flags->features, NULL};
  take_kernels(target, abilities_in(flags->features));
}

const pt_instruction_set pt_instructions_thumb = {"thumb", target_for, apply};
