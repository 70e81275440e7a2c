#include "codegen/kernels/blocks/epilogue.h"

#include "codegen/kernels/finish.h"
#include "codegen/lanes.h"
#include "graph/traverse.h"
#include "requantize/requantize.h"
#include "support/arithmetic.h"
#include "target/cost.h"

#include <math.h>

enum { PORTABLE_SCALE_CYCLES = 12 /* about the instructions of a scaling without hooks */ };

static void add_input_offset(pt_epilogue *epilogue, const pt_filters *filters, int64_t offset) {
  int64_t size = pt_filter_size(filters);
  for (int64_t c = 0; c < filters->count; c++) {
    int64_t total = 0;
    for (int64_t i = 0; i < size; i++)
      total += pt_filter_weight(filters, c, i).i;
    int32_t *bias = &epilogue->channels[c].at[PT_TERM_BIAS];
    *bias = (int32_t)(uint32_t)(*bias + offset * total);
  }
}

static bool has_short_biases(const pt_epilogue *epilogue, int64_t count) {
  for (int64_t c = 0; c < count; c++)
    if (epilogue->channels[c].at[PT_TERM_BIAS] != (int16_t)epilogue->channels[c].at[PT_TERM_BIAS])
      return false;
  return true;
}

/* Truncating scalings with a multiplier for each channel come from ONNX, where equal layers of a
 * model differ in their offset and shift alone. With those in the panel they share their code. For
 * one pixel, terms are a large part of the flash, and are stored as tightly as can be. */
static void keep_last_step_in_panel(pt_epilogue *epilogue, const pt_filters *filters) {
  int *bytes = epilogue->term_bytes;
  if (!epilogue->scaling || epilogue->scaling->rounds || !bytes[PT_TERM_MULTIPLIER] ||
      bytes[PT_TERM_OFFSET] || bytes[PT_TERM_SHIFT])
    return;
  bytes[PT_TERM_OFFSET] = 4;
  bytes[PT_TERM_SHIFT] = 1;
  if (pt_tensor_count(filters->node->output) > filters->count)
    return;
  epilogue->has_one_last_step = true;
  if (has_short_biases(epilogue, filters->count))
    bytes[PT_TERM_BIAS] = 2;
}

static pt_type type_of_term(int bytes) {
  static const pt_type types[] = {[1] = PT_I8, [2] = PT_I16, [4] = PT_I32};
  return types[bytes];
}

static bool is_stored_once(const pt_epilogue *epilogue, int term) {
  return epilogue->has_one_last_step && term >= PT_TERM_OFFSET;
}

pt_epilogue *pt_epilogue_create(const pt_filters *filters, const pt_block_traits *traits,
                                int64_t input_offset) {
  const pt_node *node = filters->node;
  pt_graph *graph = node->output->graph;
  pt_scaling *scaling = pt_scaling_of(node);
  pt_epilogue *epilogue = PT_NEW(graph->ctx, pt_epilogue);
  *epilogue = (pt_epilogue){.traits = traits, .scaling = scaling, .rule = node->value};
  epilogue->channels =
      scaling ? scaling->channels : PT_NEW_ARRAY(graph->ctx, pt_terms, filters->count);
  if (scaling)
    epilogue->rule = pt_rule_after(node->value, scaling->part);
  if (input_offset != 0)
    add_input_offset(epilogue, filters, input_offset);
  for (int64_t c = 0; c < filters->count; c++) {
    if (scaling && traits->encode)
      traits->encode(scaling, &epilogue->channels[c]);
    for (int term = 0; term < PT_TERM_COUNT; term++)
      if (epilogue->channels[c].at[term] != epilogue->channels[0].at[term])
        epilogue->term_bytes[term] = term == PT_TERM_SHIFT ? 1 : 4;
  }
  keep_last_step_in_panel(epilogue, filters);
  return epilogue;
}

int64_t pt_term_offset(const pt_epilogue *epilogue, int term, int channels) {
  int64_t offset = 0;
  for (int before = 0; before < term; before++)
    offset += pt_round_up64((int64_t)epilogue->term_bytes[before] *
                                (is_stored_once(epilogue, before) ? 1 : channels),
                            PT_ALIGNMENT);
  return offset;
}

int64_t pt_epilogue_bytes(const pt_epilogue *epilogue, int channels) {
  return pt_round_up64(pt_term_offset(epilogue, PT_TERM_COUNT, channels), PT_ALIGNMENT);
}

void pt_epilogue_pack(const pt_epilogue *epilogue, int64_t first, int count, int channels,
                      uint8_t *bytes) {
  for (int term = 0; term < PT_TERM_COUNT; term++) {
    int size = epilogue->term_bytes[term];
    if (size == 0)
      continue;
    for (int c = 0; c < (is_stored_once(epilogue, term) ? 1 : count); c++)
      pt_scalar_write(type_of_term(size), bytes + pt_term_offset(epilogue, term, channels), c,
                      (pt_scalar){.i = epilogue->channels[first + c].at[term]});
  }
}

int64_t pt_epilogue_cycles(const pt_epilogue *epilogue, const pt_machine *machine, int lanes) {
  int64_t cycles = llround(pt_rule_cycles(&machine->target, epilogue->rule)) - 2;
  /* A rule that does more than pass its value on, and cannot be vectorized, goes lane by lane. */
  if (lanes > 1 && epilogue->rule->depth > 2 &&
      pt_rule_lanes(machine, epilogue->rule, PT_SLOT_CHANNEL) == 1)
    cycles *= lanes;
  int scale_cycles = epilogue->traits->scale_cycles;
  if (epilogue->scaling)
    cycles += scale_cycles ? scale_cycles : PORTABLE_SCALE_CYCLES;
  return cycles;
}

pt_finisher pt_finisher_load(const pt_frame *frame, const pt_epilogue *epilogue,
                             LLVMValueRef packed, int channels, int first, int lanes, int count) {
  pt_builder *b = frame->b;
  pt_finisher finisher = {.epilogue = epilogue, .frame = frame, .lanes = lanes, .count = count};
  for (int term = 0; term < PT_TERM_COUNT; term++) {
    int size = epilogue->term_bytes[term];
    finisher.terms[term] = pt_splat(b, pt_i32(b, epilogue->channels[0].at[term]), lanes);
    if (size == 0)
      continue;
    bool is_one = is_stored_once(epilogue, term);
    int own_lanes = is_one ? 1 : lanes;
    LLVMValueRef address = pt_build_offset(
        b, packed,
        pt_i32(b, pt_term_offset(epilogue, term, channels) + (is_one ? 0 : first * size)));
    LLVMValueRef stored =
        pt_build_load(b, pt_llvm_type(b, type_of_term(size), own_lanes), address, size);
    finisher.terms[term] = pt_splat(
        b, LLVMBuildSExtOrBitCast(b->ir, stored, pt_llvm_type(b, PT_I32, own_lanes), ""), lanes);
  }
  if (epilogue->traits->gather_terms)
    epilogue->traits->gather_terms(b, finisher.terms, PT_TERM_COUNT);
  return finisher;
}

LLVMValueRef pt_build_scaled_clamp(pt_builder *b, const pt_scaling *scaling, LLVMValueRef value) {
  return pt_build_min(b, pt_build_max(b, value, pt_build_like(value, scaling->low)),
                      pt_build_like(value, scaling->high));
}

LLVMValueRef pt_build_split(pt_builder *b, const pt_scaling *scaling, LLVMValueRef offset,
                            LLVMValueRef biased) {
  if (!scaling->is_split)
    return offset;
  return LLVMBuildAdd(b->ir, offset, LLVMBuildAShr(b->ir, biased, pt_build_like(biased, 31), ""),
                      "");
}

/* With x doubled, it is the upper word of the product. */
static LLVMValueRef portable_fraction_product(pt_builder *b, LLVMValueRef x, LLVMValueRef y,
                                              bool rounds) {
  LLVMValueRef doubled = LLVMBuildAdd(b->ir, x, x, "");
  LLVMTypeRef wide = pt_llvm_type(b, PT_I64, pt_lane_count(x));
  LLVMValueRef product = LLVMBuildMul(b->ir, LLVMBuildSExt(b->ir, doubled, wide, ""),
                                      LLVMBuildSExt(b->ir, y, wide, ""), "");
  LLVMValueRef upper = LLVMBuildTrunc(
      b->ir, LLVMBuildLShr(b->ir, product, pt_build_like(product, 32), ""), LLVMTypeOf(x), "");
  if (!rounds)
    return upper;
  LLVMValueRef lower = LLVMBuildMul(b->ir, doubled, y, "");
  return LLVMBuildAdd(b->ir, upper, LLVMBuildLShr(b->ir, lower, pt_build_like(lower, 31), ""), "");
}

LLVMValueRef pt_build_scaling(pt_builder *b, const pt_block_traits *traits,
                              const pt_scaling *scaling, LLVMValueRef sums,
                              const LLVMValueRef *terms) {
  if (traits->scale)
    return traits->scale(b, scaling, sums, terms);
  pt_fraction_product *multiply =
      traits->fraction_product ? traits->fraction_product : portable_fraction_product;
  LLVMValueRef biased = LLVMBuildAdd(b->ir, sums, terms[PT_TERM_BIAS], "");
  LLVMValueRef value = multiply(b, biased, terms[PT_TERM_MULTIPLIER], scaling->rounds);
  value = LLVMBuildAdd(b->ir, value, pt_build_split(b, scaling, terms[PT_TERM_OFFSET], biased), "");
  return pt_build_scaled_clamp(b, scaling, LLVMBuildAShr(b->ir, value, terms[PT_TERM_SHIFT], ""));
}

void pt_finish(const pt_finisher *finisher, LLVMValueRef sums, const LLVMValueRef *position,
               LLVMValueRef output) {
  pt_builder *b = finisher->frame->b;
  const pt_epilogue *epilogue = finisher->epilogue;
  if (epilogue->scaling)
    sums = pt_build_scaling(b, epilogue->traits, epilogue->scaling, sums, finisher->terms);
  else if (!LLVMIsNull(finisher->terms[PT_TERM_BIAS]))
    sums = LLVMBuildAdd(b->ir, sums, finisher->terms[PT_TERM_BIAS], "");
  sums = pt_build_lanes(b, sums, finisher->count);
  pt_store_rule(finisher->frame, epilogue->rule, sums, finisher->count, position, output);
}
