/* Cores with the DSP extension: their requantization, and which kernel a node gets. */
#include "cortex-m/kernels.h"

#include "codegen/kernels/blocks/epilogue.h"
#include "codegen/kernels/blocks/portable.h"
#include "codegen/kernels/matmul/blocks.h"
#include "codegen/kernels/skeleton.h"
#include "cortex-m/dsp_depthwise.h"
#include "cortex-m/float_vector.h"
#include "cortex-m/smlad.h"
#include "cortex-m/thumb.h"
#include "cortex-m/winograd_blocks.h"

/* LLVM takes the addition apart from the multiplication, and then needs a long one. */
static LLVMValueRef multiply_high(pt_builder *b, bool rounds, LLVMValueRef *operands) {
  const char *text = rounds ? "smmlar\t$0, $1, $2, $3" : "smmla\t$0, $1, $2, $3";
  return pt_thumb_on_words(b, text, "=r,r,r,r", operands, 3);
}

/* The sum is doubled, so that the result is the upper word of the product. */
static void encode(const pt_scaling *scaling, pt_terms *terms) {
  (void)scaling;
  terms->at[PT_TERM_BIAS] = (int32_t)((uint32_t)terms->at[PT_TERM_BIAS] << 1);
}

static LLVMValueRef scale(pt_builder *b, const pt_scaling *scaling, LLVMValueRef sums,
                          const LLVMValueRef *terms) {
  LLVMValueRef doubled =
      LLVMBuildAdd(b->ir, terms[PT_TERM_BIAS], LLVMBuildShl(b->ir, sums, pt_i32(b, 1), ""), "");
  LLVMValueRef operands[] = {doubled, terms[PT_TERM_MULTIPLIER],
                             pt_build_split(b, scaling, terms[PT_TERM_OFFSET], doubled)};
  LLVMValueRef value = multiply_high(b, scaling->rounds, operands);
  return pt_build_scaled_clamp(b, scaling, LLVMBuildAShr(b->ir, value, terms[PT_TERM_SHIFT], ""));
}

/* Blocks that fit the registers. No search over other sizes is on record. */
static const pt_block_traits traits = {
    .integers = {.lanes = 1, .pixels = 3, .vectors = 2, .depthwise_pixels = 6, .constraint = "r"},
    .floats = {.lanes = 1, .pixels = 4, .vectors = 4, .depthwise_pixels = 8},
    .fuses = true,
    .scale = scale,
    .encode = encode,
    .scale_cycles = 5,
    .gather_terms = pt_gather_words,
};

static pt_inner_product inner_product(const pt_machine *machine, const pt_filters *filters,
                                      const pt_block_traits *own) {
  return pt_has_short_products(filters) ? pt_smlad_product(machine, filters)
                                        : pt_portable_product(machine, filters, own);
}

/* Sliding is faster for each pixel, but its blocks do not run on into the next row. */
static pt_kernel *convolution(const pt_machine *machine, const pt_filters *filters) {
  pt_inner_product product = pt_smlad_product(machine, filters);
  pt_kernel *plain = pt_product_kernel(machine, filters, &traits, &product);
  if (!pt_smlad_sliding_product(machine, filters, &product))
    return plain;
  pt_kernel *sliding = pt_product_kernel(machine, filters, &traits, &product);
  if (machine->least_ram && sliding->scratch_bytes > plain->scratch_bytes)
    return plain;
  return pt_faster_kernel(machine, plain, sliding);
}

pt_kernel *pt_dsp_kernel(const pt_machine *machine, const pt_node *node) {
  static const pt_dot_unit dot = {.depth = 4, .cycles = 5, .add_products = pt_smlad_add_products};
  static const pt_dot_unit byte_dot = {.depth = 4,
                                       .takes_bytes = true,
                                       .cycles = 5,
                                       .add_products = pt_smlad_add_products,
                                       .widen = pt_smlad_widen};
  static const pt_matmul_unit unit = {.traits = &traits,
                                      .inner_product = inner_product,
                                      .dot = &dot,
                                      .byte_dot = &byte_dot,
                                      .word_dot = &pt_smlad_word_dot};
  pt_filters filters;
  if (!pt_filters_of(node, &filters)) {
    pt_kernel *matmul = pt_choose_matmul(machine, node, &unit);
    return matmul ? matmul : pt_dsp_pool_kernel(machine, node);
  }
  pt_kernel *depthwise = pt_dsp_depthwise(machine, &filters, &traits);
  if (depthwise)
    return depthwise;
  if (!pt_has_short_products(&filters))
    return pt_cortex_m_portable_kernel(machine, &filters, &traits);
  return convolution(machine, &filters);
}

void pt_offer_dsp_kernels(const pt_machine *machine, const pt_node *node, pt_kernel_list *others) {
  pt_filters filters;
  if (!pt_suits_winograd(machine, node, &filters))
    return;
  pt_winograd_block block = filters.input_type == PT_F32
                                ? pt_portable_winograd_block(machine, &filters, &traits)
                                : pt_smlad_winograd_block(machine, &traits);
  pt_offer_winograd(&filters, &block, others);
}
