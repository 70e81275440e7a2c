/* Interval analysis: each expression gets its range, from those of its operands, as it is made.
 *
 * Integers are followed exactly, in 128 bits. A result that may not fit its type may wrap, and gets
 * the type's whole range. Floats are followed in their own type: rounding keeps their order, so the
 * rounded results at the operands' bounds are the bounds of the rounded result. */
#include "graph/construct.h"
#include "graph/graph.h"
#include "graph/operation.h"

static const pt_range unbounded = {.low = -INFINITY, .high = INFINITY};

/* Of an integer. */
typedef struct {
  pt_int128 least, most;
} exact_bounds;

static pt_int128 lesser(pt_int128 a, pt_int128 b) { return a < b ? a : b; }
static pt_int128 greater(pt_int128 a, pt_int128 b) { return a < b ? b : a; }

static exact_bounds bounds_of(pt_range range) {
  return (exact_bounds){.least = pt_range_least(range), .most = pt_range_most(range)};
}

static pt_int128 largest_size(exact_bounds a) { return greater(-a.least, a.most); }

/* Of a value from 0 to 2^64 - 1. */
static int bit_length(pt_int128 value) {
  return value == 0 ? 0 : 64 - __builtin_clzll((uint64_t)value);
}

/* A product of two u64 would overflow. All that matters of it is that no type holds it. */
static pt_int128 capped_product(pt_int128 a, pt_int128 b) {
  if (a == (int64_t)a && b == (int64_t)b)
    return a * b;
  double estimate = (double)a * (double)b;
  return fabs(estimate) < 0x1p126 ? a * b : (pt_int128)copysign(0x1p126, estimate);
}

static pt_int128 exact_result(pt_opcode op, pt_int128 a, pt_int128 b) {
  switch (op) {
  case PT_OP_NEG:
    return -a;
  case PT_OP_ADD:
    return a + b;
  case PT_OP_SUB:
    return a - b;
  case PT_OP_MUL:
    return capped_product(a, b);
  case PT_OP_DIV:
    assert(b != 0);
    return a / b;
  case PT_OP_MIN:
    return lesser(a, b);
  case PT_OP_MAX:
    return greater(a, b);
  case PT_OP_SHL:
    return capped_product(a, (pt_int128)1 << (int)b);
  default:
    assert(op == PT_OP_SHR);
    return a >> (int)b;
  }
}

/* For an operation that is monotone in each operand. */
static pt_range at_integer_corners(pt_opcode op, exact_bounds a, exact_bounds b) {
  pt_int128 corners[] = {exact_result(op, a.least, b.least), exact_result(op, a.least, b.most),
                         exact_result(op, a.most, b.least), exact_result(op, a.most, b.most)};
  pt_int128 least = corners[0], most = corners[0];
  for (int i = 1; i < PT_COUNT(corners); i++) {
    least = lesser(least, corners[i]);
    most = greater(most, corners[i]);
  }
  return pt_integer_range(least, most);
}

static pt_range bitwise_range(pt_opcode op, exact_bounds a, exact_bounds b) {
  if (op == PT_OP_AND && a.least >= 0 && b.least >= 0)
    return pt_integer_range(0, lesser(a.most, b.most));
  if (op == PT_OP_AND && (a.least >= 0 || b.least >= 0))
    return pt_integer_range(0, a.least >= 0 ? a.most : b.most);
  pt_int128 least = lesser(a.least, b.least), most = greater(a.most, b.most);
  pt_int128 all_ones = ((pt_int128)1 << bit_length(greater(most, -least - 1))) - 1;
  if (least < 0)
    return pt_integer_range(-all_ones - 1, all_ones);
  return pt_integer_range(op == PT_OP_OR ? greater(a.least, b.least) : 0, all_ones);
}

/* Before wrapping. */
static pt_range integer_range(const pt_expr *e, exact_bounds a, exact_bounds b) {
  int bits = pt_type_bits(e->type);
  bool shift_in_range = b.least >= 0 && b.most < bits;
  switch (e->op) {
  case PT_OP_ABS:
    return pt_integer_range(greater(greater(a.least, -a.most), 0), largest_size(a));
  case PT_OP_NOT: {
    pt_int128 ones = pt_type_is_signed(e->type) ? -1 : pt_range_most(pt_type_range(e->type));
    return pt_integer_range(ones - a.most, ones - a.least);
  }
  case PT_OP_MUL:
    if (e->operands[0] == e->operands[1] && a.least < 0 && a.most > 0)
      return pt_integer_range(0, capped_product(largest_size(a), largest_size(a)));
    return at_integer_corners(e->op, a, b);
  case PT_OP_CLZ:
    if (a.least < 0)
      return pt_integer_range(0, bits);
    return pt_integer_range(bits - bit_length(a.most), bits - bit_length(a.least));
  case PT_OP_DIV:
    if (b.least > 0 || b.most < 0)
      return at_integer_corners(e->op, a, b);
    if (b.least == 0)
      return pt_integer_range(lesser(a.least, 0), greater(a.most, 0));
    return pt_integer_range(-largest_size(a), largest_size(a));
  case PT_OP_REM: {
    pt_int128 most = greater(largest_size(b) - 1, 0);
    return pt_integer_range(greater(lesser(a.least, 0), -most), lesser(greater(a.most, 0), most));
  }
  case PT_OP_AND:
  case PT_OP_OR:
  case PT_OP_XOR:
    return bitwise_range(e->op, a, b);
  case PT_OP_SHL:
    return shift_in_range ? at_integer_corners(e->op, a, b) : pt_type_range(e->type);
  case PT_OP_SHR:
    if (shift_in_range)
      return at_integer_corners(e->op, a, b);
    return pt_integer_range(lesser(a.least, 0), greater(a.most, 0));
  default:
    return at_integer_corners(e->op, a, b);
  }
}

static pt_range comparison_range(pt_opcode op, pt_range a, pt_range b) {
  if (!pt_range_is_finite(a) || !pt_range_is_finite(b))
    return pt_type_range(PT_BOOL);
  bool always = false, never;
  if (op == PT_OP_EQ) {
    never = pt_range_is_below(a, b) || pt_range_is_below(b, a);
  } else if (op == PT_OP_LT) {
    always = pt_range_is_below(a, b);
    never = pt_range_is_at_most(b, a);
  } else {
    always = pt_range_is_at_most(a, b);
    never = pt_range_is_below(b, a);
  }
  return pt_whole_range(always, !never);
}

/* For an operation that is monotone in each operand. */
static pt_range at_float_corners(const pt_expr *e, pt_range a, pt_range b) {
  pt_range range = {.low = INFINITY, .high = -INFINITY, .integral = a.integral && b.integral};
  pt_arithmetic type = pt_arithmetic_of(e->type);
  for (int corner = 0; corner < 4; corner++) {
    pt_scalar x = {.f = corner & 1 ? a.high : a.low}, y = {.f = corner & 2 ? b.high : b.low};
    double value = pt_apply(e->op, type, x, y).f;
    if (value < range.low)
      range.low = value;
    if (value > range.high)
      range.high = value;
  }
  return range;
}

static pt_range float_range(const pt_expr *e, pt_range a, pt_range b) {
  if (!pt_range_is_finite(a) || !pt_range_is_finite(b))
    return unbounded;
  pt_range range;
  switch (e->op) {
  case PT_OP_ABS:
    return (pt_range){
        .low = fmax(fmax(a.low, -a.high), 0), .high = pt_magnitude(a), .integral = a.integral};
  case PT_OP_NEG:
  case PT_OP_ADD:
  case PT_OP_SUB:
  case PT_OP_MUL:
  case PT_OP_MIN:
  case PT_OP_MAX:
    return at_float_corners(e, a, b);
  case PT_OP_FLOOR:
  case PT_OP_ROUND:
    range = at_float_corners(e, a, b);
    return pt_whole_range(range.low, range.high);
  case PT_OP_DIV:
  case PT_OP_SQRT:
    if (e->op == PT_OP_DIV ? b.low <= 0 && b.high >= 0 : a.low < 0)
      return unbounded;
    range = at_float_corners(e, a, b);
    return pt_real_range(range.low, range.high);
  default:
    /* On the device these are approximations, which may leave the true bounds. */
    return unbounded;
  }
}

static pt_range cast_range(const pt_expr *e, pt_range a) {
  if (!pt_range_is_finite(a))
    return pt_type_range(e->type);
  if (e->type == PT_BOOL)
    return pt_whole_range(a.low > 0 || a.high < 0, a.low != 0 || a.high != 0);
  pt_type from = e->operands[0]->type;
  pt_scalar low = {.f = a.low}, high = {.f = a.high};
  if (!pt_type_is_float(from)) {
    if (!pt_type_is_float(e->type))
      return a;
    /* Through a double, a 64-bit integer would be rounded twice. */
    low.i = (int64_t)pt_range_least(a);
    high.i = (int64_t)pt_range_most(a);
  }
  pt_range range = pt_range_hull(pt_scalar_range(e->type, pt_scalar_cast(from, low, e->type)),
                                 pt_scalar_range(e->type, pt_scalar_cast(from, high, e->type)));
  range.integral = a.integral || !pt_type_is_float(e->type);
  return range;
}

static pt_range reduction_range(const pt_expr *e) {
  pt_range body = e->operands[1]->range;
  if (e->op == PT_OP_REDUCE_MIN || e->op == PT_OP_REDUCE_MAX)
    return body;
  if (e->op == PT_OP_REDUCE_PRODUCT)
    return pt_type_range(e->type);
  int64_t count = pt_trips(e->operands[0]);
  if (!pt_type_is_float(e->type))
    return pt_integer_range(pt_range_least(body) * count, pt_range_most(body) * count);
  if (!pt_range_is_finite(body))
    return unbounded;
  pt_range sum = pt_range_add_scaled(pt_whole_range(0, 0), (double)count, body);
  double largest = pt_magnitude(sum);
  if (body.integral && largest <= 0x1p24)
    return sum;
  /* The sum is compensated, so it is a few roundings off; this leaves room for 256 in f32. */
  double rounding = largest * 0x1p-16;
  if (!(largest < 1e38)) /* near the largest f32, the sum may overflow */
    return unbounded;
  return (pt_range){
      .low = sum.low - rounding, .high = sum.high + rounding, .integral = body.integral};
}

static pt_range unwrapped_range(const pt_expr *e) {
  if (pt_is_reduction(e))
    return reduction_range(e);
  switch (e->op) {
  case PT_OP_CONSTANT:
    return pt_scalar_range(e->type, e->constant);
  case PT_OP_VARIABLE:
    /* A float variable with bounds holds whole numbers: a sum of products of them. */
    if (pt_type_is_float(e->type) && e->first >= e->last)
      return unbounded;
    return pt_integer_range(e->first, greater(e->first, e->last));
  case PT_OP_LOAD:
    return e->tensor->range;
  case PT_OP_CAST:
    return cast_range(e, e->operands[0]->range);
  case PT_OP_BITCAST:
    return pt_type_range(e->type);
  case PT_OP_SELECT:
    return pt_range_hull(e->operands[1]->range, e->operands[2]->range);
  default: {
    pt_range a = e->operands[0]->range, b = e->operands[e->operand_count - 1]->range;
    if (pt_is_comparison(e->op))
      return comparison_range(e->op, a, b);
    if (pt_type_is_float(e->type))
      return float_range(e, a, b);
    return integer_range(e, bounds_of(a), bounds_of(b));
  }
  }
}

pt_range pt_infer_range(const pt_expr *e) {
  pt_range range = unwrapped_range(e);
  if (pt_type_is_float(e->type))
    return pt_range_is_finite(range) ? range : unbounded;
  if (pt_range_fits(range, e->type))
    return range;
  /* A position made from data may be anything, and its load clamps it. */
  if (e->type == PT_INDEX && !e->loads)
    pt_fail(e->graph->ctx, "positions from %.0f to %.0f do not fit 32 bits", range.low, range.high);
  return pt_type_range(e->type);
}
