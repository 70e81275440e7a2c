#include "graph/interval.h"

#include "graph/operation.h"

pt_real_interval pt_interval_hull(pt_real_interval a, pt_real_interval b) {
  return (pt_real_interval){fmin(a.low, b.low), fmax(a.high, b.high)};
}

pt_real_interval pt_interval_sizes(pt_real_interval a) {
  return (pt_real_interval){fmax(fmax(a.low, -a.high), 0), fmax(-a.low, a.high)};
}

pt_real_interval pt_interval_square(pt_real_interval a) {
  a = pt_interval_sizes(a);
  return (pt_real_interval){a.low * a.low, a.high * a.high};
}

/* An infinite bound is never reached, so a corner such as 0 * infinity adds nothing. */
static pt_real_interval at_corners(pt_opcode op, pt_real_interval a, pt_real_interval b) {
  pt_real_interval result = {INFINITY, -INFINITY};
  for (int corner = 0; corner < 4; corner++) {
    double value = pt_apply_real(op, corner & 1 ? a.high : a.low, corner & 2 ? b.high : b.low);
    if (isnan(value) && op == PT_OP_MUL)
      value = 0;
    result = pt_interval_hull(result, pt_interval_at(value));
  }
  return result.low <= result.high ? result : PT_WHOLE_LINE;
}

static pt_real_interval power(pt_real_interval a, pt_real_interval b) {
  bool is_whole = b.low == b.high && b.low == floor(b.low);
  if (a.low >= 0 || (is_whole && a.high < 0))
    return at_corners(PT_OP_POW, a, b);
  if (!is_whole || b.low < 0)
    return PT_WHOLE_LINE;
  return at_corners(PT_OP_POW, fmod(b.low, 2) == 0 ? pt_interval_sizes(a) : a, b);
}

/* Of a sine or cosine that has a crest at `crest`. */
static pt_real_interval wave(pt_opcode op, pt_real_interval a, double crest) {
  if (!(a.high - a.low < 2 * M_PI))
    return (pt_real_interval){-1, 1};
  pt_real_interval result = at_corners(op, a, a);
  double first = (a.low - crest) / (2 * M_PI), last = (a.high - crest) / (2 * M_PI);
  if (ceil(first) <= last)
    result.high = 1;
  if (ceil(first - 0.5) <= last - 0.5)
    result.low = -1;
  return result;
}

static pt_real_interval remainders(pt_real_interval a, pt_real_interval b) {
  pt_real_interval sizes = pt_interval_sizes(b);
  if (sizes.low == 0)
    return PT_WHOLE_LINE;
  if (b.low == b.high && isfinite(a.low) && trunc(a.low / b.low) == trunc(a.high / b.low))
    return at_corners(PT_OP_REM, a, b);
  return (pt_real_interval){a.low < 0 ? -sizes.high : 0, a.high > 0 ? sizes.high : 0};
}

pt_real_interval pt_interval_apply(pt_opcode op, pt_real_interval a, pt_real_interval b) {
  switch (op) {
  case PT_OP_ABS:
    return pt_interval_sizes(a);
  case PT_OP_ADD:
  case PT_OP_SUB:
  case PT_OP_MUL:
  case PT_OP_MIN:
  case PT_OP_MAX:
    return at_corners(op, a, b);
  case PT_OP_DIV:
    return b.low > 0 || b.high < 0 ? at_corners(op, a, b) : PT_WHOLE_LINE;
  case PT_OP_REM:
    return remainders(a, b);
  case PT_OP_POW:
    return power(a, b);
  case PT_OP_EQ:
    return (pt_real_interval){a.low == b.high && a.high == b.low,
                              a.low <= b.high && b.low <= a.high};
  case PT_OP_LT:
    return (pt_real_interval){a.high < b.low, a.low < b.high};
  case PT_OP_LE:
    return (pt_real_interval){a.high <= b.low, a.low <= b.high};
  case PT_OP_SQRT:
  case PT_OP_LOG:
  case PT_OP_LOG1P:
    return a.low < (op == PT_OP_LOG1P ? -1 : 0) ? PT_WHOLE_LINE : at_corners(op, a, a);
  case PT_OP_SIN:
  case PT_OP_COS:
    return wave(op, a, op == PT_OP_SIN ? M_PI_2 : 0);
  case PT_OP_NEG:
  case PT_OP_FLOOR:
  case PT_OP_ROUND:
  case PT_OP_EXP:
  case PT_OP_EXPM1:
  case PT_OP_ATAN:
  case PT_OP_TANH:
  case PT_OP_ERF:
    return at_corners(op, a, a);
  default:
    return PT_WHOLE_LINE;
  }
}
