#include "codegen/kernels/matmul/blocks.h"

#include "codegen/kernels/blocks/epilogue.h"
#include "codegen/kernels/blocks/portable.h"
#include "codegen/lanes.h"

pt_matmul_finisher pt_matmul_finisher_of(const pt_matmul_layer *layer,
                                         const pt_block_traits *traits) {
  pt_matmul_finisher finisher = {
      .traits = traits,
      .scaling = pt_scaling_of(layer->twin),
      .rule = layer->rule,
      .lanes = layer->has_vectors ? pt_register_block_of(traits, layer->twin).lanes : 1};
  if (finisher.scaling) {
    finisher.terms = finisher.scaling->channels[0];
    finisher.rule = pt_rule_after(layer->rule, finisher.scaling->part);
    if (traits->encode)
      traits->encode(finisher.scaling, &finisher.terms);
  }
  pt_epilogue epilogue = {.traits = traits, .scaling = finisher.scaling, .rule = finisher.rule};
  finisher.cycles = (double)pt_epilogue_cycles(&epilogue, layer->machine, finisher.lanes);
  return finisher;
}

void pt_finish_matmul(const pt_matmul_call *call, const pt_matmul_finisher *finisher,
                      pt_point point, LLVMValueRef sums, int count) {
  pt_builder *b = call->frame->b;
  if (finisher->scaling) {
    LLVMValueRef terms[PT_TERM_COUNT];
    sums = pt_build_lanes(b, sums, finisher->lanes);
    for (int term = 0; term < PT_TERM_COUNT; term++)
      terms[term] = pt_build_like(sums, finisher->terms.at[term]);
    sums = pt_build_scaling(b, finisher->traits, finisher->scaling, sums, terms);
  }
  pt_store_matmul_sums(call, finisher->rule, point, pt_build_lanes(b, sums, count), count);
}
