/* Armv6-M: eight handy registers, and no long multiplication. */
#include "cortex-m/kernels.h"

#include "codegen/kernels/blocks/portable.h"
#include "codegen/kernels/matmul/blocks.h"
#include "cortex-m/baseline_products.h"
#include "cortex-m/winograd_blocks.h"

static LLVMValueRef upper_half(pt_builder *b, LLVMValueRef x) {
  return LLVMBuildAShr(b->ir, x, pt_i32(b, 16), "");
}
static LLVMValueRef lower_half(pt_builder *b, LLVMValueRef x) {
  return LLVMBuildAnd(b->ir, x, pt_i32(b, 0xFFFF), "");
}

static LLVMValueRef multiply_add(pt_builder *b, LLVMValueRef x, LLVMValueRef y,
                                 LLVMValueRef addend) {
  return LLVMBuildAdd(b->ir, LLVMBuildMul(b->ir, x, y, ""), addend, "");
}

/* The upper word of the doubled sum's product, from four products of halves. */
static LLVMValueRef fraction_product(pt_builder *b, LLVMValueRef sum, LLVMValueRef y, bool rounds) {
  LLVMValueRef x = LLVMBuildAdd(b->ir, sum, sum, "");
  LLVMValueRef lowest = LLVMBuildMul(b->ir, lower_half(b, x), lower_half(b, y), "");
  LLVMValueRef first = multiply_add(b, upper_half(b, x), lower_half(b, y),
                                    LLVMBuildLShr(b->ir, lowest, pt_i32(b, 16), ""));
  LLVMValueRef second = multiply_add(b, lower_half(b, x), upper_half(b, y), lower_half(b, first));
  LLVMValueRef carry = upper_half(b, second);
  if (rounds)
    carry = LLVMBuildAShr(b->ir,
                          pt_build_affine(b, LLVMBuildAShr(b->ir, second, pt_i32(b, 15), ""), 1, 1),
                          pt_i32(b, 1), "");
  return multiply_add(b, upper_half(b, x), upper_half(b, y),
                      LLVMBuildAdd(b->ir, upper_half(b, first), carry, ""));
}

/* Blocks that fit the registers. No search over other sizes is on record. */
static const pt_block_traits traits = {
    .integers = {.lanes = 1, .pixels = 2, .vectors = 2, .depthwise_pixels = 2, .constraint = "r"},
    .floats = {.lanes = 1, .pixels = 1, .vectors = 2, .depthwise_pixels = 1},
    .fraction_product = fraction_product,
    .scale_cycles = 30,
};

static bool multiplies_bytes(const pt_filters *filters) {
  return !filters->is_depthwise && filters->node->conv.sum->type == PT_I32 && filters->bits == 8 &&
         pt_type_bytes(filters->input_type) == 1;
}

static bool pairs_bytes(const pt_machine *machine, const pt_filters *filters) {
  const pt_node *node = filters->node;
  return node->output->shape.dims[1] * node->output->shape.dims[2] >= 4 &&
         node->conv.weights->range.low > INT8_MIN &&
         pt_repays_halfwords(machine, filters, 4 * pt_filter_size(filters));
}

pt_kernel *pt_baseline_kernel(const pt_machine *machine, const pt_node *node) {
  pt_filters filters;
  if (!pt_filters_of(node, &filters))
    return pt_choose_matmul(machine, node, &(pt_matmul_unit){.traits = &traits});
  if (!multiplies_bytes(&filters))
    return pt_portable_kernel(machine, &filters, &traits);
  pt_inner_product product = pairs_bytes(machine, &filters) ? pt_paired_product(machine, &filters)
                                                            : pt_indexed_product(machine, &filters);
  return pt_product_kernel(machine, &filters, &traits, &product);
}

void pt_offer_baseline_kernels(const pt_machine *machine, const pt_node *node,
                               pt_kernel_list *others) {
  pt_filters filters;
  if (!pt_suits_winograd(machine, node, &filters))
    return;
  pt_winograd_block block = filters.input_type == PT_F32
                                ? pt_portable_winograd_block(machine, &filters, &traits)
                                : pt_baseline_winograd_block(&traits);
  pt_offer_winograd(&filters, &block, others);
}
