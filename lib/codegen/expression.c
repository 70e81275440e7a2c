#include "codegen/translator.h"

#include "codegen/lanes.h"
#include "elementary/elementary.h"
#include "graph/match.h"
#include "graph/operation.h"
#include "graph/traverse.h"
#include "ops/integer.h"
#include "target/cost.h"

void pt_enter(pt_translator *t, pt_scope *scope, int slot, LLVMValueRef value, int lanes) {
  *scope = (pt_scope){.outer = t->scope, .point = t->scope->point};
  t->scope = scope;
  if (slot < 0)
    return;
  scope->binds = UINT32_C(1) << slot;
  scope->point.variables[slot] = value;
  if (lanes > 1) {
    scope->point.lanes = lanes;
    scope->point.lane_slot = slot;
  } else if (slot == scope->point.lane_slot) {
    /* A nested reduction may count in the slot of the one that has the lanes. */
    scope->point.lanes = 1;
  }
}

void pt_leave(pt_translator *t) {
  pt_map_clear(t->b->ctx, &t->scope->values);
  t->scope = t->scope->outer;
}

/* Their expansions only gain in accuracy where products are not rounded. A model's own arithmetic
 * is never fused, since a Floor or a comparison could tell. */
static const uint64_t fused_functions =
    UINT64_C(1) << PT_OP_EXP | UINT64_C(1) << PT_OP_EXPM1 | UINT64_C(1) << PT_OP_TANH;

static const uint64_t fpu_operations = UINT64_C(1) << PT_OP_SQRT | UINT64_C(1) << PT_OP_MUL;

/* TFLite's also takes one from a negative number. */
static bool is_rounding_shift(const pt_expr *e) {
  if (e->op != PT_OP_SHR || e->operands[1]->range.low < 0 || e->operands[1]->range.high >= 31)
    return false;
  const pt_expr *sum = e->operands[0];
  return pt_has_constant(sum, PT_OP_ADD) ||
         (sum->op == PT_OP_SUB && sum->operands[0]->op == PT_OP_ADD);
}

/* clamp(x) + zero point, as clamp(x + zero point): the bounds are then those of a type, which one
 * instruction saturates to, and the addition joins that of a rounding shift. */
static pt_expr *clamp_last(pt_expr *e, void *user) {
  (void)user;
  if (e->type != PT_I32 || !pt_has_constant(e, PT_OP_ADD) || !pt_is_clamp(e->operands[0]) ||
      !pt_never_wraps(e))
    return e;
  pt_expr *x = e->operands[0], *zero = e->operands[1];
  pt_range bounds = e->range;
  while (pt_is_clamp(x))
    x = x->operands[0];
  pt_expr *moved = pt_exact(PT_OP_ADD, x, zero);
  if (is_rounding_shift(x)) {
    pt_expr *raised = pt_shift_by(PT_OP_SHL, pt_cast(PT_I64, zero), x->operands[1]);
    if (pt_range_fits(raised->range, PT_I32))
      raised = pt_shift_by(PT_OP_SHL, zero, x->operands[1]);
    pt_expr *sum = pt_exact(PT_OP_ADD, x->operands[0], raised);
    moved = sum->type == PT_I32 ? pt_binary(PT_OP_SHR, sum, x->operands[1]) : moved;
  }
  return moved->type == PT_I32 ? pt_clamp(moved, pt_like(e, bounds.low), pt_like(e, bounds.high))
                               : e;
}

pt_expr *pt_lower_rule(const pt_builder *b, pt_expr *rule) {
  const pt_target *target = &b->machine->target;
  /* An FPU may round as it converts. Any other ROUND is expanded when it is translated. */
  uint64_t keep = target->has_f32 ? fpu_operations | UINT64_C(1) << PT_OP_ROUND : 0;
  rule = pt_transform(rule, clamp_last, NULL);
  return pt_expand_elementary(rule, target->has_vector_f32 ? keep | fused_functions : keep);
}

int pt_best_lanes(const pt_translator *t, pt_expr *rule, int slot) {
  const pt_node *node = t->frame->kernel->node;
  if (node->rule_keeps_subnormals || node->sum_keeps_subnormals)
    return 1;
  return pt_rule_lanes(t->b->machine, rule, slot);
}

int pt_best_copies(const pt_translator *t, pt_expr *body, int64_t extent, int64_t trips) {
  double runs = (double)pt_tensor_count(t->frame->kernel->node->output) * (double)trips;
  return pt_loop_copies(t->b->machine, body, extent, runs);
}

uint32_t pt_lane_variables(const pt_translator *t) {
  const pt_point *point = &t->scope->point;
  if (point->lanes <= 1)
    return 0;
  LLVMValueRef sum = point->variables[PT_SLOT_SUM];
  uint32_t variables = UINT32_C(1) << point->lane_slot;
  if (sum && LLVMGetTypeKind(LLVMTypeOf(sum)) == LLVMVectorTypeKind)
    variables |= UINT32_C(1) << PT_SLOT_SUM;
  return variables;
}

int pt_lanes_of(const pt_translator *t, const pt_expr *e) {
  return e->variables & pt_lane_variables(t) ? t->scope->point.lanes : 1;
}

LLVMValueRef pt_constant_value(pt_builder *b, pt_type type, pt_scalar value, int lanes) {
  LLVMTypeRef element = pt_llvm_type(b, type, 1);
  if (type == PT_F32 || type == PT_F64)
    return pt_splat(b, LLVMConstReal(element, value.f), lanes);
  uint64_t mask = UINT64_MAX >> (64 - LLVMGetIntTypeWidth(element));
  return pt_splat(b, LLVMConstInt(element, pt_scalar_bits(type, value) & mask, false), lanes);
}

static LLVMValueRef translate_variable(pt_translator *t, const pt_expr *e) {
  LLVMValueRef value = t->scope->point.variables[e->slot], offsets[PT_MAX_LANES];
  int lanes = pt_lanes_of(t, e);
  assert(value && lanes <= PT_MAX_LANES);
  if (lanes == 1 || e->slot == PT_SLOT_SUM)
    return value;
  for (int lane = 0; lane < lanes; lane++)
    offsets[lane] = pt_i32(t->b, lane);
  return pt_build_add(t->b, pt_splat(t->b, value, lanes),
                      LLVMConstVector(offsets, (unsigned)lanes));
}

static void translate_into(pt_translator *t, pt_local result, pt_expr *e, int lanes) {
  pt_scope scope;
  pt_enter(t, &scope, -1, NULL, 1);
  pt_local_set(t->b, result, pt_splat(t->b, pt_translate(t, e), lanes));
  pt_leave(t);
}

/* For a select of which one side is a whole loop. */
static LLVMValueRef translate_as_branch(pt_translator *t, pt_expr *e) {
  int lanes = pt_lanes_of(t, e);
  pt_local result = pt_local_create(t->b, LLVMGetPoison(pt_llvm_type(t->b, e->type, lanes)));
  pt_branch branch = pt_if(t->b, pt_translate(t, e->operands[0]));
  translate_into(t, result, e->operands[1], lanes);
  pt_else(t->b, &branch);
  translate_into(t, result, e->operands[2], lanes);
  pt_end_if(t->b, &branch);
  return pt_local_get(t->b, result);
}

static LLVMValueRef known_value(const pt_translator *t, const pt_expr *e) {
  for (const pt_scope *scope = t->scope; scope; scope = scope->outer) {
    LLVMValueRef value = pt_map_get(&scope->values, e);
    if (value || scope->binds & e->variables)
      return value;
  }
  return NULL;
}

static bool still_reduces(const pt_translator *t, const pt_expr *e) {
  return e->reduces && !known_value(t, e);
}

static LLVMValueRef translate_compound(pt_translator *t, const pt_expr *e) {
  const pt_machine *machine = t->b->machine;
  const pt_codegen_hooks *hooks = machine->target.codegen;
  if (!hooks || !hooks->compound || machine->optimization == PT_OPTIMIZE_NOTHING)
    return NULL;
  return hooks->compound(t, e);
}

static LLVMValueRef translate_fused(pt_translator *t, pt_expr *function) {
  t->b->may_fuse = true;
  LLVMValueRef value = pt_translate(t, pt_expand_operation(function, fpu_operations));
  t->b->may_fuse = false;
  return value;
}

static LLVMValueRef translate_anew(pt_translator *t, pt_expr *e) {
  if (e->op == PT_OP_CONSTANT)
    return pt_constant_value(t->b, e->type, e->constant, 1);
  if (e->op == PT_OP_VARIABLE)
    return translate_variable(t, e);
  if (e->op == PT_OP_LOAD)
    return pt_translate_load(t, e);
  if (pt_is_reduction(e))
    return pt_translate_reduction(t, e);
  LLVMValueRef compound = translate_compound(t, e);
  if (compound)
    return compound;
  /* What the condition needs is at hand on both sides, so it comes first. */
  pt_translate(t, e->operands[0]);
  if (fused_functions >> e->op & 1)
    return translate_fused(t, e);
  if (e->op == PT_OP_ROUND)
    return pt_translate(t, pt_expand_operation(e, fpu_operations));
  if (e->op == PT_OP_SELECT && pt_lanes_of(t, e->operands[0]) == 1 &&
      (still_reduces(t, e->operands[1]) || still_reduces(t, e->operands[2])) &&
      !e->operands[0]->reduces)
    return translate_as_branch(t, e);
  LLVMValueRef operands[3];
  int lanes = pt_lanes_of(t, e);
  for (int i = 0; i < e->operand_count; i++)
    operands[i] = pt_splat(t->b, pt_translate(t, e->operands[i]), lanes);
  return pt_translate_operation(t->b, e, operands, lanes);
}

LLVMValueRef pt_translate(pt_translator *t, pt_expr *e) {
  LLVMValueRef value = known_value(t, e);
  if (!value) {
    value = translate_anew(t, e);
    pt_map_put(t->b->ctx, &t->scope->values, e, value);
  }
  return value;
}

static void hoist(pt_translator *t, pt_expr *e, uint32_t unbound, pt_map *seen) {
  /* LLVM moves plain arithmetic itself; it cannot move loops, nor loads past a store. */
  if (!(e->loads || e->reduces) || pt_map_get(seen, e))
    return;
  pt_map_put(t->b->ctx, seen, e, e);
  if (!(e->variables & unbound)) {
    pt_translate(t, e);
    return;
  }
  if (pt_is_reduction(e))
    unbound |= e->operands[0]->variables;
  for (int i = 0; i < e->operand_count; i++)
    hoist(t, e->operands[i], unbound, seen);
}

void pt_hoist(pt_translator *t, pt_expr *e, uint32_t unbound) {
  pt_map seen = {0};
  hoist(t, e, unbound, &seen);
  pt_map_clear(t->b->ctx, &seen);
}

static LLVMValueRef emit_lane_by_lane(const pt_frame *frame, pt_expr *rule, const pt_point *point) {
  pt_builder *b = frame->b;
  LLVMValueRef sums = point->variables[PT_SLOT_SUM];
  LLVMValueRef result = LLVMGetPoison(pt_llvm_type(b, rule->type, point->lanes));
  for (int lane = 0; lane < point->lanes; lane++) {
    pt_point one = *point;
    one.lanes = 1;
    one.variables[one.lane_slot] = pt_build_affine(b, one.variables[one.lane_slot], 1, lane);
    if (sums && LLVMGetTypeKind(LLVMTypeOf(sums)) == LLVMVectorTypeKind) {
      LLVMValueRef sum = LLVMBuildExtractElement(b->ir, sums, pt_i32(b, lane), "");
      /* Without a fence, LLVM may move operations back into the vector. */
      if (LLVMTypeOf(sum) == b->f32)
        sum = pt_build_intrinsic(b, "llvm.arithmetic.fence", &b->f32, 1, &sum, 1);
      one.variables[PT_SLOT_SUM] = sum;
    }
    result =
        LLVMBuildInsertElement(b->ir, result, pt_emit_rule(frame, rule, &one), pt_i32(b, lane), "");
  }
  return result;
}

LLVMValueRef pt_emit_rule(const pt_frame *frame, pt_expr *rule, const pt_point *point) {
  if (point->lanes > 1 && frame->kernel->node->rule_keeps_subnormals)
    return emit_lane_by_lane(frame, rule, point);
  pt_scope scope = {.point = *point};
  pt_translator t = {.frame = frame, .b = frame->b, .scope = &scope};
  LLVMValueRef value = pt_translate(&t, pt_lower_rule(frame->b, rule));
  pt_leave(&t);
  return pt_splat(frame->b, value, point->lanes);
}

void pt_emit_store(const pt_frame *frame, const pt_tensor *tensor, pt_index index,
                   const pt_point *point, LLVMValueRef value) {
  pt_scope scope = {.point = *point};
  pt_translator t = {.frame = frame, .b = frame->b, .scope = &scope};
  pt_translate_store(&t, tensor, index, value);
  pt_leave(&t);
}

LLVMValueRef pt_load_address(const pt_frame *frame, const pt_expr *load, pt_point point) {
  point.lanes = 1;
  LLVMValueRef index[PT_MAX_RANK];
  for (int dim = 0; dim < load->operand_count; dim++)
    index[dim] = pt_emit_rule(frame, load->operands[dim], &point);
  return pt_buffer_address(frame->b, pt_frame_buffer(frame, load->tensor), index);
}
