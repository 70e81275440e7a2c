/* The constructors of expr.h: each checks its operands, folds constants, asks simplify.c for
 * something simpler, and looks the result up among the graph's expressions before it makes one. */
#include "graph/construct.h"
#include "graph/graph.h"
#include "graph/operation.h"

#include <float.h>

enum {
  ON_BOOL = 1,
  ON_INTEGERS = 2,
  ON_FLOATS = 4,
  ON_NUMBERS = ON_INTEGERS | ON_FLOATS,
  ON_BITS = ON_BOOL | ON_INTEGERS,
  ON_ALL = ON_BOOL | ON_NUMBERS,
};

static const struct {
  const char *name;
  int arity, domain;
  bool commutes;
} opcodes[] = {
    [PT_OP_CONSTANT] = {.name = "constant", .domain = ON_ALL},
    [PT_OP_VARIABLE] = {.name = "variable", .domain = ON_ALL},
    [PT_OP_LOAD] = {.name = "load", .domain = ON_ALL},
    [PT_OP_CAST] = {.name = "cast", .domain = ON_ALL},
    [PT_OP_BITCAST] = {.name = "bitcast", .domain = ON_ALL},
    [PT_OP_SELECT] = {.name = "select", .domain = ON_ALL},
    [PT_OP_NEG] = {.name = "neg", .arity = 1, .domain = ON_NUMBERS},
    [PT_OP_ABS] = {.name = "abs", .arity = 1, .domain = ON_NUMBERS},
    [PT_OP_NOT] = {.name = "not", .arity = 1, .domain = ON_BITS},
    [PT_OP_CLZ] = {.name = "clz", .arity = 1, .domain = ON_INTEGERS},
    [PT_OP_ADD] = {.name = "add", .arity = 2, .domain = ON_NUMBERS, .commutes = true},
    [PT_OP_SUB] = {.name = "sub", .arity = 2, .domain = ON_NUMBERS},
    [PT_OP_MUL] = {.name = "mul", .arity = 2, .domain = ON_NUMBERS, .commutes = true},
    [PT_OP_DIV] = {.name = "div", .arity = 2, .domain = ON_NUMBERS},
    [PT_OP_REM] = {.name = "rem", .arity = 2, .domain = ON_NUMBERS},
    [PT_OP_MIN] = {.name = "min", .arity = 2, .domain = ON_ALL, .commutes = true},
    [PT_OP_MAX] = {.name = "max", .arity = 2, .domain = ON_ALL, .commutes = true},
    [PT_OP_AND] = {.name = "and", .arity = 2, .domain = ON_BITS, .commutes = true},
    [PT_OP_OR] = {.name = "or", .arity = 2, .domain = ON_BITS, .commutes = true},
    [PT_OP_XOR] = {.name = "xor", .arity = 2, .domain = ON_BITS, .commutes = true},
    [PT_OP_SHL] = {.name = "shl", .arity = 2, .domain = ON_INTEGERS},
    [PT_OP_SHR] = {.name = "shr", .arity = 2, .domain = ON_INTEGERS},
    [PT_OP_EQ] = {.name = "eq", .arity = 2, .domain = ON_ALL, .commutes = true},
    [PT_OP_LT] = {.name = "lt", .arity = 2, .domain = ON_ALL},
    [PT_OP_LE] = {.name = "le", .arity = 2, .domain = ON_ALL},
    [PT_OP_FLOOR] = {.name = "floor", .arity = 1, .domain = ON_FLOATS},
    [PT_OP_ROUND] = {.name = "round", .arity = 1, .domain = ON_FLOATS},
    [PT_OP_SQRT] = {.name = "sqrt", .arity = 1, .domain = ON_FLOATS},
    [PT_OP_EXP] = {.name = "exp", .arity = 1, .domain = ON_FLOATS},
    [PT_OP_EXPM1] = {.name = "expm1", .arity = 1, .domain = ON_FLOATS},
    [PT_OP_LOG] = {.name = "log", .arity = 1, .domain = ON_FLOATS},
    [PT_OP_LOG1P] = {.name = "log1p", .arity = 1, .domain = ON_FLOATS},
    [PT_OP_POW] = {.name = "pow", .arity = 2, .domain = ON_FLOATS},
    [PT_OP_SIN] = {.name = "sin", .arity = 1, .domain = ON_FLOATS},
    [PT_OP_COS] = {.name = "cos", .arity = 1, .domain = ON_FLOATS},
    [PT_OP_ATAN] = {.name = "atan", .arity = 1, .domain = ON_FLOATS},
    [PT_OP_TANH] = {.name = "tanh", .arity = 1, .domain = ON_FLOATS},
    [PT_OP_ERF] = {.name = "erf", .arity = 1, .domain = ON_FLOATS},
    [PT_OP_REDUCE_SUM] = {.name = "sum", .domain = ON_NUMBERS},
    [PT_OP_REDUCE_PRODUCT] = {.name = "product", .domain = ON_NUMBERS},
    [PT_OP_REDUCE_MIN] = {.name = "minimum", .domain = ON_ALL},
    [PT_OP_REDUCE_MAX] = {.name = "maximum", .domain = ON_ALL},
};

const char *pt_opcode_name(pt_opcode op) { return opcodes[op].name; }

static pt_expr *widen_half(pt_expr *x) { return pt_type_is_half(x->type) ? pt_cast(PT_F32, x) : x; }

static void check_domain(pt_opcode op, const pt_expr *x) {
  int kind = pt_type_is_float(x->type) ? ON_FLOATS : ON_INTEGERS;
  if (x->type == PT_BOOL)
    kind = ON_BOOL;
  if (!(opcodes[op].domain & kind))
    pt_fail(x->graph->ctx, "'%s' is not defined on %s", opcodes[op].name, pt_type_name(x->type));
}

static void check_same_type(const pt_expr *a, const pt_expr *b) {
  if (a->type != b->type)
    pt_fail(a->graph->ctx, "operands must have one type, but are %s and %s", pt_type_name(a->type),
            pt_type_name(b->type));
}

static void summarize_operands(pt_expr *e) {
  e->variables = e->op == PT_OP_VARIABLE ? UINT32_C(1) << e->slot : 0;
  e->loads = e->op == PT_OP_LOAD;
  e->reduces = pt_is_reduction(e);
  for (int i = 0; i < e->operand_count; i++) {
    const pt_expr *operand = e->operands[i];
    e->variables |= operand->variables;
    e->loads |= operand->loads;
    e->reduces |= operand->reduces;
    if (operand->depth >= e->depth)
      e->depth = operand->depth + 1;
  }
  if (pt_is_reduction(e))
    e->variables &= ~e->operands[0]->variables;
  if (e->depth > PT_MAX_EXPRESSION_DEPTH)
    pt_fail(e->graph->ctx, "an element's rule nests more than %d operations deep",
            PT_MAX_EXPRESSION_DEPTH);
}

pt_expr *pt_intern(pt_expr identity) {
  pt_graph *graph = identity.graph;
  size_t key_bytes = offsetof(pt_expr, operands) - offsetof(pt_expr, tensor) +
                     (size_t)identity.operand_count * sizeof(pt_expr *);
  pt_expr *known = pt_map_get_bytes(&graph->expressions, &identity.tensor, key_bytes);
  /* A tensor's range tightens when it is folded, so a load looks again. */
  if (known && identity.op != PT_OP_LOAD)
    return known;

  summarize_operands(&identity);
  identity.range = pt_infer_range(&identity);
  if (identity.op > PT_OP_VARIABLE && !pt_type_is_float(identity.type) &&
      pt_range_least(identity.range) == pt_range_most(identity.range))
    return pt_integer(graph, identity.type, (int64_t)pt_range_least(identity.range));
  if (known) {
    known->range = identity.range;
    return known;
  }
  identity.id = (int)graph->expressions.count;
  pt_expr *e = pt_copy(graph->ctx, &identity, sizeof identity);
  pt_map_put_bytes(graph->ctx, &graph->expressions, &e->tensor, key_bytes, e);
  return e;
}

static pt_expr *intern_unary(pt_opcode op, pt_type type, pt_expr *x) {
  return pt_intern(
      (pt_expr){.graph = x->graph, .op = op, .type = type, .operand_count = 1, .operands = {x}});
}

pt_expr *pt_intern_binary(pt_opcode op, pt_expr *a, pt_expr *b) {
  return pt_intern((pt_expr){.graph = a->graph,
                             .op = op,
                             .type = pt_is_comparison(op) ? PT_BOOL : b->type,
                             .operand_count = 2,
                             .operands = {a, b}});
}

static pt_expr *typed_number(pt_graph *graph, pt_type type, pt_type given, pt_scalar value) {
  if (type == PT_INDEX && !pt_range_fits(pt_scalar_range(given, value), PT_INDEX))
    pt_fail(graph->ctx, "a size or position of %s does not fit 32 bits",
            pt_scalar_text(graph->ctx, given, value, DBL_DECIMAL_DIG));
  return pt_intern((pt_expr){.graph = graph,
                             .op = PT_OP_CONSTANT,
                             .type = type,
                             .constant = pt_scalar_cast(given, value, type)});
}

pt_expr *pt_literal(pt_graph *graph, pt_type type, pt_scalar value) {
  return typed_number(graph, type, type, value);
}

pt_expr *pt_integer(pt_graph *graph, pt_type type, int64_t value) {
  return typed_number(graph, type, PT_I64, (pt_scalar){.i = value});
}

pt_expr *pt_real(pt_graph *graph, pt_type type, double value) {
  return typed_number(graph, type, PT_F64, (pt_scalar){.f = value});
}

pt_expr *pt_position(pt_graph *graph, int64_t value) { return pt_integer(graph, PT_INDEX, value); }

pt_expr *pt_like(const pt_expr *model, double value) {
  return pt_real(model->graph, model->type, value);
}

bool pt_is_number(const pt_expr *e, double value) {
  if (e->op != PT_OP_CONSTANT)
    return false;
  if (pt_type_is_float(e->type))
    return e->constant.f == value;
  return e->range.low == value && e->range.high == value;
}

pt_expr *pt_variable(pt_graph *graph, int slot, pt_type type, int64_t first, int64_t last) {
  assert(slot >= 0 && slot < PT_SLOT_COUNT);
  if (type == PT_INDEX && last >= INT32_MAX)
    pt_fail(graph->ctx, "a dimension of %" PRIu64 " does not fit 32 bits", (uint64_t)last + 1);
  if (type == PT_INDEX && first == last)
    return pt_position(graph, first);
  return pt_intern((pt_expr){.graph = graph,
                             .op = PT_OP_VARIABLE,
                             .type = type,
                             .slot = slot,
                             .first = first,
                             .last = last});
}

pt_expr *pt_unary(pt_opcode op, pt_expr *x) {
  assert(opcodes[op].arity == 1);
  x = widen_half(x);
  check_domain(op, x);
  if (x->op == PT_OP_CONSTANT)
    return pt_literal(x->graph, x->type,
                      pt_apply(op, pt_arithmetic_of(x->type), x->constant, x->constant));
  pt_expr *simpler = pt_simplify_unary(op, x);
  return simpler ? simpler : intern_unary(op, x->type, x);
}

pt_expr *pt_binary(pt_opcode op, pt_expr *a, pt_expr *b) {
  assert(opcodes[op].arity == 2);
  a = widen_half(a);
  b = widen_half(b);
  check_same_type(a, b);
  check_domain(op, a);
  if (a->op == PT_OP_CONSTANT && b->op == PT_OP_CONSTANT) {
    /* Positions are added in 64 bits, so that pt_literal sees an overflow. */
    pt_arithmetic type = pt_arithmetic_of(a->type == PT_INDEX ? PT_I64 : a->type);
    return pt_literal(a->graph, pt_is_comparison(op) ? PT_BOOL : a->type,
                      pt_apply(op, type, a->constant, b->constant));
  }
  if (a->op == PT_OP_CONSTANT && opcodes[op].commutes)
    return pt_binary(op, b, a);
  pt_expr *simpler = pt_simplify_binary(op, a, b);
  return simpler ? simpler : pt_intern_binary(op, a, b);
}

pt_expr *pt_select(pt_expr *condition, pt_expr *then, pt_expr *otherwise) {
  if (condition->type != PT_BOOL)
    pt_fail(then->graph->ctx, "a condition must be bool, not %s", pt_type_name(condition->type));
  if (then->type != otherwise->type) {
    then = widen_half(then);
    otherwise = widen_half(otherwise);
  }
  check_same_type(then, otherwise);
  if (condition->op == PT_OP_CONSTANT)
    return condition->constant.i ? then : otherwise;
  if (condition->op == PT_OP_NOT)
    return pt_select(condition->operands[0], otherwise, then);
  if (then == otherwise)
    return then;
  return pt_intern((pt_expr){.graph = then->graph,
                             .op = PT_OP_SELECT,
                             .type = then->type,
                             .operand_count = 3,
                             .operands = {condition, then, otherwise}});
}

pt_expr *pt_cast(pt_type type, pt_expr *x) {
  if (x->type == type)
    return x;
  if (type == PT_INDEX && !pt_type_is_float(x->type) && !pt_range_fits(x->range, PT_INDEX)) {
    /* A position that wrapped could land inside a tensor; one that saturates stays outside. */
    if (pt_type_is_signed(x->type))
      x = pt_with(PT_OP_MAX, x, INT32_MIN / 2);
    x = pt_with(PT_OP_MIN, x, INT32_MAX / 2);
  }
  if (x->op == PT_OP_CONSTANT)
    return pt_literal(x->graph, type, pt_scalar_cast(x->type, x->constant, type));
  pt_expr *simpler = pt_simplify_cast(type, x);
  return simpler ? simpler : intern_unary(PT_OP_CAST, type, x);
}

pt_expr *pt_bitcast(pt_type type, pt_expr *x) {
  if (pt_type_bits(type) != pt_type_bits(x->type))
    pt_fail(x->graph->ctx, "cannot reinterpret %s as %s", pt_type_name(x->type),
            pt_type_name(type));
  if (x->op == PT_OP_BITCAST)
    return pt_bitcast(type, x->operands[0]);
  if (x->type == type || (!pt_type_is_float(type) && !pt_type_is_float(x->type)))
    return pt_cast(type, x);
  if (x->op == PT_OP_CONSTANT)
    return pt_literal(x->graph, type,
                      pt_scalar_from_bits(type, pt_scalar_bits(x->type, x->constant)));
  return intern_unary(PT_OP_BITCAST, type, x);
}

pt_expr *pt_reduction_identity(pt_graph *graph, pt_opcode op, pt_type type) {
  if (op == PT_OP_REDUCE_SUM || op == PT_OP_REDUCE_PRODUCT)
    return pt_integer(graph, type, op == PT_OP_REDUCE_PRODUCT ? 1 : 0);
  bool is_highest = op == PT_OP_REDUCE_MIN;
  if (pt_type_is_float(type))
    return pt_real(graph, type, is_highest ? INFINITY : -INFINITY);
  pt_range range = pt_type_range(type);
  return pt_integer(graph, type,
                    (int64_t)(is_highest ? pt_range_most(range) : pt_range_least(range)));
}

pt_expr *pt_reduce(pt_opcode op, pt_expr *counter, pt_expr *body) {
  body = widen_half(body);
  check_domain(op, body);
  if (counter->op == PT_OP_CONSTANT)
    return body;
  assert(counter->op == PT_OP_VARIABLE && counter->slot >= PT_SLOT_COUNTER);
  if (counter->last < counter->first)
    return pt_reduction_identity(body->graph, op, body->type);
  if (!(body->variables & counter->variables) && op != PT_OP_REDUCE_PRODUCT)
    return op == PT_OP_REDUCE_SUM ? pt_with(PT_OP_MUL, body, pt_trips(counter)) : body;
  return pt_intern_binary(op, counter, body);
}

pt_expr *pt_rebuild(pt_expr *e, pt_expr *const *operands) {
  if (pt_is_reduction(e))
    return pt_reduce(e->op, operands[0], operands[1]);
  switch (e->op) {
  case PT_OP_CONSTANT:
  case PT_OP_VARIABLE:
    return e;
  case PT_OP_LOAD: {
    pt_index index = {.rank = e->operand_count};
    for (int i = 0; i < index.rank; i++)
      index.at[i] = operands[i];
    return pt_load_stored(e->tensor, index);
  }
  case PT_OP_CAST:
    return pt_cast(e->type, operands[0]);
  case PT_OP_BITCAST:
    return pt_bitcast(e->type, operands[0]);
  case PT_OP_SELECT:
    return pt_select(operands[0], operands[1], operands[2]);
  default:
    return e->operand_count == 1 ? pt_unary(e->op, operands[0])
                                 : pt_binary(e->op, operands[0], operands[1]);
  }
}
