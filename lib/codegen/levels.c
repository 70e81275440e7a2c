#include "codegen/levels.h"

#include "codegen/lanes.h"
#include "codegen/memory.h"
#include "graph/traverse.h"
#include "support/arithmetic.h"
#include "target/unroll.h"

/* Rules of thumb, with no measurement behind them. */
enum {
  SHORT_LOOP = 8,  /* a shorter innermost loop changes places with the next, */
  LONGER_LOOP = 4, /* if that is at least this many times as long */
};
#define BETTER_SHARE 0.85 /* an inner level is shared only if a core's work falls to this */

/* The axes that the rule uses other than in the index of a load. */
static uint32_t axes_in_values(pt_expr_list parts, const pt_expr *rule) {
  uint32_t axes = rule->type == PT_INDEX ? rule->variables : 0;
  for (int i = 0; i < parts.count; i++) {
    const pt_expr *e = parts.items[i];
    for (int k = 0; k < e->operand_count && e->op != PT_OP_LOAD && e->type != PT_INDEX; k++)
      if (e->operands[k]->type == PT_INDEX)
        axes |= e->operands[k]->variables;
  }
  return axes;
}

/* The variables of an index, leaving out those that only choose the data that it is made from. */
static uint32_t own_variables(const pt_expr *index) {
  if (!index->loads)
    return index->variables;
  uint32_t variables = 0;
  for (int i = 0; i < index->operand_count; i++)
    if (index->operands[i]->type == PT_INDEX)
      variables |= own_variables(index->operands[i]);
  return variables;
}

static bool runs_on(const pt_buffer *buffer, pt_index index, int outer, int inner, int64_t extent) {
  for (int dim = 0; dim < index.rank; dim++)
    if (own_variables(index.at[dim]) == 0)
      index.at[dim] = pt_position(buffer->tensor->graph, 0);
  int64_t outer_bytes, inner_bytes;
  return pt_byte_step(buffer, index, outer, &outer_bytes) &&
         pt_byte_step(buffer, index, inner, &inner_bytes) && outer_bytes == inner_bytes * extent;
}

/* Whether one more step of the whole level `inner` is one step of the axis `outer`, everywhere. */
static bool can_merge(const pt_loop_nest *nest, pt_expr *rule, int outer,
                      const pt_loop_level *inner) {
  const pt_frame *frame = nest->translator.frame;
  pt_expr_list parts = pt_expr_parts(rule);
  bool can = LLVMIsConstant(inner->end) &&
             !(axes_in_values(parts, rule) & (UINT32_C(1) << outer | UINT32_C(1) << inner->axis)) &&
             runs_on(&frame->operands[0], nest->position, outer, inner->axis, inner->extent);
  for (int i = 0; can && i < parts.count; i++)
    if (parts.items[i]->op == PT_OP_LOAD)
      can = runs_on(pt_frame_buffer(frame, parts.items[i]->tensor), pt_load_index(parts.items[i]),
                    outer, inner->axis, inner->extent);
  pt_free(frame->b->ctx, parts.items);
  return can;
}

bool pt_has_own_loops(const pt_builder *b) {
  const pt_codegen_hooks *hooks = b->machine->target.codegen;
  return hooks && hooks->innermost_loop && b->machine->optimization != PT_OPTIMIZE_NOTHING;
}

/* From the inside out. */
static void find_levels(pt_loop_nest *nest, pt_expr *rule) {
  const pt_frame *frame = nest->translator.frame;
  pt_builder *b = frame->b;
  pt_shape shape = nest->output->shape;
  uint32_t unrollable = pt_unrolled_axes(b->machine, frame->kernel->node);
  for (int axis = shape.rank - 1; axis >= 0; axis--) {
    nest->translator.scope->point.variables[axis] = pt_i32(b, 0);
    if (shape.dims[axis] == 1)
      continue;
    bool whole = LLVMIsConstant(frame->end[axis]);
    if (whole && unrollable >> axis & 1) {
      nest->unrolled |= UINT32_C(1) << axis;
      continue;
    }
    pt_loop_level own = {.axis = axis,
                         .extent = frame->extents[axis],
                         .unit = whole ? shape.dims[axis]
                                       : pt_gcd64(shape.dims[axis], frame->kernel->step[axis]),
                         .begin = frame->begin[axis],
                         .end = frame->end[axis]};
    pt_loop_level *inner = nest->depth > 0 ? &nest->levels[nest->depth - 1] : NULL;
    if (inner && can_merge(nest, rule, axis, inner))
      *inner = (pt_loop_level){.axis = inner->axis,
                               .extent = inner->extent * own.extent,
                               .unit = inner->extent * own.unit,
                               .merged = true,
                               .begin = pt_build_affine(b, own.begin, inner->extent, 0),
                               .end = pt_build_affine(b, own.end, inner->extent, 0)};
    else
      nest->levels[nest->depth++] = own;
  }
}

static bool is_better_in_outer_lanes(const pt_loop_nest *nest, pt_expr *rule) {
  return !nest->unrolled && nest->levels[0].extent < PT_FEWEST_LANES &&
         pt_best_lanes(&nest->translator, rule, nest->levels[1].axis) > 1;
}

/* The three channels of a pixel fill no vector, nor repay the start of a target's own loop. */
static void put_longer_loop_inside(pt_loop_nest *nest, pt_expr *rule) {
  pt_loop_level inner = nest->levels[0];
  if (nest->depth < 2 || nest->output->packed_bits || rule->reduces || inner.extent >= SHORT_LOOP ||
      nest->levels[1].extent < LONGER_LOOP * inner.extent ||
      !(pt_has_own_loops(nest->translator.b) || is_better_in_outer_lanes(nest, rule)))
    return;
  nest->levels[0] = nest->levels[1];
  nest->levels[1] = inner;
}

pt_transposition pt_level_transposition(const pt_loop_nest *nest, pt_expr *rule, int level) {
  return (pt_transposition){.output = nest->output,
                            .position = nest->position,
                            .load = rule,
                            .output_slot = nest->levels[0].axis,
                            .input_slot = nest->levels[level].axis};
}

int pt_square_side(const pt_loop_nest *nest, pt_expr *rule, int level) {
  pt_transposition transposition = pt_level_transposition(nest, rule, level);
  int side = nest->unrolled ? 1 : pt_transposition_side(&nest->translator, &transposition);
  return pt_min64(nest->levels[0].extent, nest->levels[level].extent) >= side ? side : 1;
}

static void put_transposed_loop_second(pt_loop_nest *nest, pt_expr *rule) {
  for (int i = 2; i < nest->depth; i++)
    if (pt_square_side(nest, rule, i) > 1) {
      pt_loop_level second = nest->levels[1];
      nest->levels[1] = nest->levels[i];
      nest->levels[i] = second;
      return;
    }
}

void pt_arrange_levels(pt_loop_nest *nest, pt_expr *rule) {
  find_levels(nest, rule);
  put_transposed_loop_second(nest, rule);
  if (nest->depth < 2 || pt_square_side(nest, rule, 1) == 1)
    put_longer_loop_inside(nest, rule);
}

bool pt_share_level(pt_loop_nest *nest) {
  const pt_frame *frame = nest->translator.frame;
  int cores = frame->b->machine->cores;
  pt_loop_level *best = NULL;
  int64_t best_step = 1;
  double least = 0;
  for (int i = nest->depth - 1; i >= 0; i--) {
    pt_loop_level *level = &nest->levels[i];
    int64_t step = frame->kernel->step[level->axis];
    double share =
        (double)pt_round_up64(pt_ceil_div64(level->extent, cores), step) / (double)level->extent;
    if (!best || share < BETTER_SHARE * least) {
      best = level;
      best_step = step;
      least = share;
    }
  }
  if (best && cores > 1) {
    pt_frame_share(frame, &best->begin, &best->end, best_step);
    best->unit = pt_gcd64(best->unit, best_step);
  }
  return best != NULL;
}
