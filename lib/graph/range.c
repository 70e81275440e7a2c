/* Interval analysis, done as each expression is made. */
#include "graph/construct.h"
#include "graph/graph.h"
#include "graph/operation.h"

static const pt_range unbounded = {-INFINITY, INFINITY, false};

static pt_range integers(long double low, long double high) { return (pt_range){low, high, true}; }

static pt_range hull(pt_range a, pt_range b) {
  return (pt_range){fminl(a.low, b.low), fmaxl(a.high, b.high), a.integral && b.integral};
}

static pt_range magnitudes(pt_range a) {
  return (pt_range){fmaxl(fmaxl(a.low, -a.high), 0), fmaxl(-a.low, a.high), a.integral};
}

static long double exact_result(pt_opcode op, long double a, long double b) {
  switch (op) {
  case PT_OP_NEG:
    return -a;
  case PT_OP_ADD:
    return a + b;
  case PT_OP_SUB:
    return a - b;
  case PT_OP_MUL:
    return a * b;
  case PT_OP_DIV:
    return (a - fmodl(a, b)) / b;
  case PT_OP_MIN:
    return a < b ? a : b;
  case PT_OP_MAX:
    return a < b ? b : a;
  case PT_OP_SHL:
    return ldexpl(a, (int)b);
  default:
    return floorl(ldexpl(a, -(int)b));
  }
}

/* For an operation that is monotone in each operand. Rounding is monotone too. */
static pt_range at_corners(const pt_expr *e, pt_range a, pt_range b) {
  pt_range range = {INFINITY, -INFINITY, a.integral && b.integral};
  pt_arithmetic type = pt_arithmetic_of(e->type);
  for (int corner = 0; corner < 4; corner++) {
    long double x = corner & 1 ? a.high : a.low, y = corner & 2 ? b.high : b.low;
    long double value =
        type.is_float
            ? pt_apply(e->op, type, (pt_scalar){.f = (double)x}, (pt_scalar){.f = (double)y}).f
            : exact_result(e->op, x, y);
    range.low = value < range.low ? value : range.low;
    range.high = value > range.high ? value : range.high;
  }
  return range;
}

/* The least 2^n - 1 that is not below the value. */
static long double all_ones(long double value) {
  return value < 1 ? 0 : ldexpl(2, ilogbl(value)) - 1;
}

static pt_range bitwise_range(pt_opcode op, pt_range a, pt_range b) {
  if (op == PT_OP_AND && (a.low >= 0 || b.low >= 0))
    return integers(0, fminl(a.low >= 0 ? a.high : INFINITY, b.low >= 0 ? b.high : INFINITY));
  pt_range both = hull(a, b);
  long double ones = all_ones(fmaxl(both.high, -both.low - 1));
  return integers(both.low < 0 ? -ones - 1 : op == PT_OP_OR ? fmaxl(a.low, b.low) : 0, ones);
}

static pt_range comparison_range(pt_opcode op, pt_range a, pt_range b) {
  if (!pt_range_is_finite(a) || !pt_range_is_finite(b))
    return integers(0, 1);
  if (op == PT_OP_EQ)
    return integers(0, a.low <= b.high && b.low <= a.high);
  return op == PT_OP_LT ? integers(a.high < b.low, a.low < b.high)
                        : integers(a.high <= b.low, a.low <= b.high);
}

/* Before wrapping. */
static pt_range integer_range(const pt_expr *e, pt_range a, pt_range b) {
  int bits = pt_type_bits(e->type);
  bool shift_in_range = b.low >= 0 && b.high < bits;
  switch (e->op) {
  case PT_OP_ABS:
    return magnitudes(a);
  case PT_OP_NOT: {
    long double ones = pt_type_is_signed(e->type) ? -1 : pt_type_range(e->type).high;
    return integers(ones - a.high, ones - a.low);
  }
  case PT_OP_CLZ:
    return integers(a.low < 0 ? 0 : bits - 1 - (a.high < 1 ? -1 : ilogbl(a.high)),
                    a.low < 1 ? bits : bits - 1 - ilogbl(a.low));
  case PT_OP_DIV:
    if (b.low > 0 || b.high < 0)
      return at_corners(e, a, b);
    return b.low == 0 ? hull(a, integers(0, 0)) : integers(-magnitudes(a).high, magnitudes(a).high);
  case PT_OP_REM: {
    long double most = fmaxl(magnitudes(b).high - 1, 0);
    return integers(fmaxl(fminl(a.low, 0), -most), fminl(fmaxl(a.high, 0), most));
  }
  case PT_OP_AND:
  case PT_OP_OR:
  case PT_OP_XOR:
    return bitwise_range(e->op, a, b);
  case PT_OP_SHL:
    return shift_in_range ? at_corners(e, a, b) : pt_type_range(e->type);
  case PT_OP_SHR:
    return shift_in_range ? at_corners(e, a, b) : hull(a, integers(a.low < 0 ? -1 : 0, 0));
  default:
    return at_corners(e, a, b);
  }
}

static pt_range float_range(const pt_expr *e, pt_range a, pt_range b) {
  if (!pt_range_is_finite(a) || !pt_range_is_finite(b))
    return unbounded;
  pt_range range;
  switch (e->op) {
  case PT_OP_ABS:
    return magnitudes(a);
  case PT_OP_NEG:
  case PT_OP_ADD:
  case PT_OP_SUB:
  case PT_OP_MUL:
  case PT_OP_MIN:
  case PT_OP_MAX:
    return at_corners(e, a, b);
  case PT_OP_FLOOR:
  case PT_OP_ROUND:
    range = at_corners(e, a, b);
    return integers(range.low, range.high);
  case PT_OP_DIV:
  case PT_OP_SQRT:
    if (e->op == PT_OP_DIV ? b.low <= 0 && b.high >= 0 : a.low < 0)
      return unbounded;
    range = at_corners(e, a, b);
    return (pt_range){range.low, range.high, false};
  default:
    /* On the device these are approximations, which may leave the true bounds. */
    return unbounded;
  }
}

/* A 64-bit integer would be rounded twice on its way through a double. */
static long double cast_bound(long double bound, pt_type type) {
  if (type == PT_F32)
    return (float)bound;
  return pt_scalar_number(type, pt_scalar_cast(PT_F64, (pt_scalar){.f = (double)bound}, type));
}

static pt_range cast_range(const pt_expr *e, pt_range a) {
  if (!pt_range_is_finite(a))
    return pt_type_range(e->type);
  if (e->type == PT_BOOL)
    return integers(a.low > 0 || a.high < 0, a.low != 0 || a.high != 0);
  if (!pt_type_is_float(e->type) && !pt_type_is_float(e->operands[0]->type))
    return a;
  return (pt_range){cast_bound(a.low, e->type), cast_bound(a.high, e->type),
                    a.integral || !pt_type_is_float(e->type)};
}

static pt_range reduction_range(const pt_expr *e) {
  pt_range body = e->operands[1]->range;
  if (e->op == PT_OP_REDUCE_MIN || e->op == PT_OP_REDUCE_MAX)
    return body;
  if (e->op == PT_OP_REDUCE_PRODUCT)
    return pt_type_range(e->type);
  long double count = (long double)pt_trips(e->operands[0]);
  pt_range sum = {body.low * count, body.high * count, body.integral};
  long double largest = magnitudes(sum).high;
  if (!pt_type_is_float(e->type) || (body.integral && largest <= 1 << 24))
    return sum;
  long double rounding = largest / (1 << 16);
  return largest < 1e38L ? (pt_range){sum.low - rounding, sum.high + rounding, body.integral}
                         : unbounded;
}

static pt_range unwrapped_range(const pt_expr *e) {
  if (pt_is_reduction(e))
    return reduction_range(e);
  switch (e->op) {
  case PT_OP_CONSTANT: {
    long double value = pt_scalar_number(e->type, e->constant);
    return (pt_range){value, value, value == floorl(value)};
  }
  case PT_OP_VARIABLE:
    /* A float variable with bounds holds whole numbers: a sum of products of them. */
    if (pt_type_is_float(e->type) && e->first >= e->last)
      return unbounded;
    return integers((long double)e->first, (long double)(e->last > e->first ? e->last : e->first));
  case PT_OP_LOAD:
    return e->tensor->range;
  case PT_OP_CAST:
    return cast_range(e, e->operands[0]->range);
  case PT_OP_BITCAST:
    return pt_type_range(e->type);
  case PT_OP_SELECT:
    return hull(e->operands[1]->range, e->operands[2]->range);
  default: {
    pt_range a = e->operands[0]->range, b = e->operands[e->operand_count - 1]->range;
    if (pt_is_comparison(e->op))
      return comparison_range(e->op, a, b);
    return pt_type_is_float(e->type) ? float_range(e, a, b) : integer_range(e, a, b);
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
    pt_fail(e->graph->ctx, "positions from %.0Lf to %.0Lf do not fit 32 bits", range.low,
            range.high);
  return pt_type_range(e->type);
}
