/* Without an FPU, quantizing one float takes hundreds of cycles. But floats are ordered as their
 * bits are, so the result is the number of thresholds that the bits have passed. A few leading bits
 * of the float estimate that number, and one comparison makes it exact.
 *
 * In simulated cycles an element on GAP8, an emulated division and rounding took 366, and this 40.
 * For a large tensor with no threshold below zero, such as an image, the leading bits pick a word
 * of a larger table instead, and adding that word carries just where the threshold is passed. */
#include "passes/passes.h"

#include "graph/match.h"
#include "graph/rewrite.h"
#include "graph/traverse.h"
#include "interpret/interpret.h"
#include "passes/floats/by_bits.h"
#include "passes/floats/signed_half.h"
#include "requantize/staircase.h"
#include "support/arithmetic.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  ELEMENTS_THAT_REPAY_A_TABLE = 64, /* by judgement: the table may take 1 KiB */
  ELEMENTS_THAT_REPAY_A_CARRY = 16, /* likewise, for each word of the larger table */
  MOST_CARRIES = 2560,              /* enough for 255 even steps */
  FEW_THRESHOLDS = 3,               /* those of two bits */
  FRACTION_BITS = 23,               /* of an f32 */
  ESTIMATE_BITS = 14, /* of the float, in fixed point, from which the count is estimated */
  SLOPE_SHIFT = 20,   /* bits behind the point of that estimate */
};

/* A key is the bits of a float's magnitude, with its sign. */
typedef struct {
  int count;
  int32_t keys[PT_MAX_STEPS]; /* the least float of each step */
} thresholds;

static double float_of(int64_t key) {
  uint32_t bits = key < 0 ? (uint32_t)-key | UINT32_C(1) << 31 : (uint32_t)key;
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static bool never_falls(const pt_expr *e) {
  pt_expr *x = e->operands[0], *y = e->operands[1];
  bool is_real = pt_type_is_float(e->type);
  bool by_constant = y && y->op == PT_OP_CONSTANT && pt_range_is_finite(y->range);
  switch (e->op) {
  case PT_OP_CAST:
    return e->type != PT_BOOL && (pt_type_is_float(x->type) || pt_range_fits(x->range, e->type));
  case PT_OP_ROUND:
  case PT_OP_FLOOR:
    return true;
  case PT_OP_LE:
    return x->op == PT_OP_CONSTANT;
  case PT_OP_MIN:
  case PT_OP_MAX:
    return by_constant;
  case PT_OP_ADD:
  case PT_OP_SUB:
    if (!by_constant)
      return e->op == PT_OP_ADD && y && pt_is_signed_half(y, x);
    return is_real || pt_never_wraps(e);
  case PT_OP_MUL:
  case PT_OP_DIV:
    return is_real && by_constant && y->range.low > 0;
  default:
    return false;
  }
}

/* The load of a float that `e` is a rising function of, or NULL. */
static pt_expr *rising_in(pt_expr *e) {
  while (e->op != PT_OP_LOAD && e->operand_count > 0 && never_falls(e))
    e = e->operands[e->op == PT_OP_LE ? 1 : 0];
  return e->op == PT_OP_LOAD && e->type == PT_F32 && !e->tensor->is_constant ? e : NULL;
}

static int64_t value_at(pt_evaluator *function, double x) {
  pt_scalar argument = {.f = x}, result;
  const pt_scalar *variables[PT_SLOT_COUNT] = {[PT_SLOT_SUM] = &argument};
  pt_evaluate(function, variables, 1, &result);
  return result.i;
}

static void find_thresholds(pt_evaluator *function, int64_t lowest, thresholds *t) {
  pt_int128 steps = (pt_int128)value_at(function, INFINITY) - lowest;
  t->count = steps > 0 && steps <= PT_MAX_STEPS ? (int)steps : 0;
  for (int i = 0; i < t->count; i++) {
    int64_t below = -PT_INFINITE_BITS, reached = PT_INFINITE_BITS;
    while (reached - below > 1) {
      int64_t middle = below + (reached - below) / 2;
      if (value_at(function, float_of(middle)) > lowest + i)
        reached = middle;
      else
        below = middle;
    }
    t->keys[i] = (int32_t)reached;
  }
}

static pt_expr *with_sign(pt_expr *magnitude, pt_expr *bits) {
  pt_expr *sign = pt_with(PT_OP_SHR, bits, 31);
  return pt_sub(pt_binary(PT_OP_XOR, magnitude, sign), sign);
}

/* The threshold nearest to the float, if they are evenly spaced. It rises with the float. */
static pt_expr *nearest_threshold(const thresholds *t, pt_expr *bits, pt_expr *magnitude) {
  double first = float_of(t->keys[0]), last = float_of(t->keys[t->count - 1]);
  double largest = fmax(fabs(first), fabs(last)), density = (t->count - 1) / (last - first);
  if (!(largest * density <= 2 * PT_MAX_STEPS && largest > 0x1p-64 && largest < 0x1p64))
    return NULL;
  int exponent = ilogb(largest), biased = exponent + 127;
  magnitude = pt_with(PT_OP_MIN, magnitude, ((biased + 1) << FRACTION_BITS) - 1);
  pt_expr *leading = pt_with(PT_OP_OR, pt_with(PT_OP_AND, magnitude, (1 << FRACTION_BITS) - 1),
                             1 << FRACTION_BITS);
  pt_expr *drop = pt_sub(pt_like(bits, biased + FRACTION_BITS + 1 - ESTIMATE_BITS),
                         pt_with(PT_OP_SHR, magnitude, FRACTION_BITS));
  pt_expr *fixed = with_sign(pt_binary(PT_OP_SHR, leading, pt_with(PT_OP_MIN, drop, 31)), bits);
  pt_expr *position =
      pt_affine(fixed, llrint(ldexp(density, exponent + 1 - ESTIMATE_BITS + SLOPE_SHIFT)),
                llrint(ldexp(0.5 - first * density, SLOPE_SHIFT)));
  return pt_clamp(pt_with(PT_OP_SHR, position, SLOPE_SHIFT), pt_like(bits, 0),
                  pt_like(bits, t->count - 1));
}

static pt_expr *count_from_table(const thresholds *t, pt_expr *bits, pt_expr *magnitude) {
  pt_expr *nearest = nearest_threshold(t, bits, magnitude);
  if (!nearest)
    return NULL;
  const void *keys = pt_copy(bits->graph->ctx, t->keys, (size_t)t->count * sizeof *t->keys);
  pt_tensor *table = pt_constant(bits->graph, PT_I32, PT_SHAPE(t->count), keys);
  pt_expr *passed = pt_le(pt_load(table, PT_AT(nearest)), with_sign(magnitude, bits));
  return pt_add(nearest, pt_cast(PT_I32, passed));
}

static pt_expr *count_one_by_one(const thresholds *t, pt_expr *bits, pt_expr *magnitude) {
  pt_expr *count = pt_like(bits, 0), *key = with_sign(magnitude, bits);
  for (int i = 0; i < t->count; i++)
    count = pt_add(count, pt_cast(PT_I32, pt_le(pt_like(key, t->keys[i]), key)));
  return count;
}

static pt_expr *count_passed(const thresholds *t, pt_expr *x, int64_t lowest, int64_t at_nan) {
  pt_expr *bits = pt_bitcast(PT_I32, x), *magnitude = pt_with(PT_OP_AND, bits, INT32_MAX);
  pt_expr *count = t->count <= FEW_THRESHOLDS ? count_one_by_one(t, bits, magnitude)
                                              : count_from_table(t, bits, magnitude);
  if (!count)
    return NULL;
  return pt_select(pt_with(PT_OP_LE, magnitude, PT_INFINITE_BITS),
                   pt_with(PT_OP_ADD, count, lowest), pt_like(bits, (double)at_nan));
}

/* Moves the positive NaNs beyond the largest i32, and the negative ones to just above 0. */
enum { NAN_WRAP = INT32_MAX - PT_INFINITE_BITS };

/* The most low bits that can go from the moved keys, with each threshold in its own bucket. */
static int bucket_bits(const thresholds *t) {
  int bits = FRACTION_BITS - 1;
  for (int i = 1; i < t->count; i++)
    while (bits > 0 &&
           (t->keys[i] + NAN_WRAP - 1) >> bits == (t->keys[i - 1] + NAN_WRAP - 1) >> bits)
      bits--;
  return bits;
}

/* `(key + table[key >> bits]) >> bits`, with `lowest` for a NaN; or NULL. */
static pt_expr *count_by_carry(const thresholds *t, pt_expr *x, int64_t lowest, int64_t elements) {
  int bits = bucket_bits(t);
  if (t->keys[0] <= 0 || bits == 0 || llabs(lowest) > PT_MAX_STEPS)
    return NULL;
  int32_t least = t->keys[0] + NAN_WRAP - 1, most = t->keys[t->count - 1] + NAN_WRAP;
  int64_t first = least >> bits, count = (most >> bits) - first + 1;
  if (count > pt_min64(MOST_CARRIES, elements / ELEMENTS_THAT_REPAY_A_CARRY))
    return NULL;
  int32_t *words = PT_NEW_ARRAY(x->graph->ctx, int32_t, count);
  int64_t width = INT64_C(1) << bits;
  int passed = 0;
  for (int64_t i = 0; i < count; i++) {
    int64_t start = (first + i) * width, next = start + width;
    while (passed < t->count && t->keys[passed] + NAN_WRAP <= start)
      passed++;
    int64_t carries_at = passed < t->count ? pt_min64(t->keys[passed] + NAN_WRAP, next) : next;
    words[i] = (int32_t)(uint32_t)((lowest + passed + 1) * width - carries_at);
  }
  pt_tensor *table = pt_constant(x->graph, PT_I32, PT_SHAPE(count), words);
  pt_expr *key = pt_with(PT_OP_ADD, pt_bitcast(PT_I32, x), NAN_WRAP);
  key = pt_clamp(key, pt_like(key, least), pt_like(key, most));
  pt_expr *bucket = pt_with(PT_OP_SUB, pt_with(PT_OP_SHR, key, bits), first);
  return pt_with(PT_OP_SHR, pt_add(key, pt_load(table, PT_AT(bucket))), bits);
}

/* Right on both sides of every threshold, it is right everywhere. */
static bool agrees(pt_evaluator *function, pt_expr *candidate, const thresholds *t) {
  pt_evaluator *other = pt_evaluator_create(candidate);
  bool same = true;
  for (int i = 0; i < 2 * t->count && same; i++) {
    double x = float_of((int64_t)t->keys[i / 2] - i % 2);
    same = value_at(function, x) == value_at(other, x);
  }
  pt_evaluator_destroy(other);
  return same;
}

static pt_expr *by_thresholds(pt_expr *e, pt_expr *load, int64_t elements) {
  pt_expr *x = pt_variable(e->graph, PT_SLOT_SUM, PT_F32, 0, 0);
  /* The rule has lost the clamps that the load's range made needless. */
  pt_expr *bounded = pt_clamp(x, pt_like(x, load->range.low), pt_like(x, load->range.high));
  pt_evaluator *function = pt_evaluator_create(pt_replace(e, load, bounded));
  thresholds t;
  int64_t lowest = value_at(function, -INFINITY);
  find_thresholds(function, lowest, &t);
  int64_t at_nan = value_at(function, NAN);
  bool may_carry = t.count > FEW_THRESHOLDS && at_nan == lowest;
  pt_expr *rule = may_carry ? count_by_carry(&t, x, lowest, elements) : NULL;
  if (!rule && t.count > 0)
    rule = count_passed(&t, x, lowest, at_nan);
  if (rule && !agrees(function, rule, &t))
    rule = NULL;
  pt_evaluator_destroy(function);
  if (!rule)
    return NULL;
  rule = pt_clamp(rule, pt_like(rule, e->range.low), pt_like(rule, e->range.high));
  return pt_cast(e->type, pt_replace(rule, x, load));
}

static pt_tensor *quantize_by_bits(pt_node *node, void *user) {
  (void)user;
  pt_tensor *output = node->output;
  if (node->kind != PT_NODE_COMPUTE || output->is_constant ||
      pt_tensor_count(output) < ELEMENTS_THAT_REPAY_A_TABLE)
    return NULL;
  pt_expr_list parts = pt_expr_parts(node->value);
  pt_expr *rule = NULL;
  for (int i = parts.count - 1; i >= 0; i--) {
    pt_expr *e = parts.items[i];
    bool is_byte = !pt_type_is_float(e->type) && e->range.high - e->range.low <= PT_MAX_STEPS &&
                   pt_range_fits(e->range, PT_I16);
    pt_expr *load = is_byte ? rising_in(e) : NULL;
    if (!load)
      continue;
    pt_expr *integer = by_thresholds(e, load, pt_tensor_count(output));
    rule = integer ? pt_replace(node->value, e, integer) : NULL;
    break;
  }
  pt_free(output->graph->ctx, parts.items);
  return rule ? pt_compute(output->type, output->shape, rule) : NULL;
}

void pt_quantize_by_bits(pt_graph *graph, const pt_machine *machine) {
  pt_find_extremes_by_bits(graph);
  if (machine->target.has_f32 && !machine->target.shares_f32_divider)
    return;
  if (graph->has_quantizers)
    pt_quantize_sines(graph);
  pt_rewrite(graph, quantize_by_bits, NULL);
}
