#include "codegen/sharing.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/StructuralHash.h>
#include <unordered_map>
#include <vector>

struct pt_function_set {
  std::unordered_map<uint64_t, std::vector<llvm::Function *>> byHash;
};

pt_function_set *pt_function_set_create(void) { return new pt_function_set; }
void pt_function_set_dispose(pt_function_set *set) { delete set; }

/* From one function's arguments, blocks and instructions to the other's. */
using Counterparts = llvm::DenseMap<const llvm::Value *, const llvm::Value *>;

/* A function's own value takes its counterpart where it is first met. LLVM keeps one copy of any
 * other value. */
static bool correspond(Counterparts &counterparts, const llvm::Value *a, const llvm::Value *b) {
  if (!llvm::isa<llvm::Instruction, llvm::BasicBlock, llvm::Argument>(a))
    return a == b;
  return counterparts.try_emplace(a, b).first->second == b;
}

static auto metadataOf(const llvm::Instruction &instruction) {
  llvm::SmallVector<std::pair<unsigned, llvm::MDNode *>> all;
  instruction.getAllMetadata(all);
  llvm::erase_if(all, [](auto entry) { return entry.first == llvm::LLVMContext::MD_loop; });
  return all;
}

static bool areEqual(Counterparts &counterparts, const llvm::Instruction &a,
                     const llvm::Instruction &b) {
  if (!a.isSameOperationAs(&b) || !a.hasSameSubclassOptionalData(&b))
    return false;
  if ((a.hasMetadata() || b.hasMetadata()) && metadataOf(a) != metadataOf(b))
    return false;
  for (unsigned i = 0; i < a.getNumOperands(); i++)
    if (!correspond(counterparts, a.getOperand(i), b.getOperand(i)))
      return false;
  if (const auto *phi = llvm::dyn_cast<llvm::PHINode>(&a))
    for (auto [from, otherFrom] : llvm::zip(phi->blocks(), llvm::cast<llvm::PHINode>(b).blocks()))
      if (!correspond(counterparts, from, otherFrom))
        return false;
  return correspond(counterparts, &a, &b);
}

static bool areEqual(const llvm::Function &a, const llvm::Function &b) {
  if (a.getFunctionType() != b.getFunctionType() || a.getAttributes() != b.getAttributes() ||
      a.getCallingConv() != b.getCallingConv() || a.size() != b.size())
    return false;
  Counterparts counterparts(a.getInstructionCount() + a.size() + a.arg_size());
  for (auto [argument, other] : llvm::zip(a.args(), b.args()))
    counterparts[&argument] = &other;
  for (auto [block, other] : llvm::zip(a, b))
    counterparts[&block] = &other;
  /* Each block ends with its only terminator, so equal operations keep the two in step. */
  for (auto [instruction, other] : llvm::zip(llvm::instructions(a), llvm::instructions(b)))
    if (!areEqual(counterparts, instruction, other))
      return false;
  return true;
}

LLVMValueRef pt_share_function(pt_function_set *set, LLVMValueRef function) {
  auto *candidate = llvm::unwrap<llvm::Function>(function);
  auto &similar = set->byHash[llvm::StructuralHash(*candidate, /*DetailedHash=*/true)];
  for (llvm::Function *earlier : similar)
    if (areEqual(*earlier, *candidate)) {
      candidate->eraseFromParent();
      return llvm::wrap(earlier);
    }
  similar.push_back(candidate);
  return function;
}
