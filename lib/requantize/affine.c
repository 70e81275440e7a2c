#include "requantize/affine.h"

#include "graph/operation.h"
#include "graph/traverse.h"
#include "support/arithmetic.h"

#include <stdlib.h>

enum { MAX_LINE_SHIFT = 56, MAX_VALUE_BITS = 16 };

/* clamp((sum * multiplier + offset) >> shift, low, high) */
typedef struct {
  int64_t multiplier, offset, shift, low, high;
  int64_t zero; /* what was added after the last shift */
} clamped_line;

static bool add_product(int64_t *total, int64_t x, int64_t y) {
  int64_t product;
  return !__builtin_mul_overflow(x, y, &product) && !__builtin_add_overflow(*total, product, total);
}

/* Its bounds are always finite, since they start as the sum's own. */
static bool apply(clamped_line *line, pt_opcode op, int64_t x) {
  clamped_line before = *line;
  switch (op) {
  case PT_OP_SUB:
    return x != INT64_MIN && apply(line, PT_OP_ADD, -x);
  case PT_OP_ADD:
    return add_product(&line->offset, x, INT64_C(1) << line->shift) &&
           add_product(&line->zero, x, 1) && add_product(&line->low, x, 1) &&
           add_product(&line->high, x, 1);
  case PT_OP_MUL:
    *line = (clamped_line){0};
    return before.shift == 0 && add_product(&line->multiplier, before.multiplier, x) &&
           add_product(&line->offset, before.offset, x) &&
           add_product(&line->low, x < 0 ? before.high : before.low, x) &&
           add_product(&line->high, x < 0 ? before.low : before.high, x);
  case PT_OP_SHR:
    if (x < 0 || x > MAX_LINE_SHIFT - line->shift)
      return false;
    line->shift += x;
    line->zero = 0;
    line->low >>= x;
    line->high >>= x;
    return true;
  case PT_OP_MIN:
    line->low = pt_min64(line->low, x);
    line->high = pt_min64(line->high, x);
    return true;
  case PT_OP_MAX:
    line->low = pt_max64(line->low, x);
    line->high = pt_max64(line->high, x);
    return true;
  default:
    return false;
  }
}

/* A result that may have wrapped has the whole range of its type. */
static bool may_wrap(const pt_expr *e) {
  pt_range whole = pt_type_range(e->type);
  return e->range.low <= whole.low && e->range.high >= whole.high;
}

/* Moves the lines from `e` on to its user; they are as they were if that fails. */
static bool follow(clamped_line *lines, int64_t count, const pt_expr *e, pt_expr *user) {
  if (pt_type_is_float(user->type) || user->type == PT_BOOL || user->type == PT_INDEX ||
      !pt_range_fits(user->range, PT_I64))
    return false;
  if (user->op == PT_OP_CAST)
    return pt_range_fits(e->range, user->type);
  bool is_first = user->operands[0] == e, clamps = user->op == PT_OP_MIN || user->op == PT_OP_MAX;
  if (user->operand_count != 2 || user->op == PT_OP_LOAD || (!clamps && may_wrap(user)) ||
      (!is_first && (user->op == PT_OP_SUB || user->op == PT_OP_SHR)))
    return false;
  pt_scalar *values = pt_channel_values(user->operands[is_first ? 1 : 0], NULL, count);
  if (!values)
    return false;
  pt_context *ctx = e->graph->ctx;
  bool follows = true;
  for (int64_t c = 0; c < count && follows; c++) {
    clamped_line trial = lines[c];
    follows = apply(&trial, user->op, values[c].i);
  }
  for (int64_t c = 0; c < count && follows; c++)
    apply(&lines[c], user->op, values[c].i);
  pt_free(ctx, values);
  return follows;
}

/* Of an odd number, modulo 2^64: each step doubles the bits that are right. */
static uint64_t inverse(uint64_t odd) {
  uint64_t result = odd;
  for (int i = 0; i < 5; i++)
    result *= 2 - odd * result;
  return result;
}

/* Whether the layer's clamp does to the line what its own does, at one end of the sums. */
static bool clamps_alike(const clamped_line *line, const pt_scaling *scaling, int64_t sum) {
  int64_t value = line->offset;
  if (!add_product(&value, sum, line->multiplier))
    return false;
  value >>= line->shift;
  return pt_clamp64(value, line->low, line->high) == pt_clamp64(value, scaling->low, scaling->high);
}

/* A kernel that saturates signed values first moves the others by up to this much. */
static int64_t centring_room(const pt_scaling *scaling) {
  if (scaling->high - scaling->low <= UINT8_MAX)
    return llabs(scaling->low) + (1 << 7);
  return scaling->high <= INT16_MAX ? 0 : llabs(scaling->low) + (1 << 15);
}

/* Of (sum + bias) * multiplier + offset, with `dropped` bits shifted out before the offset is
 * added. */
static bool has_room(const pt_expr *sum, const pt_scaling *scaling, int64_t bias,
                     int64_t multiplier, int dropped, int64_t offset, int64_t shift) {
  if (sum->first + bias < -PT_MAX_BIASED_SUM || sum->last + bias > PT_MAX_BIASED_SUM)
    return false;
  int64_t limit = INT32_MAX - centring_room(scaling) * (INT64_C(1) << shift);
  return llabs(((sum->first + bias) * multiplier >> dropped) + offset) <= limit &&
         llabs(((sum->last + bias) * multiplier >> dropped) + offset) <= limit;
}

static bool is_sloping(const clamped_line *line, const pt_expr *sum, const pt_scaling *scaling) {
  return line->multiplier != 0 && clamps_alike(line, scaling, sum->first) &&
         clamps_alike(line, scaling, sum->last);
}

/* A line that adds a whole bias, multiplies and rounds to nearest keeps its own shift, so that
 * channels share that and the offset. */
static bool fit_as_written(clamped_line line, const pt_expr *sum, const pt_scaling *scaling,
                           pt_terms *terms) {
  int64_t shift = line.shift - PT_PRODUCT_SHIFT, product = line.offset;
  if (shift < 1 || shift > PT_MAX_SCALING_SHIFT || llabs(line.multiplier) > INT32_MAX ||
      llabs(line.zero) > UINT16_MAX || !is_sloping(&line, sum, scaling))
    return false;
  int64_t offset = (2 * line.zero + 1) * (INT64_C(1) << (shift - 1));
  if (!add_product(&product, -offset, INT64_C(1) << PT_PRODUCT_SHIFT) || product == INT64_MIN ||
      product % line.multiplier != 0)
    return false;
  int64_t bias = product / line.multiplier;
  if (llabs(bias) > PT_MAX_BIASED_SUM ||
      !has_room(sum, scaling, bias, line.multiplier, PT_PRODUCT_SHIFT, offset, shift))
    return false;
  *terms = (pt_terms){.at = {[PT_TERM_BIAS] = (int32_t)bias,
                             [PT_TERM_MULTIPLIER] = (int32_t)line.multiplier,
                             [PT_TERM_OFFSET] = (int32_t)(uint32_t)offset,
                             [PT_TERM_SHIFT] = (int32_t)shift}};
  return true;
}

/* The bias is chosen so that its product has the very bits of the offset that are shifted out. */
static bool fit(clamped_line line, const pt_expr *sum, const pt_scaling *scaling, pt_terms *terms) {
  if (line.low == line.high) {
    *terms = (pt_terms){.at[PT_TERM_OFFSET] = (int32_t)line.low};
    return sum->first >= -PT_MAX_BIASED_SUM && sum->last <= PT_MAX_BIASED_SUM;
  }
  if (!is_sloping(&line, sum, scaling))
    return false;
  while (line.multiplier % 2 == 0 && line.shift > 0) {
    line.multiplier /= 2;
    line.offset >>= 1;
    line.shift--;
  }
  if (line.multiplier % 2 == 0 || line.multiplier < -INT32_MAX || line.multiplier > INT32_MAX)
    return false;
  int up = (int)pt_min64(__builtin_clz((unsigned)llabs(line.multiplier)) - 1,
                         PT_PRODUCT_SHIFT + PT_MAX_SCALING_SHIFT - line.shift);
  int64_t shift = line.shift + up - PT_PRODUCT_SHIFT;
  if (up < 0 || up >= PT_PRODUCT_SHIFT || shift < 0)
    return false;
  int dropped = PT_PRODUCT_SHIFT - up;
  int64_t bias = pt_wrap(dropped, true, (uint64_t)line.offset * inverse((uint64_t)line.multiplier));
  int64_t offset = line.offset;
  if (!add_product(&offset, -bias, line.multiplier))
    return false;
  offset >>= dropped;
  if (!has_room(sum, scaling, bias, line.multiplier, dropped, offset, shift))
    return false;
  *terms = (pt_terms){.at = {[PT_TERM_BIAS] = (int32_t)bias,
                             [PT_TERM_MULTIPLIER] = (int32_t)(line.multiplier * (INT64_C(1) << up)),
                             [PT_TERM_OFFSET] = (int32_t)(uint32_t)offset,
                             [PT_TERM_SHIFT] = (int32_t)shift}};
  return true;
}

static bool fit_all(pt_scaling *scaling, const clamped_line *lines, int64_t count,
                    const pt_expr *sum, pt_range range) {
  scaling->low = (int64_t)range.low;
  scaling->high = (int64_t)range.high;
  for (int64_t c = 0; c < count; c++)
    if (!fit_as_written(lines[c], sum, scaling, &scaling->channels[c]) &&
        !fit(lines[c], sum, scaling, &scaling->channels[c]))
      return false;
  return true;
}

pt_scaling *pt_affine_scaling_of(const pt_node *node) {
  pt_context *ctx = node->output->graph->ctx;
  pt_expr *sum = node->conv.sum, *part = sum;
  if (sum->type != PT_I32)
    return NULL;
  int64_t count = node->output->shape.dims[3];
  clamped_line *lines = PT_NEW_ARRAY(ctx, clamped_line, count);
  for (int64_t c = 0; c < count; c++)
    lines[c] = (clamped_line){.multiplier = 1, .low = sum->first, .high = sum->last};
  pt_expr_list parts = pt_expr_parts(node->value);
  pt_expr *user = pt_sole_user(parts, part);
  while (user && follow(lines, count, part, user)) {
    part = user;
    user = pt_sole_user(parts, part);
  }
  pt_free(ctx, parts.items);

  pt_scaling *scaling = PT_NEW(ctx, pt_scaling);
  *scaling = (pt_scaling){.part = part, .channels = PT_NEW_ARRAY(ctx, pt_terms, count)};
  /* Saturation to a whole type is cheaper than a clamp to the values that occur. */
  pt_type type = pt_type_holding(part->range);
  bool fits = part != sum && pt_type_bits(type) <= MAX_VALUE_BITS &&
              (fit_all(scaling, lines, count, sum, pt_type_range(type)) ||
               fit_all(scaling, lines, count, sum, part->range));
  pt_free(ctx, lines);
  return fits ? scaling : NULL;
}
