/* Det, by Gaussian elimination with partial pivoting, unrolled over the columns. */
#include "import/onnx/operator.h"

#include "ops/movement.h"
#include "ops/reduction.h"

/* One step of Gaussian elimination on [batch, n, n], about the largest entry of the first column.
 * Returns the matrices that remain, and multiplies the determinants by the signed pivots. */
static pt_tensor *eliminate(pt_tensor *x, pt_tensor **determinants) {
  pt_graph *graph = x->graph;
  int64_t batch = x->shape.dims[0], size = x->shape.dims[1];
  pt_tensor *column = pt_unstack(x, 2, 0);
  column = pt_compute(x->type, column->shape, pt_unary(PT_OP_ABS, pt_element(column)));
  pt_tensor *best = pt_arg_extreme(column, PT_OP_REDUCE_MAX, 1, false, PT_I32);
  pt_shape shape = PT_SHAPE(batch, size - 1, size - 1);
  pt_index at = pt_axes(graph, shape);
  pt_expr *item = at.at[0], *first = pt_position(graph, 0), *next = pt_affine(at.at[2], 1, 1);
  pt_expr *top = pt_cast(PT_INDEX, pt_load(best, PT_AT(item, first))),
          *row = pt_affine(at.at[1], 1, 1);
  pt_expr *pivot = pt_load(x, PT_AT(item, top, first));
  *determinants = pt_compute(
      x->type, PT_SHAPE(batch),
      pt_mul(pt_element(*determinants), pt_select(pt_eq(top, first), pivot, pt_neg(pivot))));
  row = pt_select(pt_eq(row, top), first, row);
  pt_expr *factor = pt_select(pt_with(PT_OP_EQ, pivot, 0), pivot,
                              pt_div(pt_load(x, PT_AT(item, row, first)), pivot));
  return pt_compute(x->type, shape,
                    pt_sub(pt_load(x, PT_AT(item, row, next)),
                           pt_mul(factor, pt_load(x, PT_AT(item, top, next)))));
}

static void import_determinant(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input_of_rank(node, 0, 2, PT_MAX_RANK);
  pt_shape shape = x->shape;
  shape.rank -= 2;
  int64_t size = x->shape.dims[shape.rank + 1];
  if (x->shape.dims[shape.rank] != size || size > PT_MAX_UNROLLED_ITERATIONS)
    pt_fail(node->ctx, "shape %s does not end in a square of at most %d rows",
            pt_shape_text(node->ctx, x->shape), PT_MAX_UNROLLED_ITERATIONS);
  pt_tensor *rest =
      pt_view(pt_convert(x, pt_element(x)->type), PT_SHAPE(pt_shape_count(shape), size, size));
  pt_tensor *determinants =
      pt_compute(rest->type, PT_SHAPE(pt_shape_count(shape)), pt_position(node->graph, 1));
  while (rest->shape.dims[1] > 0)
    rest = eliminate(rest, &determinants);
  pt_onnx_output(node, 0, pt_convert(pt_view(determinants, shape), x->type));
}

static const pt_onnx_operator operators[] = {{"Det", import_determinant, 1, "", 0}};

PT_ONNX_FAMILY(pt_onnx_determinant, "Matrix products", "ai.onnx", operators);
