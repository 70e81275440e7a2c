#include "codegen/update.h"

#include "codegen/lanes.h"
#include "codegen/translator.h"
#include "graph/linear.h"
#include "graph/segments.h"
#include "ops/patch.h"
#include "support/arithmetic.h"

/* What the steps along this axis and those inside it have in common. */
static void hoist_from_steps(pt_translator *t, const pt_update *update, int axis) {
  uint32_t unbound = (UINT32_C(1) << update->domain.rank) - (UINT32_C(1) << axis);
  pt_hoist(t, pt_lower_rule(t->b, update->condition), unbound);
  for (int i = 0; i < update->target.rank; i++)
    pt_hoist(t, pt_lower_rule(t->b, update->target.at[i]), unbound);
}

/* A row that is only copied, as into a cache, goes a word or a vector at a time. */
static int copied_lanes(const pt_builder *b, const pt_node *node, int axis) {
  const pt_update *update = &node->update;
  const pt_expr *load = node->value;
  if (axis + 1 < update->domain.rank || load->op != PT_OP_LOAD || load->tensor->packed_bits ||
      node->output->packed_bits || load->type == PT_BOOL || pt_update_loads(node, node->output) ||
      update->condition->variables >> axis & 1 || b->machine->optimization == PT_OPTIMIZE_NOTHING ||
      !pt_runs_along_last(update->target, axis) || !pt_runs_along_last(pt_load_index(load), axis))
    return 1;
  int64_t bytes = pt_max64(b->machine->target.vector_bytes, PT_ALIGNMENT);
  int64_t lanes =
      pt_gcd64(update->domain.dims[axis], pt_max64(bytes / pt_type_bytes(load->type), 1));
  return lanes < PT_FEWEST_LANES ? 1 : (int)lanes;
}

static void emit_store(pt_translator *t, const pt_tensor *output, pt_index target, pt_expr *value) {
  for (int i = 0; i < target.rank; i++)
    target.at[i] = pt_lower_rule(t->b, target.at[i]);
  pt_translate_store(t, output, target, pt_translate(t, pt_lower_rule(t->b, value)));
}

/* Where the rule next changes its form after the index `begin`, or `end` if that is sooner. */
static int64_t next_cut(pt_expr *rule, int axis, int64_t begin, int64_t end) {
  pt_cut_list cuts = pt_find_cuts(rule, axis, end);
  for (int i = cuts.count - 1; i >= 0 && cuts.items[i] > begin; i--)
    end = cuts.items[i];
  pt_free(rule->graph->ctx, cuts.items);
  return end;
}

/* Steps `begin` to `end` - 1 of a round, which go to `failed` once their condition fails. */
static void emit_phase(pt_translator *t, const pt_node *node, int64_t begin, int64_t end,
                       LLVMBasicBlockRef failed) {
  pt_builder *b = t->b;
  int axis = node->update.domain.rank - 1;
  pt_loop loop = pt_loop_begin(b, "step", pt_i32(b, begin), pt_i32(b, end), 1);
  pt_scope scope;
  pt_enter(t, &scope, axis, loop.index, 1);
  pt_expr *condition = pt_rule_within(node->update.condition, axis, begin, end);
  pt_jump_unless(b, pt_translate(t, pt_lower_rule(b, condition)), failed);
  pt_index target = node->update.target;
  for (int i = 0; i < target.rank; i++)
    target.at[i] = pt_rule_within(target.at[i], axis, begin, end);
  emit_store(t, node->output, target, pt_rule_within(node->value, axis, begin, end));
  pt_leave(t);
  pt_loop_end(b, &loop);
}

/* A round is cut into phases, so that a step computes only its own side of each choice. */
static void emit_rounds(pt_translator *t, const pt_node *node) {
  pt_builder *b = t->b;
  const pt_update *update = &node->update;
  int axis = update->domain.rank - 1;
  int64_t steps = update->domain.dims[axis];
  pt_loop rounds =
      pt_loop_begin(b, "round", pt_i32(b, 0), pt_i32(b, update->domain.dims[axis - 1]), 1);
  pt_scope scope;
  pt_enter(t, &scope, axis - 1, rounds.index, 1);
  LLVMBasicBlockRef round_end = pt_label_create(b);
  for (int64_t begin = 0, end; begin < steps; begin = end) {
    end = next_cut(node->value, axis, begin, begin == 0 ? 1 : steps);
    end = next_cut(update->condition, axis, begin, end);
    emit_phase(t, node, begin, end, begin == 0 ? rounds.after : round_end);
  }
  pt_label_place(b, round_end);
  pt_leave(t);
  pt_loop_end(b, &rounds);
}

static void emit_steps(pt_translator *t, const pt_node *node, int axis) {
  pt_builder *b = t->b;
  const pt_update *update = &node->update;
  pt_scope scope;
  if (update->ends_early && axis == update->domain.rank - 2) {
    emit_rounds(t, node);
    return;
  }
  if (axis < update->domain.rank) {
    /* Otherwise a step may change what the next one loads. */
    if (!pt_update_loads(node, node->output) && pt_shape_count(update->domain) > 0)
      hoist_from_steps(t, update, axis);
    int lanes = copied_lanes(b, node, axis);
    pt_loop loop =
        pt_loop_begin(b, "step", pt_i32(b, 0), pt_i32(b, update->domain.dims[axis]), lanes);
    pt_enter(t, &scope, axis, loop.index, lanes);
    emit_steps(t, node, axis + 1);
    pt_leave(t);
    pt_loop_end(b, &loop);
    return;
  }
  pt_branch branch = pt_if(b, pt_translate(t, pt_lower_rule(b, update->condition)));
  pt_enter(t, &scope, -1, NULL, 1);
  emit_store(t, node->output, update->target, node->value);
  pt_leave(t);
  pt_end_if(b, &branch);
}

void pt_emit_update_steps(const pt_frame *frame) {
  pt_scope scope = {0};
  pt_translator t = {.frame = frame, .b = frame->b, .scope = &scope};
  emit_steps(&t, frame->kernel->node, 0);
  pt_leave(&t);
}
