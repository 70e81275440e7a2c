#include "codegen/sharing.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/StructuralHash.h>
#include <llvm/Transforms/Utils/FunctionComparator.h>
#include <unordered_map>
#include <vector>

struct pt_function_set {
  llvm::GlobalNumberState globals;
  std::unordered_map<uint64_t, std::vector<llvm::Function *>> byHash;
};

pt_function_set *pt_function_set_create(void) { return new pt_function_set; }
void pt_function_set_dispose(pt_function_set *set) { delete set; }

static void removeInBounds(llvm::Function &function) {
  for (llvm::Instruction &instruction : llvm::instructions(function))
    if (llvm::isa<llvm::GetElementPtrInst>(instruction))
      instruction.dropPoisonGeneratingFlags();
}

LLVMValueRef pt_share_function(pt_function_set *set, LLVMValueRef function) {
  auto *candidate = llvm::unwrap<llvm::Function>(function);
  removeInBounds(*candidate);
  auto &similar = set->byHash[llvm::StructuralHash(*candidate, /*DetailedHash=*/true)];
  for (llvm::Function *earlier : similar)
    if (llvm::FunctionComparator(earlier, candidate, &set->globals).compare() == 0) {
      candidate->eraseFromParent();
      return llvm::wrap(earlier);
    }
  similar.push_back(candidate);
  return function;
}
