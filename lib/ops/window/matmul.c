/* Matrix products. */
#include "ops/window/geometry.h"

#include "ops/movement.h"

pt_expr *pt_product_term(pt_expr *a, pt_expr *b, int64_t terms) {
  if (pt_type_is_float(a->type) || pt_type_is_float(b->type))
    return pt_mul(a, b);
  double bound = pt_magnitude(a->range) * pt_magnitude(b->range) * (double)terms;
  pt_type type = bound <= INT32_MAX ? PT_I32 : PT_I64;
  return pt_mul(pt_cast(type, a), pt_cast(type, b));
}

pt_tensor *pt_fully_connected(pt_tensor *x, pt_tensor *weights) {
  pt_context *ctx = x->graph->ctx;
  pt_shape shape = x->shape, filter = weights->shape;
  if (shape.rank < 1 || filter.rank != 2 || filter.dims[1] != shape.dims[shape.rank - 1])
    pt_fail(ctx, "an input of %s does not suit weights of [outputs, depth] = %s",
            pt_shape_text(ctx, shape), pt_shape_text(ctx, filter));
  int64_t outputs = filter.dims[0], depth = filter.dims[1];
  shape.dims[shape.rank - 1] = 1;
  int64_t rows = pt_shape_count(shape);
  shape.dims[shape.rank - 1] = outputs;
  pt_conv conv = {.weights = pt_view(weights, PT_SHAPE(outputs, 1, 1, depth)),
                  .stride = {1, 1},
                  .dilation = {1, 1},
                  .groups = 1};
  pt_tensor *pixels = pt_view(x, PT_SHAPE(1, 1, rows, depth));
  return pt_view(pt_conv_sum(pixels, conv, PT_SHAPE(1, 1, rows, outputs)), shape);
}

static pt_tensor *multiply_by_rule(pt_tensor *a, pt_tensor *b, pt_shape shape) {
  int64_t depth = a->shape.dims[a->shape.rank - 1];
  pt_index left = pt_axes(a->graph, shape), right = left;
  pt_expr *counter = pt_counter(a->graph, 0, depth);
  left.at[shape.rank - 1] = right.at[shape.rank - 2] = counter;
  pt_expr *term = pt_product_term(pt_load_broadcast(a, left), pt_load_broadcast(b, right), depth);
  return pt_compute(term->type, shape, pt_reduce(PT_OP_REDUCE_SUM, counter, term));
}

pt_tensor *pt_matmul(pt_tensor *a, pt_tensor *b) {
  pt_context *ctx = a->graph->ctx;
  pt_shape left = a->shape, right = b->shape;
  if (left.rank == 1)
    left = PT_SHAPE(1, left.dims[0]);
  if (right.rank == 1)
    right = PT_SHAPE(right.dims[0], 1);
  if (left.rank == 0 || right.rank == 0 || left.dims[left.rank - 1] != right.dims[right.rank - 2])
    pt_fail(ctx, "cannot multiply matrices of %s and %s", pt_shape_text(ctx, a->shape),
            pt_shape_text(ctx, b->shape));
  int64_t rows = left.dims[left.rank - 2], depth = left.dims[left.rank - 1];
  int64_t columns = right.dims[right.rank - 1];

  pt_shape left_batch = left, right_batch = right;
  left_batch.rank -= 2;
  right_batch.rank -= 2;
  pt_shape result = pt_shape_broadcast(ctx, left_batch, right_batch), whole = result;
  pt_shape_append(ctx, &whole, rows);
  pt_shape_append(ctx, &whole, columns);
  if (a->shape.rank > 1)
    pt_shape_append(ctx, &result, rows);
  if (b->shape.rank > 1)
    pt_shape_append(ctx, &result, columns);

  if (!b->is_constant || pt_shape_count(right_batch) != 1)
    return pt_view(multiply_by_rule(pt_view(a, left), pt_view(b, right), whole), result);
  pt_tensor *weights = pt_transpose(pt_view(b, PT_SHAPE(depth, columns)), (int[]){1, 0});
  return pt_view(pt_fully_connected(a, weights), result);
}
