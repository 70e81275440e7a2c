#include "cortex-m/switches.h"

#include "support/words.h"

static const pt_switch switches[] = {
    {"-mno-unaligned-access", .features = ",+strict-align"},
    {"-mstrict-align", .features = ",+strict-align"},
    {"-munaligned-access", .features = ",-strict-align"},
    {"-mno-strict-align", .features = ",-strict-align"},

    /* A model has no writable data, so all that a static base asks of it is to leave r9 alone. */
    {"-ffixed-r9", .features = ",+reserve-r9"},
    {"-frwpi", .features = ",+reserve-r9"},
    {"-msingle-pic-base", .features = ",+reserve-r9"},
    {"-mpic-register=r9", .features = ",+reserve-r9"},
    {"-mpic-register=*", .refusal = "its kernels can spare no register but r9"},
    {"-ffixed-*", .refusal = "its kernels can spare no register but r9"},
    {"-mpic-data-is-text-relative", .features = ""},
    {"-mno-pic-data-is-text-relative", .refusal = "its code finds its tables at a fixed distance"},

    {"-mexecute-only", .features = ",+execute-only"},
    {"-mpure-code", .features = ",+execute-only"},
    {"-mno-execute-only", .features = ",-execute-only"},
    {"-mno-pure-code", .features = ",-execute-only"},
    {"-mlong-calls", .features = ",+long-calls"},
    {"-mno-long-calls", .features = ",-long-calls"},
    {"-mno-movt", .features = ",+no-movt"},
    {"-mword-relocations", .features = ",+no-movt"},

    {"-marm", .refusal = "Cortex-M has only Thumb"},
    {"-mgeneral-regs-only", .refusal = "give -mfloat-abi=soft for code that leaves the FPU alone"},

    {"-mthumb", .features = ""},
    {"-mthumb-interwork", .features = ""},
    {"-mno-thumb-interwork", .features = ""},
    {"-mapcs", .features = ""},
    {"-mapcs-frame", .features = ""},
    {"-mno-sched-prolog", .features = ""},
    {"-masm-syntax-unified", .features = ""},
    {"-mimplicit-it=*", .features = ""},
    {"-mslow-flash-data", .features = ""},
    {"-mfp16-format=*", .features = ""},
    {"-mtp=*", .features = ""},
    {"-mcmse", .features = ""},
    {"-mfix-cmse-cve-2021-35465", .features = ""},
    {"-mno-fix-cmse-cve-2021-35465", .features = ""},
    {0}};

void pt_apply_thumb_switches(pt_context *ctx, const pt_processor_flags *flags, pt_target *target) {
  const char *triple = target->processor.triple;
  bool is_baseline = pt_starts_with(triple, "thumbv6") || pt_starts_with(triple, "thumbv8m.base");
  if (is_baseline && !pt_has_feature(target->processor.features, "strict-align"))
    pt_add_features(ctx, target, ",+strict-align");
  for (int i = 0; i < flags->switches.count; i++)
    pt_add_features(ctx, target,
                    pt_switch_features(ctx, target, switches, flags->switches.items[i]));

  const char *features = target->processor.features;
  target->allows_unaligned = !pt_has_feature(features, "strict-align");
  if (is_baseline && target->allows_unaligned)
    pt_fail(ctx, "%s has no unaligned access; leave out -munaligned-access", triple);
  bool is_execute_only = pt_has_feature(features, "execute-only");
  if (target->position_independent && (is_execute_only || pt_has_feature(features, "long-calls")))
    pt_fail(ctx, "LLVM cannot combine -fPIC with %s",
            is_execute_only ? "execute-only code" : "-mlong-calls");
  if (is_execute_only && pt_has_feature(features, "no-movt"))
    pt_fail(ctx, "execute-only code needs MOVT; leave out -mno-movt and -mword-relocations");
}
