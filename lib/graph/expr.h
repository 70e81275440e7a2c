/* Typed scalar expressions: the rule for one element of a tensor.
 *
 * Folding interprets an expression and code generation translates it, so no arithmetic is written
 * twice. Expressions are immutable and shared: equal ones are the same pointer. The constructors
 * fold constants, apply exact identities and work out each value's range. They fail (pt_fail) on
 * operands of the wrong type, so an importer need not check types itself.
 *
 * Every operation is total, which lets it be evaluated early or on both sides of a select. */
#ifndef PT_GRAPH_EXPR_H
#define PT_GRAPH_EXPR_H

#include "graph/range.h"
#include "support/list.h"

typedef struct pt_graph pt_graph;
typedef struct pt_tensor pt_tensor;

typedef enum {
  PT_OP_CONSTANT,
  PT_OP_VARIABLE,
  PT_OP_LOAD, /* operands: one index for each dimension, always inside the tensor */

  PT_OP_CAST, /* as pt_scalar_cast */
  PT_OP_BITCAST,
  PT_OP_SELECT,

  /* Integers wrap. */
  PT_OP_NEG,
  PT_OP_ABS,
  PT_OP_NOT,
  PT_OP_CLZ, /* leading zeros; the width for 0 */
  PT_OP_ADD,
  PT_OP_SUB,
  PT_OP_MUL,
  PT_OP_DIV, /* integers truncate, and give 0 for a divisor of 0 */
  PT_OP_REM, /* takes the sign of the dividend; integers give 0 for a divisor of 0 */
  PT_OP_MIN, /* NaN if either is */
  PT_OP_MAX,
  PT_OP_AND,
  PT_OP_OR,
  PT_OP_XOR,
  PT_OP_SHL, /* an amount outside [0, width) shifts every bit out */
  PT_OP_SHR, /* arithmetic on signed types */
  PT_OP_EQ,
  PT_OP_LT,
  PT_OP_LE,

  /* On f32 and f64. Code generation expands these, and REM, into the operations above. */
  PT_OP_FLOOR,
  PT_OP_ROUND, /* ties to even */
  PT_OP_SQRT,
  PT_OP_EXP,
  PT_OP_EXPM1,
  PT_OP_LOG,
  PT_OP_LOG1P,
  PT_OP_POW,
  PT_OP_SIN,
  PT_OP_COS,
  PT_OP_ATAN,
  PT_OP_TANH,
  PT_OP_ERF,

  /* operands: the counter that it binds, the body. Float sums are compensated. */
  PT_OP_REDUCE_SUM,
  PT_OP_REDUCE_PRODUCT,
  PT_OP_REDUCE_MIN, /* on bool: all */
  PT_OP_REDUCE_MAX, /* on bool: any */
} pt_opcode;

/* A variable is known by its slot: the node's axes, then the counters of reductions, then the sum
 * of a convolution. */
enum {
  PT_SLOT_COUNTER = PT_MAX_RANK,
  PT_SLOT_SUM = 31,
  PT_SLOT_COUNT,
};

typedef struct pt_expr {
  pt_graph *graph;
  pt_range range;
  uint32_t variables; /* a bit for each slot that is free in here */
  int id;             /* in order of creation */
  int depth;
  bool loads, reduces; /* contains a load, a reduction */

  /* From here on, the identity. */
  pt_tensor *tensor;   /* LOAD */
  pt_scalar constant;  /* CONSTANT */
  int64_t first, last; /* VARIABLE: its values */
  int slot;            /* VARIABLE */
  pt_opcode op;
  pt_type type;
  int operand_count;
  struct pt_expr *operands[PT_MAX_RANK];
} pt_expr;

typedef PT_LIST(pt_expr *) pt_expr_list;

/* A position in a tensor. */
typedef struct {
  int rank;
  pt_expr *at[PT_MAX_RANK];
} pt_index;

/* PT_AT(row, column) */
#define PT_AT(...) ((pt_index){PT_COUNT(((pt_expr *[]){__VA_ARGS__})), {__VA_ARGS__}})

const char *pt_opcode_name(pt_opcode op);
static inline bool pt_is_reduction(const pt_expr *e) { return e->op >= PT_OP_REDUCE_SUM; }

/* How many values a variable takes. */
static inline int64_t pt_trips(const pt_expr *variable) {
  return variable->last - variable->first + 1;
}

/* Constants. The number is cast to the type. */
pt_expr *pt_literal(pt_graph *graph, pt_type type, pt_scalar value);
pt_expr *pt_integer(pt_graph *graph, pt_type type, int64_t value);
pt_expr *pt_real(pt_graph *graph, pt_type type, double value);
pt_expr *pt_position(pt_graph *graph, int64_t value); /* a PT_INDEX */
pt_expr *pt_like(const pt_expr *model, double value); /* of the model's type */
bool pt_is_number(const pt_expr *e, double value);    /* a constant, and exactly that */

/* Variables of type PT_INDEX, counting from 0; one with a single value is that constant. Nested
 * reductions take different `which`. */
pt_expr *pt_axis(pt_graph *graph, int axis, int64_t extent);
pt_index pt_axes(pt_graph *graph, pt_shape shape);
pt_expr *pt_counter(pt_graph *graph, int which, int64_t extent);
pt_expr *pt_variable(pt_graph *graph, int slot, pt_type type, int64_t first, int64_t last);

/* An element. Indices of any integer type are clamped into the tensor, an empty tensor reads as 0,
 * and f16 and bf16 are widened to f32: there is no arithmetic on them. */
pt_expr *pt_load(pt_tensor *tensor, pt_index index);
/* The same in the tensor's own type, as a LOAD is. */
pt_expr *pt_load_stored(pt_tensor *tensor, pt_index index);
/* pt_load at the tensor's own axes. */
pt_expr *pt_element(pt_tensor *tensor);
pt_index pt_load_index(const pt_expr *load);
/* Aligns the last axes, as NumPy does; dimensions of 1 stretch. */
pt_expr *pt_load_broadcast(pt_tensor *tensor, pt_index index);
/* Whether the index lies inside the shape: with pt_select, that makes padding. */
pt_expr *pt_inside(pt_graph *graph, pt_shape shape, pt_index index);

/* Between an index and its row-major position. */
pt_expr *pt_flatten_index(pt_graph *graph, pt_shape shape, pt_index index);
pt_index pt_unflatten_index(pt_shape shape, pt_expr *position);

/* Operands have one type. Comparisons give bool. */
pt_expr *pt_unary(pt_opcode op, pt_expr *x);
pt_expr *pt_binary(pt_opcode op, pt_expr *a, pt_expr *b);
pt_expr *pt_select(pt_expr *condition, pt_expr *then, pt_expr *otherwise);
pt_expr *pt_cast(pt_type type, pt_expr *x);
pt_expr *pt_bitcast(pt_type type, pt_expr *x);
/* Over every value of `counter`. An empty reduction gives pt_reduction_identity. */
pt_expr *pt_reduce(pt_opcode op, pt_expr *counter, pt_expr *body);
pt_expr *pt_reduction_identity(pt_graph *graph, pt_opcode op, pt_type type);

/* `e` with other operands. */
pt_expr *pt_rebuild(pt_expr *e, pt_expr *const *operands);

static inline pt_expr *pt_add(pt_expr *a, pt_expr *b) { return pt_binary(PT_OP_ADD, a, b); }
static inline pt_expr *pt_sub(pt_expr *a, pt_expr *b) { return pt_binary(PT_OP_SUB, a, b); }
static inline pt_expr *pt_mul(pt_expr *a, pt_expr *b) { return pt_binary(PT_OP_MUL, a, b); }
static inline pt_expr *pt_div(pt_expr *a, pt_expr *b) { return pt_binary(PT_OP_DIV, a, b); }
static inline pt_expr *pt_rem(pt_expr *a, pt_expr *b) { return pt_binary(PT_OP_REM, a, b); }
static inline pt_expr *pt_min(pt_expr *a, pt_expr *b) { return pt_binary(PT_OP_MIN, a, b); }
static inline pt_expr *pt_max(pt_expr *a, pt_expr *b) { return pt_binary(PT_OP_MAX, a, b); }
static inline pt_expr *pt_and(pt_expr *a, pt_expr *b) { return pt_binary(PT_OP_AND, a, b); }
static inline pt_expr *pt_or(pt_expr *a, pt_expr *b) { return pt_binary(PT_OP_OR, a, b); }
static inline pt_expr *pt_eq(pt_expr *a, pt_expr *b) { return pt_binary(PT_OP_EQ, a, b); }
static inline pt_expr *pt_lt(pt_expr *a, pt_expr *b) { return pt_binary(PT_OP_LT, a, b); }
static inline pt_expr *pt_le(pt_expr *a, pt_expr *b) { return pt_binary(PT_OP_LE, a, b); }
static inline pt_expr *pt_neg(pt_expr *x) { return pt_unary(PT_OP_NEG, x); }
static inline pt_expr *pt_not(pt_expr *x) { return pt_unary(PT_OP_NOT, x); }

static inline pt_expr *pt_clamp(pt_expr *x, pt_expr *low, pt_expr *high) {
  return pt_min(pt_max(x, low), high);
}

/* With a whole number, of x's type, as the second operand: pt_with(PT_OP_SHR, x, 8). */
static inline pt_expr *pt_with(pt_opcode op, pt_expr *x, int64_t number) {
  return pt_binary(op, x, pt_integer(x->graph, x->type, number));
}

/* x * scale + offset */
static inline pt_expr *pt_affine(pt_expr *x, int64_t scale, int64_t offset) {
  return pt_with(PT_OP_ADD, pt_with(PT_OP_MUL, x, scale), offset);
}

#endif
