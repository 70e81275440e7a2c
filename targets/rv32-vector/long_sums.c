/* Sums of 64 bits, as 16-bit inputs may need. No vector holds them, so they lie in scratch, and
 * each stretch of products whose sum fits a word is added to their two words. */
#include "rv32-vector/product.h"

#include "codegen/kernels/indexing.h"
#include "codegen/lanes.h"
#include "rv32-vector/intrinsics.h"

enum { SAFE_PRODUCTS = 256 /* of 16 by 8 bits */ };

typedef struct {
  const pt_conv_call *call;
  pt_reduction_state state;
  const pt_rvv_block *block;
  LLVMValueRef sums;
  pt_local weights;
} long_reduction;

/* The lower (0) or upper (1) words of a vector of sums. */
static pt_elements_apart words_of(const long_reduction *r, int sum, int word) {
  int lanes = r->block->shape.lanes, vectors = r->block->vectors;
  int64_t offset = sum / vectors * r->call->output_pixel_bytes + sum % vectors * lanes * 8;
  return (pt_elements_apart){.address = pt_build_past(r->state.b, r->sums, offset + 4 * word),
                             .step_bytes = 8,
                             .element_bytes = 4,
                             .lanes = lanes};
}

static void add_to_sums(const long_reduction *r, int sum) {
  pt_builder *b = r->state.b;
  LLVMValueRef part = pt_build_lanes(b, r->state.sums[sum], r->block->shape.lanes);
  LLVMValueRef low = LLVMBuildAdd(b->ir, pt_rvv_load_apart(b, words_of(r, sum, 0)), part, "");
  pt_rvv_store_apart(b, words_of(r, sum, 0), low);
  LLVMValueRef carries = LLVMBuildICmp(b->ir, LLVMIntULT, low, part, "");
  LLVMValueRef high = LLVMBuildAdd(b->ir, LLVMBuildAShr(b->ir, part, pt_build_like(part, 31), ""),
                                   LLVMBuildZExt(b->ir, carries, LLVMTypeOf(part), ""), "");
  high = LLVMBuildAdd(b->ir, pt_rvv_load_apart(b, words_of(r, sum, 1)), high, "");
  pt_rvv_store_apart(b, words_of(r, sum, 1), high);
}

static void add_stretch(long_reduction *r, LLVMValueRef input, int64_t products) {
  pt_builder *b = r->state.b;
  r->state.input = input;
  r->state.weights = pt_local_get(b, r->weights);
  pt_multiply_runs(&r->state, 1, products / r->call->layer->block.run_step, 0);
  pt_local_set(b, r->weights, r->state.weights);
  for (int sum = 0; sum < r->state.sum_count; sum++)
    add_to_sums(r, sum);
}

/* The layer's filters, as if their sums were words. */
static const pt_filters *with_short_sums(const pt_filters *filters) {
  pt_graph *graph = filters->node->output->graph;
  pt_node *node = pt_copy(graph->ctx, filters->node, sizeof *node);
  node->conv.sum = pt_variable(graph, PT_SLOT_SUM, PT_I32, INT32_MIN, INT32_MAX);
  pt_filters *copy = pt_copy(graph->ctx, filters, sizeof *filters);
  copy->node = node;
  return copy;
}

void pt_rvv_store_long_sums(const pt_conv_call *call, pt_reduction_state *state,
                            LLVMValueRef sums) {
  pt_builder *b = state->b;
  long_reduction r = {.call = call,
                      .state = *state,
                      .block = state->product->detail,
                      .sums = sums,
                      .weights = pt_local_create(b, state->weights)};
  r.state.filters = with_short_sums(state->filters);
  LLVMValueRef zeros;
  pt_rvv_clear(b, r.block->shape, PT_I32, &zeros, 1);
  for (int i = 0; i < 2 * call->pixels * r.block->vectors; i++)
    pt_rvv_store_apart(b, words_of(&r, i / 2, i % 2), zeros);

  int64_t length = call->layer->run_length, whole = length - length % SAFE_PRODUCTS;
  pt_loop run = pt_loop_begin(b, "run", pt_i32(b, 0), pt_i32(b, call->layer->runs), 1);
  LLVMValueRef input = pt_build_step(b, state->input, run.index, call->run_bytes);
  if (whole > 0) {
    pt_loop first = pt_loop_begin(b, "stretch", pt_i32(b, 0), pt_i32(b, whole), SAFE_PRODUCTS);
    add_stretch(&r, pt_build_step(b, input, first.index, sizeof(int16_t)), SAFE_PRODUCTS);
    pt_loop_end(b, &first);
  }
  if (whole < length)
    add_stretch(&r, pt_build_past(b, input, whole * (int64_t)sizeof(int16_t)), length - whole);
  pt_loop_end(b, &run);
  state->weights = pt_local_get(b, r.weights);
}
