#include "target/cost.h"

#include "graph/linear.h"
#include "graph/match.h"
#include "graph/traverse.h"
#include "support/arithmetic.h"

#include <math.h>
#include <stdlib.h>

/* Rough figures for a small in-order core, the same for every target. They are not measured. */
enum {
  SOFT_FLOAT_CYCLES = 50,
  ELEMENTARY_OPERATIONS = 20, /* in an exp, a log or the like */
  DIVISION_CYCLES = 12,
  LOAD_CYCLES = 2,
  OPERATIONS_FOR_64_BITS = 3,
  LANE_CYCLES = 2,    /* to move one lane out of a vector and back */
  STRIDED_CYCLES = 4, /* the same, with an address of its own */
  FEWEST_BYTES = 8,   /* in a vector of them */
};
/* From instruction counts and code sizes on Cortex-M4. */
enum {
  LOOP_COPIES = 4,
  LONGEST_COPIED = 24,  /* cycles of a body */
  RUNS_FOR_A_CYCLE = 8, /* of a body, to repay its code */
};
#define VECTOR_SHARE 0.75 /* vectors are used where they take less than this of the scalar time */

int64_t pt_whole_cycles(double cycles) { return (int64_t)fmin(cycles, 1e15); }

static bool is_soft_float(const pt_target *target, pt_type type) {
  return pt_type_is_float(type) && !(type == PT_F64 ? target->has_f64 : target->has_f32);
}

static double operation_cycles(const pt_target *target, const pt_expr *e) {
  /* Linear positions become pointer increments. */
  if (e->op <= PT_OP_VARIABLE ||
      (e->type == PT_INDEX && (e->op == PT_OP_ADD || e->op == PT_OP_MUL)))
    return 0;
  if (e->op == PT_OP_LOAD)
    return LOAD_CYCLES;
  double cycles = 1;
  if (e->op >= PT_OP_FLOOR && !pt_is_reduction(e))
    cycles = ELEMENTARY_OPERATIONS;
  else if (e->op == PT_OP_DIV || e->op == PT_OP_REM)
    cycles = DIVISION_CYCLES;
  if (is_soft_float(target, e->type) || is_soft_float(target, e->operands[0]->type))
    return cycles * SOFT_FLOAT_CYCLES;
  return pt_type_bits(e->type) > 32 ? OPERATIONS_FOR_64_BITS * cycles : cycles;
}

/* In elements, from one lane to the next; 0 unless it is even. */
static int64_t lane_step(const pt_expr *load, int slot) {
  int64_t step;
  pt_expr *position = pt_flatten_index(load->graph, load->tensor->shape, pt_load_index(load));
  return !load->tensor->packed_bits && pt_linear_step(position, slot, &step) ? step : 0;
}

/* The bytes of a lane that holds the offsets with which `e` gathers elements that lie apart; 0 if
 * it does not. A reduction is better off with lanes along its own terms. */
static int64_t gathering_bytes(const pt_target *target, pt_expr_list parts, const pt_expr *e,
                               int slot) {
  bool may_gather = target->has_vector_lookup && e->op == PT_OP_LOAD && slot < PT_SLOT_COUNTER &&
                    !parts.items[parts.count - 1]->reduces && pt_type_bytes(e->type) <= 4;
  int64_t step = may_gather ? lane_step(e, slot) : 0;
  if (step == 0 || step == 1)
    return 0;
  int64_t bytes = pt_type_bytes(e->type), step_bytes = llabs(step) * bytes;
  while (bytes < 4 && (target->vector_bytes / bytes - 1) * step_bytes >> 8 * bytes)
    bytes *= 2;
  return bytes;
}

static bool has_long_vectors(const pt_target *target) {
  return target->has_f64 && target->has_vector_f32 && target->vector_register_bits == 0;
}

static bool has_vector_form(const pt_target *target, const pt_expr *e, int slot) {
  if (e->op == PT_OP_LOAD)
    return lane_step(e, slot) == 1;
  pt_type type = e->operand_count ? e->operands[e->operand_count - 1]->type : e->type;
  if (pt_type_bits(type) > 32 || pt_type_bits(e->type) > 32)
    return has_long_vectors(target);
  if (pt_type_is_float(type) || pt_type_is_float(e->type))
    return target->has_vector_f32;
  return (e->op != PT_OP_DIV && e->op != PT_OP_REM) || e->operands[1]->op == PT_OP_CONSTANT;
}

static double lane_move_cycles(const pt_expr *e, int slot) {
  bool is_strided = e->op == PT_OP_LOAD && !pt_is_lookup(pt_load_index(e), UINT32_C(1) << slot);
  return is_strided ? STRIDED_CYCLES : LANE_CYCLES;
}

/* Cycles for `lanes` elements. A part without a vector form is done lane by lane, with moves. */
static double cycles_for(const pt_target *target, pt_expr_list parts, int slot, int lanes) {
  pt_loop_trips loops = pt_loop_trips_of(parts);
  double total = PT_LOOP_CYCLES;
  for (int i = 0; i < parts.count; i++) {
    const pt_expr *e = parts.items[i];
    double cycles = operation_cycles(target, e);
    if (lanes > 1 && gathering_bytes(target, parts, e, slot) > 0)
      cycles += lanes;
    else if (lanes > 1 && cycles > 0 && e->variables >> slot & 1 &&
             !has_vector_form(target, e, slot))
      cycles = (cycles + lane_move_cycles(e, slot)) * lanes;
    total += (cycles + (pt_is_reduction(e) ? PT_LOOP_CYCLES : 0)) * pt_repetitions(&loops, e);
  }
  return total;
}

double pt_rule_cycles(const pt_target *target, pt_expr *rule) {
  pt_expr_list parts = pt_expr_parts(rule);
  double cycles = cycles_for(target, parts, 0, 1);
  pt_free(rule->graph->ctx, parts.items);
  return cycles;
}

static pt_expr *in_words(pt_expr *e) {
  if (e->type != PT_I64 || (e->op != PT_OP_ADD && e->op != PT_OP_MUL))
    return pt_cast(PT_I32, e);
  return pt_binary(e->op, in_words(e->operands[0]), in_words(e->operands[1]));
}

/* As the operations on words that it roughly costs. */
static pt_expr *shorten_product(pt_expr *e, void *user) {
  (void)user;
  pt_rounded_product product;
  if (e->type == PT_I64 && pt_match_rounded_product(e, &product) && pt_raise_product(&product, 31))
    return pt_cast(PT_I64, pt_mul(product.x, product.y));
  if (pt_is_cut_from_long_sum(e))
    return pt_cast(PT_I64, pt_with(PT_OP_XOR, in_words(e->operands[0]), 1));
  return e;
}

/* A byte that a byte looks up, as one operation on that byte: its index needs no wider lanes. */
static pt_expr *shorten_lookup(pt_expr *e, void *user) {
  (void)user;
  if (e->op != PT_OP_LOAD || e->operand_count != 1 || pt_type_bytes(e->type) != 1 ||
      e->tensor->packed_bits || pt_tensor_count(e->tensor) > 256)
    return e;
  pt_expr *index = pt_without_lossless_casts(e->operands[0]);
  if (pt_has_constant(index, PT_OP_ADD))
    index = pt_without_lossless_casts(index->operands[0]);
  return pt_type_bits(index->type) == 8 ? pt_cast(e->type, pt_not(index)) : e;
}

int pt_rule_lanes(const pt_machine *machine, pt_expr *rule, int slot) {
  const pt_target *target = &machine->target;
  if (target->vector_bytes == 0 || machine->optimization == PT_OPTIMIZE_NOTHING)
    return 1;
  if (target->has_vector_long_products)
    rule = pt_transform(rule, shorten_product, NULL);
  if (target->has_vector_lookup)
    rule = pt_transform(rule, shorten_lookup, NULL);
  pt_expr_list parts = pt_expr_parts(rule);
  int64_t widest = pt_type_bytes(rule->type);
  for (int i = 0; i < parts.count; i++) {
    const pt_expr *e = parts.items[i];
    if (e->variables >> slot & 1 && operation_cycles(target, e) > 0)
      widest = pt_max64(widest, pt_type_bytes(e->type));
    widest = pt_max64(widest, gathering_bytes(target, parts, e, slot));
  }
  /* Without vectors of them, 64-bit parts go lane by lane however many lanes there are. */
  bool ignores_long_parts = !has_long_vectors(target) || pt_type_bytes(rule->type) == 1;
  /* But where registers form groups, LLVM would move those parts in a group twice as large. */
  if (ignores_long_parts && target->vector_register_bits == 0)
    widest = pt_min64(widest, 4);
  assert(widest > 0);
  int lanes = (int)(target->vector_bytes / widest);
  /* Only where bytes are widened as they are loaded is a vector of four of them cheap. */
  if (pt_type_bytes(rule->type) == 1 && target->vector_bytes >= FEWEST_BYTES &&
      !target->has_vector_lookup && !rule->reduces)
    lanes = (int)pt_max64(lanes, FEWEST_BYTES);
  bool pays = lanes > 1 && cycles_for(target, parts, slot, lanes) <
                               VECTOR_SHARE * lanes * cycles_for(target, parts, slot, 1);
  pt_free(rule->graph->ctx, parts.items);
  return pays ? lanes : 1;
}

int pt_loop_copies(const pt_machine *machine, pt_expr *body, int64_t extent, double runs) {
  if (machine->target.vector_bytes != 0 || machine->optimization != PT_OPTIMIZE_SPEED ||
      body->reduces || extent < 2 * LOOP_COPIES)
    return 1;
  double cycles = pt_rule_cycles(&machine->target, body);
  return cycles <= LONGEST_COPIED && runs >= RUNS_FOR_A_CYCLE * cycles ? LOOP_COPIES : 1;
}

int pt_innermost_axis(pt_shape shape) {
  int axis = shape.rank - 1;
  while (axis >= 0 && shape.dims[axis] == 1)
    axis--;
  return axis;
}
