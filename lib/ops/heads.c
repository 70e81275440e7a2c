#include "ops/heads.h"

#include "ops/activation.h"
#include "ops/movement.h"
#include "ops/window.h"

#include <math.h>

static const int swap_middle[] = {0, 2, 1, 3};

pt_tensor *pt_split_heads(pt_tensor *x, int64_t heads) {
  const int64_t *dims = x->shape.dims;
  if (heads < 1 || dims[2] % heads != 0)
    pt_fail(x->graph->ctx, "%" PRId64 " features do not make %" PRId64 " heads", dims[2], heads);
  return pt_transpose(pt_view(x, PT_SHAPE(dims[0], dims[1], heads, dims[2] / heads)), swap_middle);
}

pt_tensor *pt_merge_heads(pt_tensor *x) {
  const int64_t *dims = x->shape.dims;
  return pt_view(pt_transpose(x, swap_middle), PT_SHAPE(dims[0], dims[2], dims[1] * dims[3]));
}

static pt_tensor *repeat_heads(pt_tensor *x, int64_t heads) {
  pt_shape shape = x->shape;
  if (shape.dims[1] == 0 || heads % shape.dims[1] != 0)
    pt_fail(x->graph->ctx, "%" PRId64 " query heads cannot share %" PRId64 " key heads", heads,
            shape.dims[1]);
  shape.dims[1] = heads;
  pt_index from = pt_axes(x->graph, shape);
  from.at[1] = pt_with(PT_OP_DIV, from.at[1], heads / x->shape.dims[1]);
  return heads == x->shape.dims[1] ? x : pt_reindex(x, shape, from);
}

static pt_tensor *scaled(pt_tensor *x, pt_expr *factor) {
  return pt_compute(x->type, x->shape, pt_mul(pt_element(x), factor));
}

pt_tensor *pt_attention_scores(pt_tensor *query, pt_tensor *key, double scale) {
  key = pt_move_axis(repeat_heads(key, query->shape.dims[1]), 3, 2);
  if (pt_type_bits(query->type) > 16)
    return scaled(pt_matmul(query, key), pt_real(query->graph, query->type, scale));
  /* In half floats each side takes its share first, so that the product does not overflow. */
  pt_expr *share = pt_real(query->graph, query->type, sqrt(scale));
  return pt_convert(pt_matmul(scaled(query, share), scaled(key, share)), query->type);
}

pt_tensor *pt_weigh_values(pt_tensor *weights, pt_tensor *value) {
  return pt_matmul(weights, repeat_heads(value, weights->shape.dims[1]));
}

pt_tensor *pt_cap_scores(pt_tensor *scores, double cap) {
  if (!(cap > 0))
    return scores;
  return pt_compute(scores->type, scores->shape,
                    pt_scale(pt_unary(PT_OP_TANH, pt_scale(pt_element(scores), 1 / cap)), cap));
}

static pt_expr *angle(pt_tensor *table, pt_rotation rotation, pt_index at, pt_expr *pair) {
  return rotation.position ? pt_load(table, PT_AT(rotation.position, pair))
                           : pt_load_broadcast(table, PT_AT(at.at[0], at.at[2], pair));
}

/* `pair` and `is_first` say where in its pair the element at hand lies. */
static pt_expr *turned(pt_tensor *x, pt_rotation rotation, pt_expr *pair, pt_expr *is_first,
                       pt_expr *partner) {
  pt_index at = pt_axes(x->graph, x->shape);
  pt_expr *kept = pt_mul(angle(rotation.cosines, rotation, at, pair), pt_load(x, at));
  pt_expr *crossed = pt_mul(angle(rotation.sines, rotation, at, pair), partner);
  bool is_in_pairs = x->shape.rank == 5; /* axis 3 then counts pairs, not features */
  pt_expr *is_turned =
      pt_with(PT_OP_LT, at.at[3], is_in_pairs ? rotation.width / 2 : rotation.width);
  return pt_select(is_turned, pt_add(kept, pt_select(is_first, pt_neg(crossed), crossed)),
                   pt_load(x, at));
}

/* A loop is cut where the second half starts, and then reads both halves in order. */
static pt_tensor *rotate_halves(pt_tensor *x, pt_rotation rotation) {
  pt_index at = pt_axes(x->graph, x->shape);
  int64_t half = rotation.width / 2;
  pt_expr *feature = at.at[3], *is_first = pt_with(PT_OP_LT, feature, half);
  pt_expr *before = pt_affine(feature, 1, -half);
  at.at[3] = pt_select(is_first, pt_affine(feature, 1, half), before);
  return pt_compute(
      x->type, x->shape,
      turned(x, rotation, pt_select(is_first, feature, before), is_first, pt_load(x, at)));
}

/* The two of a pair get an axis of their own, which one body of the loop holds whole. */
static pt_tensor *rotate_neighbours(pt_tensor *x, pt_rotation rotation) {
  const int64_t *dims = x->shape.dims;
  pt_tensor *pairs = pt_view(x, PT_SHAPE(dims[0], dims[1], dims[2], dims[3] / 2, 2));
  pt_index at = pt_axes(x->graph, pairs->shape);
  pt_expr *is_first = pt_with(PT_OP_EQ, at.at[4], 0);
  at.at[4] = pt_affine(at.at[4], -1, 1);
  pt_expr *rule = turned(pairs, rotation, at.at[3], is_first, pt_load(pairs, at));
  return pt_view(pt_compute(x->type, pairs->shape, rule), x->shape);
}

pt_tensor *pt_rotate(pt_tensor *x, pt_rotation rotation) {
  int64_t width = rotation.width, size = x->shape.dims[3];
  if (width < 0 || width > size || width % 2 != 0)
    pt_fail(x->graph->ctx, "cannot rotate %" PRId64 " of %" PRId64 " features in pairs", width,
            size);
  if (!rotation.is_interleaved)
    return rotate_halves(x, rotation);
  if (size % 2 == 0)
    return rotate_neighbours(x, rotation);
  pt_index at = pt_axes(x->graph, x->shape);
  pt_expr *feature = at.at[3], *pair = pt_with(PT_OP_DIV, feature, 2);
  pt_expr *is_first = pt_with(PT_OP_EQ, pt_with(PT_OP_REM, feature, 2), 0);
  at.at[3] = pt_sub(pt_affine(pair, 4, 1), feature);
  return pt_compute(x->type, x->shape, turned(x, rotation, pair, is_first, pt_load(x, at)));
}
