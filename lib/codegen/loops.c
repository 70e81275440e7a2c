/* A node's rule as a nest of loops over its box. Axes that run on in memory become one loop, one
 * loop is shared among the cores, and the innermost is vectorized. */
#include "codegen/loops.h"

#include "codegen/memory.h"
#include "codegen/translator.h"
#include "graph/segments.h"
#include "graph/traverse.h"
#include "support/arithmetic.h"

enum {
  MAX_COPIES = 256, /* of a rule's code: past these, inner loops are not cut at their borders */
  SHORT_LOOP = 8,
};

typedef struct {
  int axis;       /* whose variable counts; the axes merged into it stay at 0 */
  int64_t extent; /* of the largest box */
  int64_t unit;   /* divides both bounds */
  bool merged;
  LLVMValueRef begin, end;
} level;

typedef struct {
  pt_translator t;
  const pt_tensor *output;
  pt_index position;
  level levels[PT_MAX_RANK];
  int depth;
} nest;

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
static bool can_merge(const nest *n, pt_expr *rule, int outer, const level *inner) {
  const pt_frame *frame = n->t.frame;
  pt_expr_list parts = pt_expr_parts(rule);
  bool can = LLVMIsConstant(inner->end) &&
             !(axes_in_values(parts, rule) & (UINT32_C(1) << outer | UINT32_C(1) << inner->axis)) &&
             runs_on(&frame->operands[0], n->position, outer, inner->axis, inner->extent);
  for (int i = 0; can && i < parts.count; i++)
    if (parts.items[i]->op == PT_OP_LOAD)
      can = runs_on(pt_frame_buffer(frame, parts.items[i]->tensor), pt_load_index(parts.items[i]),
                    outer, inner->axis, inner->extent);
  pt_free(frame->b->ctx, parts.items);
  return can;
}

static bool has_own_loops(const pt_builder *b) {
  const pt_codegen_hooks *hooks = b->machine->target.codegen;
  return hooks && hooks->innermost_loop && b->machine->optimization != PT_OPTIMIZE_NOTHING;
}

/* From the inside out. */
static void find_levels(nest *n, pt_expr *rule) {
  const pt_frame *frame = n->t.frame;
  pt_builder *b = frame->b;
  pt_shape shape = n->output->shape;
  for (int axis = shape.rank - 1; axis >= 0; axis--) {
    n->t.scope->point.variables[axis] = pt_i32(b, 0);
    if (shape.dims[axis] == 1)
      continue;
    bool whole = frame->extents[axis] == shape.dims[axis];
    level own = {.axis = axis,
                 .extent = frame->extents[axis],
                 .unit = whole ? shape.dims[axis]
                               : pt_gcd64(shape.dims[axis], frame->kernel->step[axis]),
                 .begin = frame->begin[axis],
                 .end = frame->end[axis]};
    level *inner = n->depth > 0 ? &n->levels[n->depth - 1] : NULL;
    if (inner && can_merge(n, rule, axis, inner))
      *inner = (level){inner->axis,
                       inner->extent * own.extent,
                       inner->extent * own.unit,
                       true,
                       pt_build_affine(b, own.begin, inner->extent, 0),
                       pt_build_affine(b, own.end, inner->extent, 0)};
    else
      n->levels[n->depth++] = own;
  }
}

/* A target's own loop takes a while to start, which the three channels of a pixel do not repay. */
static void put_longer_loop_inside(nest *n, const pt_expr *rule) {
  level inner = n->levels[0];
  if (!has_own_loops(n->t.b) || n->depth < 2 || n->output->packed_bits || rule->reduces ||
      inner.extent >= SHORT_LOOP || n->levels[1].extent < 4 * inner.extent)
    return;
  n->levels[0] = n->levels[1];
  n->levels[1] = inner;
}

/* Shares the level that divides most evenly, the outer of near equals. False if there is none. */
static bool share_among_cores(nest *n) {
  const pt_frame *frame = n->t.frame;
  int cores = frame->b->machine->cores;
  level *best = NULL;
  int64_t best_step = 1;
  double least = 2;
  for (int i = n->depth - 1; i >= 0; i--) {
    level *l = &n->levels[i];
    int64_t step = frame->kernel->step[l->axis];
    double share = (double)pt_round_up64(pt_ceil_div64(l->extent, cores), step) / (double)l->extent;
    if (!best || share < 0.85 * least) {
      best = l;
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

/* `copies` is how many of the code this level and those inside it may still make by cutting. */
static void emit_level(nest *n, int index, pt_expr *rule, int copies);

static void emit_loop(nest *n, int index, pt_expr *rule, const level *l, int lanes, int copies) {
  pt_loop loop = pt_loop_begin(n->t.b, "axis", l->begin, l->end, lanes);
  pt_scope scope;
  pt_enter(&n->t, &scope, l->axis, loop.index, lanes);
  emit_level(n, index - 1, rule, copies);
  pt_leave(&n->t);
  pt_loop_end(n->t.b, &loop);
}

static void emit_innermost(nest *n, pt_expr *rule, level l) {
  pt_builder *b = n->t.b;
  pt_innermost_loop loop = {n->output, n->position, rule, l.axis, l.begin, l.end, l.extent, l.unit};
  if (has_own_loops(b) && b->machine->target.codegen->innermost_loop(&n->t, &loop))
    return;
  int lanes = n->output->packed_bits ? 1 : pt_best_lanes(&n->t, rule, l.axis);
  while (lanes > l.extent)
    lanes /= 2;
  if (lanes < 4 && lanes * pt_type_bytes(rule->type) < b->machine->target.vector_bytes)
    lanes = 1;
  level rest = l;
  if (l.unit % lanes != 0) {
    LLVMValueRef length = pt_build_sub(b, l.end, l.begin);
    l.end = pt_build_add(b, l.begin, LLVMBuildAnd(b->ir, length, pt_i32(b, -lanes), ""));
  }
  emit_loop(n, 0, rule, &l, lanes, 0);
  rest.begin = l.end;
  if (l.unit % lanes != 0)
    emit_loop(n, 0, rule, &rest, 1, 0);
}

static void emit_segment(nest *n, int index, pt_expr *rule, level l, int copies) {
  uint32_t unbound = 0;
  for (int i = 0; i <= index; i++)
    unbound |= UINT32_C(1) << n->levels[i].axis;
  /* A core or a box may have no part in this segment, and then not its operands either. */
  pt_branch branch = pt_if(n->t.b, pt_build_less(n->t.b, l.begin, l.end));
  pt_scope scope;
  pt_enter(&n->t, &scope, -1, NULL, 1);
  pt_hoist(&n->t, rule, unbound);
  if (index == 0)
    emit_innermost(n, rule, l);
  else
    emit_loop(n, index, rule, &l, 1, copies);
  pt_leave(&n->t);
  pt_end_if(n->t.b, &branch);
}

static void emit_level(nest *n, int index, pt_expr *rule, int copies) {
  pt_builder *b = n->t.b;
  if (index < 0) {
    pt_translate_store(&n->t, n->output, n->position, pt_translate(&n->t, rule));
    return;
  }
  const level *l = &n->levels[index];
  if (l->merged || copies == 0) {
    emit_segment(n, index, rule, *l, copies);
    return;
  }
  int64_t extent = n->output->shape.dims[l->axis];
  pt_cut_list cuts = pt_find_cuts(rule, l->axis, extent);
  for (int i = 0; i + 1 < cuts.count; i++) {
    int64_t first = cuts.items[i], last = cuts.items[i + 1];
    level part = *l;
    if (cuts.count > 2) {
      part.begin = pt_build_max(b, l->begin, pt_i32(b, first));
      part.end = pt_build_min(b, l->end, pt_i32(b, last));
      part.extent = pt_min64(l->extent, last - first);
      part.unit = pt_gcd64(l->unit, pt_gcd64(first, last));
    }
    /* A thin border is not worth more copies of the code. */
    emit_segment(n, index, pt_rule_within(rule, l->axis, first, last), part,
                 4 * (last - first) >= extent ? copies / (cuts.count - 1) : 0);
  }
  pt_free(b->ctx, cuts.items);
}

static void emit_nest(const pt_frame *frame, pt_expr *rule, bool shared) {
  pt_builder *b = frame->b;
  const pt_tensor *output = frame->operands[0].tensor;
  pt_scope scope = {0};
  nest n = {
      .t = {frame, b, &scope}, .output = output, .position = pt_axes(output->graph, output->shape)};
  rule = pt_lower_rule(b, rule);
  find_levels(&n, rule);
  put_longer_loop_inside(&n, rule);
  bool every_core = !shared || share_among_cores(&n);
  pt_branch branch =
      pt_if(b, every_core ? LLVMConstAllOnes(b->i1) : LLVMBuildIsNull(b->ir, frame->core, ""));
  emit_level(&n, n.depth - 1, rule, b->machine->optimization == PT_OPTIMIZE_SPEED ? MAX_COPIES : 0);
  pt_end_if(b, &branch);
  pt_leave(&n.t);
}

/* Nothing is hoisted here: a step may change what the next one loads. */
static void emit_update_steps(pt_translator *t, const pt_node *node, int axis) {
  pt_builder *b = t->b;
  const pt_update *update = &node->update;
  pt_scope scope;
  if (axis < update->domain.rank) {
    pt_loop loop = pt_loop_begin(b, "step", pt_i32(b, 0), pt_i32(b, update->domain.dims[axis]), 1);
    pt_enter(t, &scope, axis, loop.index, 1);
    emit_update_steps(t, node, axis + 1);
    pt_leave(t);
    pt_loop_end(b, &loop);
    return;
  }
  pt_branch branch = pt_if(b, pt_translate(t, pt_lower_rule(b, update->condition)));
  pt_enter(t, &scope, -1, NULL, 1);
  pt_index target = update->target;
  for (int i = 0; i < target.rank; i++)
    target.at[i] = pt_lower_rule(b, target.at[i]);
  pt_translate_store(t, node->output, target, pt_translate(t, pt_lower_rule(b, node->value)));
  pt_leave(t);
  pt_end_if(b, &branch);
}

void pt_emit_loops(pt_frame *frame) {
  const pt_node *node = frame->kernel->node;
  if (node->kind != PT_NODE_UPDATE) {
    emit_nest(frame, pt_node_rule(node), true);
    return;
  }
  pt_branch first_core = pt_if(frame->b, LLVMBuildIsNull(frame->b->ir, frame->core, ""));
  emit_nest(frame, pt_load_stored(node->input, pt_axes(node->input->graph, node->input->shape)),
            false);
  pt_scope scope = {0};
  pt_translator t = {frame, frame->b, &scope};
  emit_update_steps(&t, node, 0);
  pt_leave(&t);
  pt_end_if(frame->b, &first_core);
}
