#include "codegen/subtarget.h"

#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Target/TargetMachine.h>

static const llvm::MCSubtargetInfo &subtargetOf(LLVMTargetMachineRef machine) {
  return *reinterpret_cast<llvm::TargetMachine *>(machine)->getMCSubtargetInfo();
}

bool pt_subtarget_knows_cpu(LLVMTargetMachineRef machine, const char *name) {
  return subtargetOf(machine).isCPUStringValid(name);
}

const char *pt_subtarget_feature(LLVMTargetMachineRef machine, unsigned index, bool *is_enabled) {
  const llvm::MCSubtargetInfo &subtarget = subtargetOf(machine);
  auto features = subtarget.getAllProcessorFeatures();
  if (index >= features.size())
    return nullptr;
  *is_enabled = subtarget.hasFeature(features[index].Value);
  return features[index].Key;
}
