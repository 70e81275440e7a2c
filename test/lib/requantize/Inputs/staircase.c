/* Staircases and their lines against the interpreter, at every reachable sum. */
#include "requantize/staircase.h"
#include "interpret/interpret.h"
#include "requantize/scaling.h"
#include "support/arithmetic.h"

enum { CHANNELS = 4, SHIFT = 36 };

static pt_expr *byte(pt_expr *x) {
  return pt_cast(PT_I8, pt_clamp(x, pt_like(x, INT8_MIN), pt_like(x, INT8_MAX)));
}

static pt_expr *wide_product(pt_expr *sum, int64_t multiplier) {
  return pt_with(PT_OP_MUL, pt_cast(PT_I64, sum), multiplier);
}

static pt_expr *rounded_twice(pt_expr *sum) {
  pt_expr *x = pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, wide_product(sum, 1518500311), 1 << 30), 31);
  pt_expr *is_negative = pt_cast(PT_I64, pt_lt(sum, pt_like(sum, 0)));
  return byte(pt_with(PT_OP_SHR, pt_sub(pt_with(PT_OP_ADD, x, 32), is_negative), 6));
}

static pt_expr *falling(pt_expr *sum) {
  return byte(pt_with(PT_OP_SHR, wide_product(sum, -77), 13));
}

static pt_expr *ties_to_even(pt_expr *sum) {
  pt_expr *x = pt_with(PT_OP_ADD, sum, 32);
  return byte(pt_with(PT_OP_SHR, pt_sub(x, pt_with(PT_OP_AND, pt_with(PT_OP_SHR, x, 6), 1)), 6));
}

static pt_expr *selected_nudge(pt_expr *sum) {
  pt_expr *nudge = pt_select(pt_lt(sum, pt_like(sum, 0)), pt_like(sum, 90), pt_like(sum, 91));
  pt_expr *x = pt_select(pt_lt(sum, pt_like(sum, 0)), pt_sub(sum, nudge), pt_add(sum, nudge));
  return byte(pt_with(PT_OP_DIV, x, 181));
}

static pt_expr *in_floats(pt_expr *sum) {
  pt_expr *x = pt_cast(PT_F32, sum);
  return byte(pt_cast(PT_I32, pt_unary(PT_OP_ROUND, pt_mul(x, pt_like(x, 0.0123)))));
}

static pt_expr *then_folded(pt_expr *sum) { return pt_unary(PT_OP_ABS, falling(sum)); }
static pt_expr *folded(pt_expr *sum) { return falling(pt_unary(PT_OP_ABS, sum)); }
static pt_expr *wrapping(pt_expr *sum) {
  return byte(pt_with(PT_OP_SHR, pt_with(PT_OP_MUL, sum, 300007), 22));
}

/* Its wide product is by a counter, and so has no one multiplier. */
static pt_expr *counted(pt_expr *sum) {
  pt_expr *counter = pt_counter(sum->graph, 0, 2);
  pt_expr *factor = pt_affine(pt_cast(PT_I64, counter), 1 << 29, 1 << 29);
  pt_expr *product = pt_mul(pt_cast(PT_I64, sum), factor);
  pt_expr *passes = pt_lt(pt_like(product, 0x1p36), product);
  return byte(pt_reduce(PT_OP_REDUCE_SUM, counter, pt_cast(PT_I32, passes)));
}

static int64_t on_line(const pt_line *line, const pt_steps *steps, int64_t sum) {
  int64_t offset = sum < steps->pivot ? line->lower_offset : line->offset + line->slack;
  int64_t value = steps->level + (((sum - line->origin) * line->multiplier + offset) >> SHIFT);
  int64_t end = pt_steps_value(steps, steps->last);
  return pt_clamp64(value, pt_min64(steps->level, end), pt_max64(steps->level, end));
}

static void compare(const pt_staircase *staircase) {
  pt_evaluator *evaluator = pt_evaluator_create(staircase->part);
  int wrong = 0, lines = 0, split = 0;
  for (int c = 0; c < CHANNELS; c++) {
    const pt_steps *steps = &staircase->channels[c];
    pt_line line;
    bool has_line = pt_fit_line(steps, SHIFT, true, &line);
    lines += has_line;
    split += has_line && line.is_split;
    for (pt_scalar sum = {.i = steps->first}, value; sum.i <= steps->last; sum.i++) {
      pt_evaluate(evaluator, (const pt_scalar *[PT_SLOT_COUNT]){[PT_SLOT_SUM] = &sum}, 1, &value);
      wrong += pt_steps_value(steps, sum.i) != value.i ||
               (has_line && on_line(&line, steps, sum.i) != value.i);
    }
  }
  printf("%d wrong, %d lines, %d split\n", wrong, lines, split);
}

static void try_all(void *ctx) {
  static const int8_t weights[CHANNELS][2] = {{127, -90}, {-3, 5}, {0, 0}, {60, 61}};
  static const struct {
    const char *name;
    pt_expr *(*rule)(pt_expr *sum);
  } rules[] = {{"rounded twice", rounded_twice},
               {"falling", falling},
               {"ties to even", ties_to_even},
               {"selected nudge", selected_nudge},
               {"in floats", in_floats},
               {"then folded", then_folded},
               {"folded", folded},
               {"wrapping", wrapping},
               {"counted", counted}};
  pt_graph *graph = pt_graph_create(ctx, "test");
  pt_conv conv = {.weights = pt_constant(graph, PT_I8, PT_SHAPE(CHANNELS, 1, 1, 2), weights),
                  .stride = {1, 1},
                  .dilation = {1, 1},
                  .groups = 1};
  const pt_node *sums = pt_conv_sum(pt_tensor_create(graph, PT_I8, PT_SHAPE(1, 1, 1, 2)), conv,
                                    PT_SHAPE(1, 1, 1, CHANNELS))
                            ->producer;
  for (int i = 0; i < PT_COUNT(rules); i++) {
    const pt_node *node =
        pt_conv_with_epilogue(sums, PT_I8, rules[i].rule(sums->conv.sum))->producer;
    const pt_staircase *staircase = pt_staircase_of(node);
    printf("%s: %s", rules[i].name,
           !staircase                       ? "none\n"
           : staircase->part == node->value ? "whole, "
                                            : "a part, ");
    if (staircase)
      compare(staircase);
    if (rules[i].rule == counted)
      puts(pt_scaling_of(node) ? "a scaling" : "no scaling");
  }
}

static void report(void *user, pt_severity severity, const char *file, const char *message) {
  (void)user, (void)severity, (void)file;
  fprintf(stderr, "%s\n", message);
}

int main(void) {
  pt_context ctx;
  pt_context_init(&ctx, report, NULL);
  bool finished = pt_attempt(&ctx, try_all, &ctx);
  pt_context_release(&ctx);
  return !finished;
}
