#include "codegen/loops.h"

#include "codegen/body.h"
#include "codegen/lanes.h"
#include "codegen/levels.h"
#include "codegen/memory.h"
#include "codegen/update.h"
#include "graph/segments.h"
#include "support/arithmetic.h"
#include "target/packed_lanes.h"
#include "target/unroll.h"

/* Rules of thumb, with no measurement behind them. */
enum {
  MAX_COPIES = 256, /* of a rule's code: past these, inner loops are not cut at their borders */
  THIN_SEGMENT = 4, /* one with less than 1 / this of its axis is not cut further inside */
};

/* `copies` is how many of the code this level and those inside it may still make by cutting. */
static void emit_level(pt_loop_nest *nest, int index, pt_expr *rule, int copies);

static void emit_loop(pt_loop_nest *nest, int index, pt_expr *rule, const pt_loop_level *level,
                      int lanes, int copies) {
  pt_loop loop = pt_loop_begin(nest->translator.b, "axis", level->begin, level->end, lanes);
  if (index == 0 && !nest->unrolled)
    loop.copies = pt_best_copies(&nest->translator, rule, level->extent, 1);
  pt_scope scope;
  pt_enter(&nest->translator, &scope, level->axis, loop.index, lanes);
  emit_level(nest, index - 1, rule, copies);
  pt_leave(&nest->translator);
  pt_loop_end(nest->translator.b, &loop);
}

/* False unless a vector's elements fill whole bytes of the packed output. */
static bool emit_packing_loop(pt_loop_nest *nest, pt_expr *rule, const pt_loop_level *level) {
  pt_translator *t = &nest->translator;
  int lanes = pt_packing_lanes(t->b->machine, t->frame->kernel->node, rule, level->unit);
  if (lanes == 1 || level->axis != nest->output->shape.rank - 1 || level->merged)
    return false;
  pt_loop loop = pt_loop_begin(t->b, "axis", level->begin, level->end, lanes);
  pt_scope scope;
  pt_enter(t, &scope, level->axis, loop.index, lanes);
  t->fills_bytes = true;
  pt_store_whole_bytes(t, nest->output, nest->position, pt_translate(t, rule));
  t->fills_bytes = false;
  pt_leave(t);
  pt_loop_end(t->b, &loop);
  return true;
}

/* Without vectors, a row that is only copied or filled still goes a word at a time. */
static int word_lanes(const pt_loop_nest *nest, const pt_expr *rule, int axis) {
  const pt_frame *frame = nest->translator.frame;
  const pt_machine *machine = frame->b->machine;
  int64_t bytes = pt_type_bytes(rule->type), from = bytes, to = 0;
  if (!machine->target.allows_unaligned || machine->optimization != PT_OPTIMIZE_SPEED ||
      bytes >= PT_ALIGNMENT || rule->type == PT_BOOL || nest->unrolled ||
      !pt_byte_step(&frame->operands[0], nest->position, axis, &to))
    return 1;
  bool is_row =
      rule->op == PT_OP_CONSTANT ||
      (rule->op == PT_OP_LOAD && !rule->tensor->packed_bits &&
       pt_byte_step(pt_frame_buffer(frame, rule->tensor), pt_load_index(rule), axis, &from));
  return is_row && from == bytes && to == bytes ? (int)(PT_ALIGNMENT / bytes) : 1;
}

static LLVMValueRef round_down(pt_builder *b, LLVMValueRef length, int step) {
  bool is_power_of_two = (step & (step - 1)) == 0;
  if (is_power_of_two)
    return LLVMBuildAnd(b->ir, length, pt_i32(b, -step), "");
  return pt_build_affine(b, LLVMBuildUDiv(b->ir, length, pt_i32(b, step), ""), step, 0);
}

/* Cuts the level to a multiple of `step`, and returns what is left of it. */
static pt_loop_level cut_to_multiple(pt_builder *b, pt_loop_level *level, int step) {
  pt_loop_level rest = *level;
  if (level->unit % step != 0) {
    LLVMValueRef length = pt_build_sub(b, level->end, level->begin);
    level->end = pt_build_add(b, level->begin, round_down(b, length, step));
  }
  rest.begin = level->end;
  return rest;
}

static void emit_elements(pt_loop_nest *nest, pt_expr *rule, const pt_loop_level *outer,
                          const pt_loop_level *inner) {
  if (outer->begin == outer->end || inner->begin == inner->end)
    return;
  pt_loop loop = pt_loop_begin(nest->translator.b, "axis", outer->begin, outer->end, 1);
  pt_scope scope;
  pt_enter(&nest->translator, &scope, outer->axis, loop.index, 1);
  emit_loop(nest, 0, rule, inner, 1, 0);
  pt_leave(&nest->translator);
  pt_loop_end(nest->translator.b, &loop);
}

/* The two innermost levels, of which `outer` stands for the second. */
static void emit_squares(pt_loop_nest *nest, pt_expr *rule, pt_loop_level outer) {
  pt_builder *b = nest->translator.b;
  pt_transposition transposition = pt_level_transposition(nest, rule, 1);
  int side = pt_square_side(nest, rule, 1);
  pt_loop_level inner = nest->levels[0];
  pt_loop_level outer_rest = cut_to_multiple(b, &outer, side);
  pt_loop_level inner_rest = cut_to_multiple(b, &inner, side);
  pt_loop rows = pt_loop_begin(b, "squares", outer.begin, outer.end, side);
  pt_loop columns = pt_loop_begin(b, "square", inner.begin, inner.end, side);
  pt_transpose_square(&nest->translator, &transposition, columns.index, rows.index);
  pt_loop_end(b, &columns);
  pt_loop_end(b, &rows);
  emit_elements(nest, rule, &outer, &inner_rest);
  emit_elements(nest, rule, &outer_rest, &nest->levels[0]);
}

static int largest_divisor(int64_t number, int most) {
  while (number % most != 0)
    most--;
  return most;
}

/* Where a vector has any number of lanes, what the whole ones leave is a shorter vector. */
static void emit_with_any_lanes(pt_loop_nest *nest, pt_expr *rule, pt_loop_level level, int most) {
  pt_builder *b = nest->translator.b;
  LLVMValueRef length = pt_build_sub(b, level.end, level.begin);
  int lanes = (int)pt_min64(most, level.extent), rest_lanes;
  if (LLVMIsConstant(length)) {
    rest_lanes = (int)(pt_max64(LLVMConstIntGetSExtValue(length), 0) % lanes);
  } else {
    rest_lanes = largest_divisor(level.unit, lanes);
    lanes -= lanes % rest_lanes;
    rest_lanes = level.unit % lanes == 0 ? 0 : rest_lanes;
  }
  if (rest_lanes == 0) {
    emit_loop(nest, 0, rule, &level, lanes, 0);
    return;
  }
  pt_loop_level rest = cut_to_multiple(b, &level, lanes);
  emit_loop(nest, 0, rule, &level, lanes, 0);
  emit_loop(nest, 0, rule, &rest, rest_lanes, 0);
}

static void emit_innermost(pt_loop_nest *nest, pt_expr *rule, pt_loop_level level) {
  pt_builder *b = nest->translator.b;
  pt_innermost_loop loop = {.output = nest->output,
                            .position = nest->position,
                            .rule = rule,
                            .axis = level.axis,
                            .begin = level.begin,
                            .end = level.end,
                            .extent = level.extent,
                            .unit = level.unit};
  if (pt_has_own_loops(b) && !nest->unrolled &&
      b->machine->target.codegen->innermost_loop(&nest->translator, &loop))
    return;
  if (nest->output->packed_bits && emit_packing_loop(nest, rule, &level))
    return;
  int lanes = nest->output->packed_bits ? 1 : pt_best_lanes(&nest->translator, rule, level.axis);
  if (lanes == 1 && nest->unrolled)
    lanes = pt_unrolled_lanes(b->machine, nest->translator.frame->kernel->node);
  if (b->machine->target.vector_bytes == 0 && !nest->output->packed_bits &&
      level.extent >= PT_ALIGNMENT)
    lanes = word_lanes(nest, rule, level.axis);
  if (lanes > 1 && b->machine->target.vector_register_bits > 0) {
    emit_with_any_lanes(nest, rule, level, lanes);
    return;
  }
  while (lanes > level.extent)
    lanes /= 2;
  if (lanes < PT_FEWEST_LANES &&
      lanes * pt_type_bytes(rule->type) < b->machine->target.vector_bytes)
    lanes = 1;
  pt_loop_level rest = cut_to_multiple(b, &level, lanes);
  emit_loop(nest, 0, rule, &level, lanes, 0);
  int rest_lanes = (int)pt_gcd64(level.unit, lanes);
  if (rest_lanes < lanes)
    emit_loop(nest, 0, rule, &rest, rest_lanes < PT_FEWEST_LANES ? 1 : rest_lanes, 0);
}

static void emit_segment(pt_loop_nest *nest, int index, pt_expr *rule, pt_loop_level level,
                         int copies) {
  uint32_t unbound = nest->unrolled;
  for (int i = 0; i <= index; i++)
    unbound |= UINT32_C(1) << nest->levels[i].axis;
  /* A core or a box may have no part in this segment, and then not its operands either. */
  pt_branch branch =
      pt_if(nest->translator.b, pt_build_less(nest->translator.b, level.begin, level.end));
  pt_scope scope;
  pt_enter(&nest->translator, &scope, -1, NULL, 1);
  pt_hoist(&nest->translator, rule, unbound);
  if (index == 0)
    emit_innermost(nest, rule, level);
  else if (index == 1 && pt_square_side(nest, rule, 1) > 1)
    emit_squares(nest, rule, level);
  else
    emit_loop(nest, index, rule, &level, 1, copies);
  pt_leave(&nest->translator);
  pt_end_if(nest->translator.b, &branch);
}

static void emit_level(pt_loop_nest *nest, int index, pt_expr *rule, int copies) {
  pt_builder *b = nest->translator.b;
  if (index < 0) {
    pt_emit_body(&nest->translator, nest->output, rule, nest->unrolled);
    return;
  }
  const pt_loop_level *level = &nest->levels[index];
  if (level->merged || copies == 0) {
    emit_segment(nest, index, rule, *level, copies);
    return;
  }
  int64_t extent = nest->output->shape.dims[level->axis];
  pt_cut_list cuts = pt_find_cuts(rule, level->axis, extent);
  for (int i = 0; i + 1 < cuts.count; i++) {
    int64_t first = cuts.items[i], last = cuts.items[i + 1];
    pt_loop_level part = *level;
    if (cuts.count > 2) {
      part.begin = pt_build_max(b, level->begin, pt_i32(b, first));
      part.end = pt_build_min(b, level->end, pt_i32(b, last));
      part.extent = pt_min64(level->extent, last - first);
      part.unit = pt_gcd64(level->unit, pt_gcd64(first, last));
    }
    /* A thin border is not worth more copies of the code. */
    bool is_thin = THIN_SEGMENT * (last - first) < extent;
    emit_segment(nest, index, pt_rule_within(rule, level->axis, first, last), part,
                 is_thin ? 0 : copies / (cuts.count - 1));
  }
  pt_free(b->ctx, cuts.items);
}

static void emit_nest(const pt_frame *frame, pt_expr *rule, bool shared) {
  pt_builder *b = frame->b;
  const pt_tensor *output = frame->operands[0].tensor;
  pt_scope scope = {0};
  pt_loop_nest nest = {.translator = {.frame = frame, .b = b, .scope = &scope},
                       .output = output,
                       .position = pt_axes(output->graph, output->shape)};
  rule = pt_lower_rule(b, rule);
  pt_arrange_levels(&nest, rule);
  bool every_core = !shared || pt_share_level(&nest);
  pt_branch branch =
      pt_if(b, every_core ? LLVMConstAllOnes(b->i1) : LLVMBuildIsNull(b->ir, frame->core, ""));
  emit_level(&nest, nest.depth - 1, rule,
             b->machine->optimization == PT_OPTIMIZE_SPEED ? MAX_COPIES : 0);
  pt_end_if(b, &branch);
  pt_leave(&nest.translator);
}

void pt_emit_loops(pt_frame *frame) {
  const pt_node *node = frame->kernel->node;
  if (node->kind != PT_NODE_UPDATE) {
    emit_nest(frame, pt_node_rule(node), true);
    return;
  }
  pt_branch first_core = pt_if(frame->b, LLVMBuildIsNull(frame->b->ir, frame->core, ""));
  if (frame->kernel->operands.items[0].effect != PT_EFFECT_IN_OUT)
    emit_nest(frame, pt_load_stored(node->input, pt_axes(node->input->graph, node->input->shape)),
              false);
  pt_emit_update_steps(frame);
  pt_end_if(frame->b, &first_core);
}
