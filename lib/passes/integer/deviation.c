#include "passes/integer/deviation.h"

#include "graph/operation.h"
#include "graph/traverse.h"

/* These bound the time; a proof that needs more fails, and its layer stays in float. */
enum { MAX_EVALUATED_PARTS = 1 << 22, MAX_HALVINGS = 64 };

typedef struct {
  pt_real_interval value, slope; /* the slope is the whole line where there may be a jump */
} enclosure;

typedef struct {
  const pt_expr *e;
  const enclosure *operands[3];
  enclosure result;
} enclosed_part;

struct pt_deviation {
  pt_context *ctx;
  enclosed_part *steps;
  int count;
  pt_real_interval clip;
  double argument_error, relative_error, goal, worst;
  int64_t work;
};

static pt_real_interval sum(pt_real_interval a, pt_real_interval b) {
  return pt_interval_apply(PT_OP_ADD, a, b);
}
static pt_real_interval product(pt_real_interval a, pt_real_interval b) {
  return pt_interval_apply(PT_OP_MUL, a, b);
}
static pt_real_interval quotient(pt_real_interval a, pt_real_interval b) {
  return pt_interval_apply(PT_OP_DIV, a, b);
}
static pt_real_interval of(pt_opcode op, pt_real_interval a) { return pt_interval_apply(op, a, a); }
static pt_real_interval plus_one(pt_real_interval a) { return sum(a, pt_interval_at(1)); }
static bool is_point(pt_real_interval a) { return a.low == a.high; }

/* Of a function of one operand x, whose values are y. */
static pt_real_interval derivative(pt_opcode op, pt_real_interval x, pt_real_interval y) {
  pt_real_interval one = pt_interval_at(1);
  switch (op) {
  case PT_OP_NEG:
    return pt_interval_at(-1);
  case PT_OP_ABS:
    return (pt_real_interval){x.low < 0 ? -1 : 1, x.high > 0 || x.low >= 0 ? 1 : -1};
  case PT_OP_SQRT:
    return quotient(pt_interval_at(0.5), y);
  case PT_OP_EXP:
  case PT_OP_EXPM1:
    return of(PT_OP_EXP, x);
  case PT_OP_LOG:
  case PT_OP_LOG1P:
    return isfinite(y.low) ? quotient(one, op == PT_OP_LOG ? x : plus_one(x)) : PT_WHOLE_LINE;
  case PT_OP_SIN:
    return of(PT_OP_COS, x);
  case PT_OP_COS:
    return of(PT_OP_NEG, of(PT_OP_SIN, x));
  case PT_OP_ATAN:
    return quotient(one, plus_one(pt_interval_square(x)));
  case PT_OP_TANH:
    return plus_one(of(PT_OP_NEG, pt_interval_square(y)));
  case PT_OP_ERF:
    return product(pt_interval_at(M_2_SQRTPI), of(PT_OP_EXP, of(PT_OP_NEG, pt_interval_square(x))));
  default:
    return PT_WHOLE_LINE;
  }
}

static pt_real_interval power_slope(const enclosure *x, const enclosure *y,
                                    pt_real_interval value) {
  if (!isfinite(value.low))
    return PT_WHOLE_LINE;
  pt_real_interval lower =
      pt_interval_apply(PT_OP_POW, x->value, sum(y->value, pt_interval_at(-1)));
  return sum(product(product(y->value, lower), x->slope),
             product(product(value, of(PT_OP_LOG, x->value)), y->slope));
}

static pt_real_interval slope_of(pt_opcode op, const enclosure *x, const enclosure *y,
                                 pt_real_interval value) {
  switch (op) {
  case PT_OP_ADD:
  case PT_OP_SUB:
    return pt_interval_apply(op, x->slope, y->slope);
  case PT_OP_MUL:
    return sum(product(x->slope, y->value), product(x->value, y->slope));
  case PT_OP_DIV:
    return quotient(pt_interval_apply(PT_OP_SUB, x->slope, product(value, y->slope)), y->value);
  case PT_OP_POW:
    return power_slope(x, y, value);
  case PT_OP_MIN:
  case PT_OP_MAX:
    if (x->value.high <= y->value.low || y->value.high <= x->value.low)
      return (x->value.high <= y->value.low) == (op == PT_OP_MIN) ? x->slope : y->slope;
    return pt_interval_hull(x->slope, y->slope);
  default:
    return product(derivative(op, x->value, value), x->slope);
  }
}

static enclosure with_jumps(pt_real_interval value) {
  return (enclosure){.value = value, .slope = is_point(value) ? pt_interval_at(0) : PT_WHOLE_LINE};
}

static enclosure enclose_cast(pt_type type, const enclosure *x) {
  if (type == PT_F32 || type == PT_F64)
    return *x;
  pt_real_interval sizes = pt_interval_sizes(x->value);
  if (type == PT_BOOL)
    return with_jumps((pt_real_interval){sizes.low > 0, sizes.high > 0});
  return with_jumps(
      (pt_real_interval){pt_scalar_cast(PT_F64, (pt_scalar){.f = x->value.low}, type).f,
                         pt_scalar_cast(PT_F64, (pt_scalar){.f = x->value.high}, type).f});
}

static enclosure enclose_logic(pt_opcode op, pt_real_interval x, pt_real_interval y) {
  if (op == PT_OP_NOT)
    return with_jumps((pt_real_interval){1 - x.high, 1 - x.low});
  if (op == PT_OP_XOR)
    return with_jumps(pt_interval_sizes(pt_interval_apply(PT_OP_SUB, x, y)));
  if (op == PT_OP_AND)
    op = PT_OP_MIN;
  else if (op == PT_OP_OR)
    op = PT_OP_MAX;
  return with_jumps(pt_interval_apply(op, x, y));
}

static enclosure enclose_part(const enclosed_part *s, pt_real_interval argument) {
  const pt_expr *e = s->e;
  if (e->op == PT_OP_VARIABLE)
    return (enclosure){.value = argument, .slope = pt_interval_at(1)};
  if (e->op == PT_OP_CONSTANT)
    return with_jumps(pt_interval_at(pt_scalar_number(e->type, e->constant)));
  if (e->op == PT_OP_LOAD || e->op == PT_OP_BITCAST ||
      (!pt_type_is_float(e->type) && e->type != PT_BOOL))
    return with_jumps(PT_WHOLE_LINE);
  const enclosure *x = s->operands[0], *y = s->operands[e->operand_count - 1];
  if (e->op == PT_OP_CAST)
    return enclose_cast(e->type, x);
  if (e->op == PT_OP_SELECT)
    return is_point(x->value) ? *s->operands[x->value.low != 0 ? 1 : 2]
                              : with_jumps(pt_interval_hull(s->operands[1]->value, y->value));
  if (e->type == PT_BOOL)
    return enclose_logic(e->op, x->value, y->value);
  pt_real_interval value = e->op == PT_OP_MUL && x == y
                               ? pt_interval_square(x->value)
                               : pt_interval_apply(e->op, x->value, y->value);
  if (is_point(value))
    return with_jumps(value);
  return (enclosure){.value = value, .slope = slope_of(e->op, x, y, value)};
}

static enclosure enclose(pt_deviation *d, pt_real_interval argument) {
  for (int i = 0; i < d->count; i++)
    d->steps[i].result = enclose_part(&d->steps[i], argument);
  d->work += d->count;
  return d->steps[d->count - 1].result;
}

pt_deviation *pt_deviation_create(pt_curve curve, pt_real_interval clip, double position_error,
                                  double goal) {
  pt_context *ctx = curve.function->graph->ctx;
  pt_expr_list parts = pt_expr_parts(curve.function);
  pt_deviation *d = PT_NEW(ctx, pt_deviation);
  *d = (pt_deviation){.ctx = ctx,
                      .steps = PT_NEW_ARRAY(ctx, enclosed_part, parts.count),
                      .count = parts.count,
                      .clip = clip,
                      .argument_error = curve.argument->error + position_error,
                      /* The function's own argument is rounded to a float. */
                      .relative_error = curve.argument->relative_error + 0x1p-24,
                      .goal = goal};
  pt_map results = {0};
  for (int i = 0; i < parts.count; i++) {
    enclosed_part *s = &d->steps[i];
    s->e = parts.items[i];
    for (int k = 0; k < s->e->operand_count && k < PT_COUNT(s->operands); k++)
      s->operands[k] = pt_map_get(&results, s->e->operands[k]);
    pt_map_put(ctx, &results, s->e, &s->result);
  }
  pt_map_clear(ctx, &results);
  pt_free(ctx, parts.items);
  return d;
}

static double visible(const pt_deviation *d, double value) {
  return fmin(fmax(value, d->clip.low), d->clip.high);
}

static void bound_line(pt_deviation *d, pt_real_interval span, double first, double last,
                       int halvings) {
  if (d->work > MAX_EVALUATED_PARTS)
    d->worst = INFINITY;
  if (isinf(d->worst))
    return;
  double length = span.high - span.low, middle = span.low + length / 2,
         halfway = (first + last) / 2;
  double blur = d->argument_error + d->relative_error * pt_interval_sizes(span).high;
  enclosure f = enclose(d, (pt_real_interval){span.low - blur, span.high + blur});
  double bound = fmax(visible(d, f.value.high) - visible(d, fmin(first, last)),
                      visible(d, fmax(first, last)) - visible(d, f.value.low));
  bool is_close = bound <= d->goal || length <= blur || halvings == MAX_HALVINGS;
  double steepest = pt_interval_sizes(f.slope).high;
  if (!is_close && isfinite(steepest)) {
    /* By the mean value theorem, from the middle. */
    pt_real_interval off = sum(enclose(d, pt_interval_at(middle)).value, pt_interval_at(-halfway));
    pt_real_interval turn = sum(f.slope, pt_interval_at((first - last) / length));
    double own = pt_interval_sizes(off).high + pt_interval_sizes(turn).high * length / 2;
    bound = fmin(bound, own + steepest * blur);
    is_close = own <= d->goal;
  }
  if (is_close) {
    d->worst = isnan(bound) ? INFINITY : fmax(d->worst, bound);
    return;
  }
  bound_line(d, (pt_real_interval){span.low, middle}, first, halfway, halvings + 1);
  bound_line(d, (pt_real_interval){middle, span.high}, halfway, last, halvings + 1);
}

void pt_deviation_add(pt_deviation *d, pt_real_interval span, double first, double last) {
  bound_line(d, span, first, last, 0);
}

double pt_deviation_finish(pt_deviation *d) {
  double worst = d->worst;
  pt_free(d->ctx, d->steps);
  pt_free(d->ctx, d);
  return worst;
}
