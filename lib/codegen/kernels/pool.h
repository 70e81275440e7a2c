/* Pools, and other sums and maxima of bytes over a window, for several channels at a time.
 *
 * The skeleton recognises the reduction in a node's rule, and walks its terms. The target's unit
 * takes each term into registers of four channels, and the rest of the rule, such as an average's
 * division, is then evaluated on the result. */
#ifndef PT_CODEGEN_KERNELS_POOL_H
#define PT_CODEGEN_KERNELS_POOL_H

#include "codegen/frame.h"

enum { PT_POOL_LANES = 4, PT_POOL_STATES = 2 };

/* How a processor takes PT_POOL_LANES channels at once. */
typedef struct {
  int registers;       /* of such lanes, that it keeps going together */
  int64_t most_summed; /* terms */
  bool takes_maxima;
  /* The state, of one type, before any term. */
  LLVMValueRef (*start)(pt_builder *b, pt_opcode op, bool is_signed);
  /* Takes in the lanes at `address`. */
  void (*add)(pt_builder *b, pt_opcode op, bool is_signed, LLVMValueRef state[PT_POOL_STATES],
              LLVMValueRef address);
  /* A vector of some integer type. */
  LLVMValueRef (*result)(pt_builder *b, pt_opcode op, bool is_signed,
                         const LLVMValueRef state[PT_POOL_STATES]);
} pt_pool_unit;

/* Sums on LLVM's own vectors. The generic loops do as well on maxima. */
extern const pt_pool_unit pt_vector_pool_unit;

/* NULL unless the node is such a pool. */
pt_kernel *pt_pool_kernel(const pt_machine *machine, const pt_node *node, const pt_pool_unit *unit);

#endif
