/* A convolution's inner product, with the left factor as its pixels and the right as its weights.
 * The block's scratch holds the rows' terms, and then whatever the inner product prepares. */
#include "codegen/kernels/matmul/blocks.h"

#include "codegen/kernels/blocks/portable.h"
#include "codegen/kernels/indexing.h"
#include "support/arithmetic.h"

#include <string.h>

enum { PANEL_CYCLES = 10, ROW_TERM_CYCLES = 12, LEAST_TERM_STEP = 8 /* all chosen by trial */ };

typedef struct {
  pt_filters filters;
  pt_inner_product product;
  pt_panel_layout layout;
  pt_matmul_finisher finisher;
} packed_block;

static int sum_bytes(const pt_matmul_block *block) {
  return pt_type_bytes(block->layer->product.sum->type);
}

static int64_t row_term_bytes(const pt_matmul_block *block) {
  return block->right.zero ? block->rows * sum_bytes(block) : 0;
}

static int64_t all_steps(const pt_matmul_block *block) {
  return block->layer->product.runs * pt_matmul_steps(block);
}

static void pack(const pt_matmul_call *call) {
  const packed_block *detail = call->block->detail;
  pt_pack_panel(call, &detail->layout);
}

static void prepare(const pt_matmul_call *call) {
  pt_builder *b = call->frame->b;
  const pt_matmul_block *block = call->block;
  const packed_block *detail = block->detail;
  if (block->right.zero)
    pt_store_row_terms(call);
  if (!detail->product.prepare)
    return;
  pt_conv_layer layer = {.runs = 1, .run_length = all_steps(block) * block->step};
  detail->product.prepare(
      &(pt_conv_call){.frame = call->frame,
                      .layer = &layer,
                      .pixels = call->rows,
                      .input = call->left,
                      .pixel_bytes = call->left_row_bytes,
                      .scratch = pt_build_past(b, call->scratch, row_term_bytes(block))},
      &detail->product);
}

/* `terms` are the panel's. */
static void finish_panel(const pt_matmul_call *call, const pt_reduction_state *state,
                         LLVMValueRef terms) {
  pt_builder *b = call->frame->b;
  const pt_matmul_block *block = call->block;
  const packed_block *detail = block->detail;
  pt_type type = block->layer->product.sum->type;
  int lanes = detail->product.lanes;
  LLVMValueRef column_terms[PT_MAX_SUM_REGISTERS] = {0};
  for (int row = 0; row < call->rows; row++) {
    LLVMValueRef row_term = NULL;
    if (block->right.zero)
      row_term = pt_build_load(b, pt_llvm_type(b, type, 1),
                               pt_build_past(b, call->scratch, (int64_t)row * sum_bytes(block)),
                               PT_ALIGNMENT);
    for (int first = 0; first < call->columns; first += lanes) {
      LLVMValueRef sums = pt_sums_of_channels(state, row, first);
      if (detail->layout.has_terms && row == 0)
        column_terms[first] =
            pt_build_load(b, LLVMTypeOf(sums),
                          pt_build_past(b, terms, (int64_t)first * sum_bytes(block)), PT_ALIGNMENT);
      if (column_terms[first])
        sums = LLVMBuildAdd(b->ir, sums, column_terms[first], "");
      if (row_term)
        sums = LLVMBuildAdd(b->ir, sums, pt_splat(b, row_term, lanes), "");
      pt_finish_matmul(call, &detail->finisher,
                       pt_matmul_point(call, pt_i32(b, row), pt_i32(b, first)), sums,
                       (int)pt_min64(lanes, call->columns - first));
    }
  }
}

static void emit(const pt_matmul_call *call) {
  pt_builder *b = call->frame->b;
  const pt_matmul_block *block = call->block;
  const packed_block *detail = block->detail;
  const pt_inner_product *product = &detail->product;
  int64_t term_bytes = pt_panel_term_bytes(block, &detail->layout);
  int64_t read_bytes =
      all_steps(block) * block->step * block->columns * pt_type_bytes(block->right.value->type);
  pt_local weights = pt_local_create(b, pt_build_past(b, call->panel_data, term_bytes));
  pt_loop panel = pt_loop_begin(b, "panel", pt_i32(b, 0), call->panels, 1);
  pt_reduction_state state = {.b = b,
                              .product = product,
                              .filters = &detail->filters,
                              .pixels = call->rows,
                              .pixel_bytes = call->left_row_bytes,
                              .input = product->prepare
                                           ? pt_build_past(b, call->scratch, row_term_bytes(block))
                                           : call->left,
                              .weights = pt_local_get(b, weights)};
  if (call->frame->terms)
    pt_multiply_first(&state, pt_build_ceil_quotient(b, call->frame->terms, block->step),
                      all_steps(block), block->term_step / block->step);
  else
    pt_multiply_runs(&state, 1, all_steps(block), 0);
  pt_matmul_call one = pt_matmul_panel(call, panel.index);
  finish_panel(&one, &state, pt_build_past(b, state.weights, -read_bytes - term_bytes));
  pt_local_set(b, weights, pt_build_past(b, state.weights, block->panel_bytes - read_bytes));
  pt_loop_end(b, &panel);
}

/* Sums of 64 bits are fast only as partial sums of 32, which need bytes on one side. */
static pt_type right_type(const pt_matmul_layer *layer, const pt_matmul_unit *unit, pt_type left) {
  pt_type sum = layer->product.sum->type;
  if (sum == PT_F32)
    return PT_F32;
  bool wants_bytes = sum == PT_I64 || (unit->prefers_bytes && pt_type_bytes(left) == 1);
  return wants_bytes && pt_spans_byte(layer->product.right) ? PT_I8 : PT_I16;
}

static void multiply_by_dots(pt_reduction_state *state, int steps) {
  pt_builder *b = state->b;
  const pt_inner_product *product = state->product;
  const pt_dot_unit *dot = product->detail;
  LLVMTypeRef type = pt_llvm_type(b, PT_I16, dot->depth);
  int64_t bytes = dot->depth * sizeof(int16_t);
  for (int step = 0; step < steps; step++)
    for (int channel = 0; channel < product->channels; channel++) {
      LLVMValueRef weights = pt_build_load(b, type, state->weights, PT_ALIGNMENT);
      state->weights = pt_build_past(b, state->weights, bytes);
      for (int pixel = 0; pixel < state->pixels; pixel++) {
        LLVMValueRef *sum = &state->sums[pixel * product->channels + channel];
        LLVMValueRef row =
            pt_build_past(b, state->input, pixel * state->pixel_bytes + step * bytes);
        *sum = dot->add_products(b, *sum ? *sum : LLVMConstNull(b->i64),
                                 pt_build_load(b, type, row, sizeof(int16_t)), PT_I16, weights);
      }
    }
}

/* No convolution has halfwords on both sides and sums of 64 bits. Four such sums fill the core
 * registers of a microcontroller. */
static pt_inner_product long_product(const pt_machine *machine, const pt_dot_unit *dot) {
  return (pt_inner_product){.name = "conv long",
                            .pixels = 2,
                            .channels = 2,
                            .sum_lanes = 1,
                            .lanes = 1,
                            .sum_type = PT_I64,
                            .element = PT_I16,
                            .depth = dot->depth,
                            .bits = 16,
                            .unroll = machine->optimization == PT_OPTIMIZE_SIZE ? 1 : 4,
                            .step_cycles = 4 * dot->cycles - 2,
                            .multiply = multiply_by_dots,
                            .detail = dot};
}

static pt_inner_product inner_product(const pt_matmul_layer *layer, const pt_matmul_unit *unit,
                                      const pt_filters *filters) {
  if (unit->dot && !unit->dot->takes_bytes && layer->product.sum->type == PT_I64 &&
      filters->input_type == PT_I16 && filters->bits == 16)
    return long_product(layer->machine, unit->dot);
  if (unit->inner_product)
    return unit->inner_product(layer->machine, filters, unit->traits);
  return pt_portable_product(layer->machine, filters, unit->traits);
}

static void estimate(pt_matmul_block *block, const packed_block *detail) {
  const pt_inner_product *product = &detail->product;
  double steps = (double)all_steps(block);
  block->pack_cycles = pt_pack_cycles(block, &detail->layout);
  block->prepare_cycles = steps * block->rows * product->prepare_cycles;
  if (block->right.zero)
    block->prepare_cycles += block->rows * (ROW_TERM_CYCLES + 3 * steps);
  block->panel_cycles = PANEL_CYCLES + steps * product->step_cycles +
                        detail->finisher.cycles * block->rows * block->columns / product->lanes;
}

pt_kernel *pt_packed_matmul(const pt_matmul_layer *layer, const pt_matmul_unit *unit,
                            const pt_matmul_finisher *finisher) {
  pt_context *ctx = layer->rule->graph->ctx;
  pt_factor left = pt_stored_factor(layer->product.left);
  pt_factor right = pt_factor_in(layer->product.right, right_type(layer, unit, left.value->type));
  packed_block *detail = PT_NEW(ctx, packed_block);
  detail->filters = pt_matmul_filters(layer, left.value->type, right.value->type);
  detail->finisher = *finisher;
  detail->product = inner_product(layer, unit, &detail->filters);
  pt_inner_product *product = &detail->product;
  int rows = (int)pt_min64(product->pixels, layer->rows);
  product->prepared_bytes = product->prepared_bytes * rows / product->pixels;
  product->pixels = rows;
  const char *variant = product->name + strlen("conv"); /* " dot" of "conv dot" */
  pt_matmul_block block = {
      .name = pt_format(ctx, "matmul%s %dx%d", variant, product->pixels, product->channels),
      .layer = layer,
      .rows = product->pixels,
      .columns = product->channels,
      .step = product->depth,
      .term_step = (int)pt_max64(product->depth, LEAST_TERM_STEP),
      .left = left,
      .right = right,
      .left_alignment = product->input_alignment,
      .pack = pack,
      .prepare = prepare,
      .emit = emit,
      .detail = detail};
  detail->layout = pt_panel_layout_of(&block, product->input_offset);
  detail->layout.gather = unit->gather;
  for (int i = 0; product->cell && i < block.columns * block.step; i++)
    detail->layout.cells[i] = (uint8_t)product->cell(product, i / block.step, i % block.step);
  block.panel_bytes = pt_packed_panel_bytes(&block, &detail->layout);
  block.scratch_bytes = row_term_bytes(&block) + all_steps(&block) * product->prepared_bytes;
  estimate(&block, detail);
  return pt_matmul_kernel(&block);
}
