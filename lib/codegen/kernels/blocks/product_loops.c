/* The loops that take an inner product through one panel's weights. */
#include "codegen/kernels/blocks/products.h"

#include "codegen/kernels/indexing.h"
#include "codegen/lanes.h"
#include "support/arithmetic.h"

enum { SAFE_PRODUCTS = 256 /* of 16 by 8 bits, whose sum fits an i32 */ };

/* The state, and where it lives while it crosses loops. */
typedef struct {
  pt_reduction_state state;
  bool widens;
  bool has_sums;
  pt_local input, weights, sums[PT_MAX_SUM_REGISTERS];
} product_loops;

static void move_input(product_loops *loops, int64_t bytes) {
  pt_builder *b = loops->state.b;
  pt_local_set(b, loops->input, pt_build_past(b, pt_local_get(b, loops->input), bytes));
}

static void emit_stretch(product_loops *loops, int64_t steps) {
  pt_reduction_state *s = &loops->state;
  pt_builder *b = s->b;
  s->input = pt_local_get(b, loops->input);
  s->weights = pt_local_get(b, loops->weights);
  for (int i = 0; i < s->sum_count; i++)
    s->sums[i] = loops->has_sums && !loops->widens ? pt_local_get(b, loops->sums[i]) : NULL;
  s->product->multiply(s, (int)steps);
  if (loops->widens && s->product->complete)
    s->product->complete(s);
  for (int i = 0; i < s->sum_count; i++) {
    LLVMValueRef sum = s->sums[i];
    if (loops->widens)
      sum = LLVMBuildAdd(b->ir, pt_local_get(b, loops->sums[i]),
                         LLVMBuildSExt(b->ir, sum, loops->sums[i].type, ""), "");
    pt_local_set(b, loops->sums[i], sum);
  }
  loops->has_sums = true;
  pt_local_set(b, loops->weights, s->weights);
  pt_local_set(b, loops->input, s->input);
  if (!s->product->prepare)
    move_input(loops, steps * pt_product_step(s->product) * pt_type_bytes(s->product->element));
}

/* For a loop with no head to start them. They are LLVM's zeros, unless the product has its own. */
static void clear_sums(product_loops *loops) {
  pt_reduction_state *s = &loops->state;
  loops->has_sums = true;
  if (!s->product->clear)
    return;
  s->product->clear(s);
  for (int i = 0; i < s->sum_count; i++)
    pt_local_set(s->b, loops->sums[i], s->sums[i]);
}

/* A run is a head, and then a loop. The head can start the sums without clearing them. */
typedef struct {
  int64_t head, unroll;
} run_shape;

/* Close to `most`, and so that the head is short or the whole fits two stretches. */
static run_shape shape_by_unroll(int64_t steps, int64_t most, bool has_sums) {
  int64_t unroll = pt_even_part(steps, most);
  return (run_shape){.head = has_sums ? steps % unroll : (steps - 1) % unroll + 1,
                     .unroll = unroll};
}

/* The fastest with at most `most` steps in all. */
static run_shape shape_by_code(int64_t steps, int64_t most, int64_t clearing_cycles) {
  enum { ROUND_CYCLES = 6 };
  run_shape best = {.head = steps};
  int64_t least = steps <= most ? 0 : INT64_MAX;
  for (int64_t unroll = 1; unroll <= most; unroll++)
    for (int64_t head = steps % unroll; head + unroll <= pt_min64(most, steps); head += unroll) {
      int64_t cycles = (steps - head) / unroll * ROUND_CYCLES + (head ? 0 : clearing_cycles);
      if (cycles < least) {
        least = cycles;
        best = (run_shape){.head = head, .unroll = unroll};
      }
    }
  return best;
}

/* It ends by a pointer, where a counter would have to be loaded and stored in each round. */
static void emit_uncounted_loop(product_loops *loops, int64_t steps, int64_t unroll) {
  pt_builder *b = loops->state.b;
  const pt_inner_product *product = loops->state.product;
  pt_local pointer = loops->state.input_end ? loops->input : loops->weights;
  LLVMValueRef end = loops->state.input_end;
  if (!end)
    end = pt_build_past(b, pt_local_get(b, pointer), steps * pt_product_step_bytes(product));
  LLVMBasicBlockRef round = pt_repeat_begin(b);
  emit_stretch(loops, unroll);
  pt_repeat_until(b, round, pointer, end);
}

static void emit_run(product_loops *loops, int64_t steps, int64_t most) {
  const pt_reduction_state *state = &loops->state;
  pt_builder *b = state->b;
  run_shape shape = state->most_steps
                        ? shape_by_code(steps, most, loops->has_sums ? 0 : state->sum_count)
                        : shape_by_unroll(steps, most, loops->has_sums);
  if (shape.head > 0)
    emit_stretch(loops, shape.head);
  loops->has_sums = true;
  steps -= shape.head;
  if (steps == 0)
    return;
  if (state->most_steps) {
    emit_uncounted_loop(loops, steps, shape.unroll);
    return;
  }
  pt_loop loop = pt_loop_begin(b, "stretch", pt_i32(b, 0), pt_i32(b, steps / shape.unroll), 1);
  emit_stretch(loops, shape.unroll);
  pt_loop_end(b, &loop);
}

static void reduce(product_loops *loops, int64_t runs, int64_t steps, int64_t run_bytes) {
  pt_builder *b = loops->state.b;
  const pt_inner_product *product = loops->state.product;
  int64_t most = product->unroll == PT_WHOLE_RUN ? steps : product->unroll;
  if (loops->state.most_steps)
    most = loops->state.most_steps;
  int64_t gap = run_bytes - steps * pt_product_step(product) * pt_type_bytes(product->element);
  if (loops->widens)
    most = pt_clamp64(SAFE_PRODUCTS / pt_product_step(product), 1, most);
  if (product->prepare) {
    steps *= runs;
    runs = 1;
  }
  if (runs == 1 || runs * steps <= most) {
    for (int64_t run = 0; run < runs; run++) {
      emit_run(loops, steps, most);
      move_input(loops, gap);
    }
    return;
  }
  clear_sums(loops);
  pt_loop run = pt_loop_begin(b, "run", pt_i32(b, 0), pt_i32(b, runs), 1);
  emit_run(loops, steps, most);
  move_input(loops, gap);
  pt_loop_end(b, &run);
}

static product_loops start_sums(pt_reduction_state *state) {
  pt_builder *b = state->b;
  const pt_inner_product *product = state->product;
  pt_type sum_type = state->filters->node->conv.sum->type;
  state->sum_count = state->pixels * product->channels / product->sum_lanes;
  product_loops loops = {.state = *state,
                         .widens = product->sum_type != sum_type,
                         .weights = pt_local_create(b, state->weights),
                         .input = pt_local_create(b, state->input)};
  for (int i = 0; i < state->sum_count; i++)
    loops.sums[i] =
        pt_local_create(b, LLVMConstNull(pt_llvm_type(b, sum_type, product->sum_lanes)));
  return loops;
}

static void end_sums(pt_reduction_state *state, const product_loops *loops) {
  for (int i = 0; i < state->sum_count; i++)
    state->sums[i] = pt_local_get(state->b, loops->sums[i]);
  if (state->product->complete && !loops->widens)
    state->product->complete(state);
}

void pt_multiply_runs(pt_reduction_state *state, int64_t runs, int64_t steps, int64_t run_bytes) {
  product_loops loops = start_sums(state);
  reduce(&loops, runs, steps, run_bytes);
  end_sums(state, &loops);
  state->weights = pt_local_get(state->b, loops.weights);
}

void pt_multiply_first(pt_reduction_state *state, LLVMValueRef count, int64_t steps,
                       int64_t stretch) {
  pt_builder *b = state->b;
  product_loops loops = start_sums(state);
  clear_sums(&loops);
  LLVMValueRef whole = pt_i32(b, steps - steps % stretch);
  pt_loop loop = pt_loop_begin(b, "stretch", pt_i32(b, 0), pt_build_min(b, count, whole), stretch);
  emit_stretch(&loops, stretch);
  pt_loop_end(b, &loop);
  if (steps % stretch != 0) {
    pt_branch goes_on = pt_if(b, pt_build_less(b, whole, count));
    emit_stretch(&loops, steps % stretch);
    pt_end_if(b, &goes_on);
  }
  end_sums(state, &loops);
  state->weights = pt_build_past(b, state->weights, steps * pt_product_step_bytes(state->product));
}

LLVMValueRef pt_sums_of_channels(const pt_reduction_state *state, int pixel, int first) {
  const pt_inner_product *product = state->product;
  const LLVMValueRef *sums = &state->sums[(pixel * product->channels + first) / product->sum_lanes];
  if (product->sum_lanes == product->lanes)
    return sums[0];
  return pt_build_vector(state->b, sums, product->lanes);
}
