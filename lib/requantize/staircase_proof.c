/* A monotone part takes its extremes at the ends of an interval of sums. So evaluating every part
 * at both ends shows that none wraps, and gives the signs that decide which way its users move.
 * Where that proves nothing, as for a select on the sign, the interval is cut where a two-valued
 * part changes. */
#include "requantize/staircase_proof.h"

#include "graph/match.h"
#include "graph/operation.h"
#include "graph/traverse.h"
#include "interpret/interpret.h"

#include <stdlib.h>

enum { MAX_CUTS = 2 * PT_MAX_STEPS };

typedef enum { DOWN = -1, FLAT, UP, UNKNOWN } trend;

typedef struct analyzed_part {
  const pt_expr *e;
  struct analyzed_part *operands[PT_MAX_RANK];
  pt_arithmetic arithmetic; /* of its first operand */
  pt_scalar ends[2];
  trend trend;
  bool is_strict; /* an integer that changes with every step of the sum, unless it is flat */
} analyzed_part;

struct pt_prover {
  pt_context *ctx;
  analyzed_part *parts;
  int count;
  int64_t variables[PT_SLOT_COUNT][2];

  /* Of the pieces proved so far, from the left. */
  int cuts;
  int64_t last_value;
  trend trend;
};

pt_prover *pt_prover_create(pt_expr *rule) {
  pt_context *ctx = rule->graph->ctx;
  pt_expr_list list = pt_expr_parts(rule);
  pt_prover *prover = PT_NEW(ctx, pt_prover);
  *prover = (pt_prover){
      .ctx = ctx, .parts = PT_NEW_ARRAY(ctx, analyzed_part, list.count), .count = list.count};
  pt_map by_expr = {0};
  for (int i = 0; i < list.count; i++) {
    analyzed_part *p = &prover->parts[i];
    p->e = list.items[i];
    p->arithmetic = pt_arithmetic_of(p->e->operand_count ? p->e->operands[0]->type : p->e->type);
    for (int k = 0; k < p->e->operand_count; k++)
      p->operands[k] = pt_map_get(&by_expr, p->e->operands[k]);
    pt_map_put(ctx, &by_expr, p->e, p);
  }
  pt_map_clear(ctx, &by_expr);
  pt_free(ctx, list.items);
  return prover;
}

void pt_prover_destroy(pt_prover *prover) {
  pt_free(prover->ctx, prover->parts);
  pt_free(prover->ctx, prover);
}

static trend together(trend a, trend b) {
  if (a == FLAT || a == b)
    return b;
  return b == FLAT ? a : UNKNOWN;
}
static trend times(trend a, trend sign) { return a == UNKNOWN ? a : (trend)(a * sign); }
static trend movement(double from, double to) { return (trend)((to > from) - (to < from)); }
static trend integer_movement(pt_int128 from, pt_int128 to) {
  return (trend)((to > from) - (to < from));
}

/* Rounded past 2^53, so good for its sign alone unless the part is a float. */
static double number(const analyzed_part *p, int end) {
  return pt_scalar_number(p->e->type, p->ends[end]);
}
static pt_int128 integer(const analyzed_part *p, int end) {
  return pt_scalar_integer(p->e->type, p->ends[end]);
}

static trend between_ends(const analyzed_part *p) {
  if (pt_type_is_float(p->e->type))
    return movement(number(p, 0), number(p, 1));
  return integer_movement(integer(p, 0), integer(p, 1));
}

static int64_t position(const analyzed_part *load, int end) {
  int64_t flat = 0;
  for (int k = 0; k < load->e->operand_count; k++)
    flat = flat * load->e->tensor->shape.dims[k] + load->operands[k]->ends[end].i;
  return flat;
}

static pt_scalar value_at(const pt_prover *prover, const analyzed_part *p, int end) {
  const pt_expr *e = p->e;
  switch (e->op) {
  case PT_OP_CONSTANT:
    return e->constant;
  case PT_OP_VARIABLE: {
    /* A counter may still hold a value of another reduction's. */
    int64_t value = prover->variables[e->slot][end];
    return (pt_scalar){.i = e->slot != PT_SLOT_SUM && value > e->last ? e->last : value};
  }
  case PT_OP_LOAD:
    return pt_scalar_read(e->type, pt_data(e->tensor), position(p, end));
  case PT_OP_CAST:
    return pt_scalar_cast(e->operands[0]->type, p->operands[0]->ends[end], e->type);
  case PT_OP_BITCAST:
    return pt_scalar_from_bits(e->type,
                               pt_scalar_bits(e->operands[0]->type, p->operands[0]->ends[end]));
  case PT_OP_SELECT:
    return p->operands[p->operands[0]->ends[end].i ? 1 : 2]->ends[end];
  default:
    return pt_apply(e->op, p->arithmetic, p->operands[0]->ends[end],
                    p->operands[e->operand_count - 1]->ends[end]);
  }
}

/* A table is monotone if its entries between the two ends are. */
static trend table_trend(const analyzed_part *p) {
  trend index = FLAT, entries = FLAT;
  for (int k = 0; k < p->e->operand_count; k++)
    index = together(index, p->operands[k]->trend);
  if (index == UNKNOWN)
    return UNKNOWN;
  for (int64_t at = position(p, 0), end = position(p, 1); at != end && entries != UNKNOWN;
       at += index) {
    double from = pt_data_real(p->e->tensor, at), to = pt_data_real(p->e->tensor, at + index);
    entries = isfinite(to) && fabs(to) < 0x1p53 ? together(entries, movement(from, to)) : UNKNOWN;
  }
  return entries;
}

static bool is_strict(const analyzed_part *p) {
  pt_opcode op = p->e->op;
  bool strict = op == PT_OP_VARIABLE || op == PT_OP_CAST || op == PT_OP_NEG || op == PT_OP_ADD ||
                op == PT_OP_SUB || op == PT_OP_MUL;
  int moving = 0;
  for (int k = 0; k < p->e->operand_count; k++) {
    if (p->operands[k]->trend != FLAT)
      moving++;
    strict &= p->operands[k]->trend == FLAT || p->operands[k]->is_strict;
  }
  return strict && moving <= 1 && !pt_type_is_float(p->e->type);
}

/* Which way the result moves if nothing wraps. */
static trend exact_trend(const analyzed_part *p) {
  if (p->e->op == PT_OP_LOAD)
    return table_trend(p);
  const analyzed_part *a = p->operands[0], *b = p->operands[p->e->operand_count - 1];
  /* Rounding to even: a bit, however it wavers, cannot undo a whole step. */
  if ((p->e->op == PT_OP_ADD || p->e->op == PT_OP_SUB) && a->is_strict && a->trend != FLAT &&
      b->e->range.high - b->e->range.low <= 1)
    return a->trend;
  switch (p->e->op) {
  case PT_OP_SELECT:
    return a->trend == FLAT ? p->operands[a->ends[0].i ? 1 : 2]->trend : UNKNOWN;
  case PT_OP_CAST:
    return p->e->type == PT_BOOL ? UNKNOWN : a->trend;
  case PT_OP_FLOOR:
  case PT_OP_ROUND:
    return a->trend;
  case PT_OP_NEG:
  case PT_OP_NOT:
    return times(a->trend, DOWN);
  case PT_OP_ABS:
    return times(a->trend, together(movement(0, number(a, 0)), movement(0, number(a, 1))));
  case PT_OP_ADD:
  case PT_OP_MIN:
  case PT_OP_MAX:
    return together(a->trend, b->trend);
  case PT_OP_AND:
  case PT_OP_OR:
    return p->e->type == PT_BOOL ? together(a->trend, b->trend) : UNKNOWN;
  case PT_OP_SUB:
    return together(a->trend, times(b->trend, DOWN));
  case PT_OP_LT:
  case PT_OP_LE:
    return together(times(a->trend, DOWN), b->trend);
  case PT_OP_MUL:
    if (a->trend == FLAT)
      return times(b->trend, movement(0, number(a, 0)));
    __attribute__((fallthrough));
  case PT_OP_DIV:
    return b->trend == FLAT ? times(a->trend, movement(0, number(b, 0))) : UNKNOWN;
  case PT_OP_SHL:
  case PT_OP_SHR:
    return b->trend == FLAT ? a->trend : UNKNOWN;
  default:
    return UNKNOWN;
  }
}

static bool overflows(const analyzed_part *p, int end) {
  const pt_expr *e = p->e;
  if (pt_type_is_float(e->type) || e->op == PT_OP_LOAD || e->op == PT_OP_SELECT)
    return !isfinite(number(p, end));
  const analyzed_part *first = p->operands[0], *last = p->operands[e->operand_count - 1];
  /* An integer that is made from floats saturates. */
  if (p->arithmetic.is_float)
    return !isfinite(number(first, end)) || !isfinite(number(last, end));
  pt_int128 result = integer(p, end), a = integer(first, end), b = integer(last, end);
  switch (e->op) {
  case PT_OP_CAST:
    return result != a;
  case PT_OP_NEG:
    return result != -a;
  case PT_OP_ABS:
    return result != (a < 0 ? -a : a);
  case PT_OP_ADD:
    return result != a + b;
  case PT_OP_SUB:
    return result != a - b;
  case PT_OP_MUL:
    /* A product of two u64 may be beyond 128 bits. */
    return fabs(number(first, end) * number(last, end)) > 0x1p65 || result != a * b;
  case PT_OP_DIV:
    return b == -1 && result != -a;
  case PT_OP_SHL:
    return b < 0 || b >= 64 || result != a * ((pt_int128)1 << (int)b);
  default:
    return false;
  }
}

static trend trend_of(const analyzed_part *p) {
  if (p->e->op == PT_OP_VARIABLE)
    return between_ends(p);
  bool moves = false;
  for (int k = 0; k < p->e->operand_count; k++)
    moves |= p->operands[k]->trend != FLAT;
  if (!moves)
    return FLAT;
  if (exact_trend(p) == UNKNOWN || overflows(p, 0) || overflows(p, 1))
    return UNKNOWN;
  return between_ends(p);
}

static void set_variable(pt_prover *prover, int slot, int64_t low, int64_t high) {
  prover->variables[slot][0] = low;
  prover->variables[slot][1] = high;
}

static void analyze_parts(pt_prover *prover, const analyzed_part *end, uint32_t changed);

static void analyze_reduction(pt_prover *prover, analyzed_part *p) {
  const pt_expr *counter = p->e->operands[0];
  const analyzed_part *body = p->operands[1];
  pt_opcode op = pt_reduction_step(p->e->op);
  /* The range shows that a sum does not wrap; floats are summed in no fixed order. */
  bool exact =
      op != PT_OP_MUL && !pt_type_is_float(p->e->type) && (op != PT_OP_ADD || pt_never_wraps(p->e));
  p->trend = exact ? FLAT : UNKNOWN;
  for (int64_t k = counter->first; k <= counter->last; k++) {
    set_variable(prover, counter->slot, k, k);
    analyze_parts(prover, p, UINT32_C(1) << counter->slot);
    p->trend = together(p->trend, body->trend);
    for (int end = 0; end < 2; end++)
      p->ends[end] = k == counter->first ? body->ends[end]
                                         : pt_apply(op, pt_arithmetic_of(p->e->type), p->ends[end],
                                                    body->ends[end]);
  }
}

/* The parts before `end` that read a changed variable; all of them if none is named. */
static void analyze_parts(pt_prover *prover, const analyzed_part *end, uint32_t changed) {
  for (analyzed_part *p = prover->parts; p < end; p++) {
    if (changed && !(p->e->variables & changed))
      continue;
    if (pt_is_reduction(p->e)) {
      analyze_reduction(prover, p);
      continue;
    }
    p->ends[0] = value_at(prover, p, 0);
    p->ends[1] = value_at(prover, p, 1);
    p->trend = trend_of(p);
    p->is_strict = is_strict(p);
  }
}

static void analyze(pt_prover *prover, const analyzed_part *last, int64_t low, int64_t high) {
  set_variable(prover, PT_SLOT_SUM, low, high);
  analyze_parts(prover, last + 1, UINT32_C(1) << PT_SLOT_SUM);
}

static const analyzed_part *two_valued_part(const pt_prover *prover) {
  uint32_t outer = UINT32_C(1) << PT_SLOT_SUM | 1 << PT_SLOT_CHANNEL;
  for (const analyzed_part *p = prover->parts; p < prover->parts + prover->count; p++)
    if (p->trend != UNKNOWN && !pt_type_is_float(p->e->type) && !(p->e->variables & ~outer) &&
        (integer(p, 1) == integer(p, 0) + 1 || integer(p, 1) == integer(p, 0) - 1))
      return p;
  return NULL;
}

/* The first sum at which the part has its second value. */
static int64_t change_of(pt_prover *prover, const analyzed_part *p, int64_t low, int64_t high) {
  while (high - low > 1) {
    int64_t middle = low + (high - low) / 2;
    analyze(prover, p, low, middle);
    if (p->ends[0].i == p->ends[1].i)
      low = middle;
    else
      high = middle;
  }
  return high;
}

static bool prove_piece(pt_prover *prover, pt_steps *steps, int64_t low, int64_t high) {
  const analyzed_part *root = &prover->parts[prover->count - 1];
  analyze(prover, root, low, high);
  if (root->trend != UNKNOWN) {
    if (low == steps->first) {
      steps->level = root->ends[0].i;
      prover->last_value = steps->level;
    }
    trend joint = integer_movement(prover->last_value, integer(root, 0));
    prover->trend = together(together(prover->trend, joint), root->trend);
    prover->last_value = root->ends[1].i;
    return prover->trend != UNKNOWN;
  }
  const analyzed_part *cause = two_valued_part(prover);
  if (!cause || prover->cuts == MAX_CUTS)
    return false;
  int64_t cut = change_of(prover, cause, low, high);
  prover->cuts++;
  return prove_piece(prover, steps, low, cut - 1) && prove_piece(prover, steps, cut, high);
}

bool pt_prove_monotone(pt_prover *prover, int64_t channel, pt_steps *steps) {
  set_variable(prover, PT_SLOT_CHANNEL, channel, channel);
  set_variable(prover, PT_SLOT_SUM, steps->first, steps->first);
  analyze_parts(prover, prover->parts + prover->count, 0);
  prover->cuts = 0;
  prover->trend = FLAT;
  analyze(prover, &prover->parts[prover->count - 1], steps->first, steps->last);
  const analyzed_part *sign = two_valued_part(prover);
  steps->pivot = sign ? change_of(prover, sign, steps->first, steps->last) : steps->first;
  if (!prove_piece(prover, steps, steps->first, steps->last))
    return false;
  steps->direction = prover->trend == DOWN ? -1 : 1;
  steps->count = (int)llabs(prover->last_value - steps->level);
  return true;
}
