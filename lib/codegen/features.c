#include "codegen/features.h"

#include "codegen/object.h"
#include "codegen/subtarget.h"

#include <string.h>

static LLVMTargetMachineRef plain_machine(pt_context *ctx, const char *triple) {
  return pt_create_target_machine(ctx, &(pt_processor){.triple = triple}, false);
}

static bool knows_feature(LLVMTargetMachineRef machine, const char *name) {
  bool is_enabled;
  const char *known;
  for (unsigned i = 0; (known = pt_subtarget_feature(machine, i, &is_enabled)); i++)
    if (strcmp(known, name) == 0)
      return true;
  return false;
}

bool pt_is_known_cpu(pt_context *ctx, const char *triple, const char *name) {
  return pt_has_back_end(triple) && pt_subtarget_knows_cpu(plain_machine(ctx, triple), name);
}

bool pt_is_known_feature(pt_context *ctx, const char *triple, const char *name) {
  return pt_has_back_end(triple) && knows_feature(plain_machine(ctx, triple), name);
}

static void check_names(pt_context *ctx, const pt_processor *processor) {
  LLVMTargetMachineRef plain = plain_machine(ctx, processor->triple);
  if (!pt_subtarget_knows_cpu(plain, processor->cpu))
    pt_fail(ctx, "-mcpu=%s is no processor for %s", processor->cpu, processor->triple);
  char *features = pt_format(ctx, "%s", processor->features), *rest;
  for (char *item = strtok_r(features, ",", &rest); item; item = strtok_r(NULL, ",", &rest))
    if (!strchr("+-", *item) || !knows_feature(plain, item + 1))
      pt_fail(ctx, "-mattr wants + or - before each of LLVM's features for %s, not '%s'",
              processor->triple, item);
}

const char *pt_enabled_features(pt_context *ctx, const pt_processor *processor) {
  check_names(ctx, processor);
  LLVMTargetMachineRef machine = pt_create_target_machine(ctx, processor, false);
  const char *features = "", *name;
  bool is_enabled;
  for (unsigned i = 0; (name = pt_subtarget_feature(machine, i, &is_enabled)); i++)
    if (is_enabled)
      features = pt_format(ctx, "%s%s+%s", features, *features ? "," : "", name);
  return features;
}
