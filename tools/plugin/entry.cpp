#include "plugin.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#if LLVM_VERSION_MAJOR >= 22
#include <llvm/Plugins/PassPlugin.h>
#else
#include <llvm/Passes/PassPlugin.h>
#endif

using namespace llvm;

namespace {

struct PantilePass : PassInfoMixin<PantilePass> {
  static PreservedAnalyses run(Module &module, ModuleAnalysisManager &) {
    return pt_plugin_run(wrap(&module)) ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
  static bool isRequired() { return true; }
};

void registerPass(PassBuilder &builder) {
  builder.registerPipelineStartEPCallback(
      [](ModulePassManager &passes, OptimizationLevel) { passes.addPass(PantilePass()); });
  builder.registerPipelineParsingCallback(
      [](StringRef name, ModulePassManager &passes, ArrayRef<PassBuilder::PipelineElement>) {
        if (name == "pantile")
          passes.addPass(PantilePass());
        return name == "pantile";
      });
}

} // namespace

void pt_plugin_report(LLVMModuleRef module, bool is_error, const char *message) {
  unwrap(module)->getContext().diagnose(
      DiagnosticInfoInlineAsm(uint64_t{0}, message, is_error ? DS_Error : DS_Warning));
}

// With a version of 0 the host refuses the plugin, where it would otherwise crash in it.
extern "C" __attribute__((visibility("default"))) PassPluginLibraryInfo llvmGetPassPluginInfo() {
  PassPluginLibraryInfo info{};
  info.APIVersion = pt_plugin_suits_host() ? LLVM_PLUGIN_API_VERSION : 0;
  info.PluginName = "Pantile";
  info.PluginVersion = PT_VERSION;
  info.RegisterPassBuilderCallbacks = registerPass;
  return info;
}
