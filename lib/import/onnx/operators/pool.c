/* Pools, over a window or over a whole image. */
#include "import/onnx/operators/window.h"

#include "ops/movement.h"
#include "ops/reduction.h"

enum { AVERAGE, MAXIMUM, NORM };

static pt_expr *raise_to(pt_expr *element, void *order) {
  return pt_binary(PT_OP_POW, pt_unary(PT_OP_ABS, element), pt_like(element, *(double *)order));
}

static pt_expr *take_root(pt_expr *sum, double order) {
  return order == 2 ? pt_unary(PT_OP_SQRT, sum)
                    : pt_binary(PT_OP_POW, sum, pt_like(sum, 1 / order));
}

/* Where the first maximum of each window lies in the flattened channels-first input. */
static pt_tensor *positions_of(const pt_onnx_node *node, pt_tensor *x, const pt_window *window,
                               pt_tensor *maxima) {
  pt_graph *graph = node->graph;
  pt_index from = pt_pool_index(x, window), spot = {.rank = window->rank};
  pt_shape space = {.rank = window->rank};
  for (int i = 0; i < space.rank; i++) {
    space.dims[i] = x->shape.dims[i + 1];
    spot.at[i] = from.at[i + 1];
  }
  int64_t area = pt_shape_count(space);
  pt_expr *element = pt_load(x, from);
  pt_expr *hit = pt_or(pt_eq(element, pt_element(maxima)), pt_not(pt_eq(element, element)));
  pt_expr *first =
      pt_pool_reduce(PT_OP_REDUCE_MIN, window,
                     pt_select(pt_and(hit, pt_inside(graph, space, spot)),
                               pt_flatten_index(graph, space, spot), pt_position(graph, area - 1)));
  if (pt_onnx_int(node, "storage_order", 0)) {
    spot = pt_unflatten_index(space, first);
    first = pt_position(graph, 0);
    for (int i = space.rank - 1; i >= 0; i--)
      first = pt_add(pt_affine(first, space.dims[i], 0), spot.at[i]);
  }
  int last = from.rank - 1;
  pt_expr *plane = pt_add(pt_affine(from.at[0], x->shape.dims[last], 0), from.at[last]);
  return pt_compute(PT_I64, maxima->shape, pt_add(pt_affine(plane, area, 0), first));
}

static pt_expr *pool_rule(const pt_onnx_node *node, pt_tensor *x, const pt_window *window) {
  if (node->variant == MAXIMUM)
    return pt_pool_rule(x, window, PT_OP_REDUCE_MAX, NULL, NULL);
  pt_onnx_expect_floats(x);
  if (node->variant == NORM) {
    double order = pt_onnx_float(node, "p", 2);
    return take_root(pt_pool_rule(x, window, PT_OP_REDUCE_SUM, raise_to, &order), order);
  }
  pt_expr *sum = pt_pool_rule(x, window, PT_OP_REDUCE_SUM, NULL, NULL);
  pt_expr *count = pt_pool_count(x, window, pt_onnx_int(node, "count_include_pad", 0));
  return pt_div(sum, pt_cast(sum->type, count));
}

static pt_tensor *pool(pt_onnx_node *node, pt_tensor *x, const pt_window *window) {
  pt_tensor *pooled = pt_compute(x->type, pt_pool_shape(x, window), pool_rule(node, x, window));
  if (node->variant == MAXIMUM && x->quantization.count == 1)
    pooled->quantization = x->quantization;
  pt_onnx_output(node, 0, pt_onnx_channels_first(pooled));
  return pooled;
}

static void import_pool(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_channels_last(pt_onnx_input(node, 0));
  pt_window window = pt_onnx_window(node, x, NULL);
  pt_tensor *pooled = pool(node, x, &window);
  if (node->variant == MAXIMUM && pt_onnx_wants(node, 1))
    pt_onnx_output(node, 1, pt_onnx_channels_first(positions_of(node, x, &window, pooled)));
}

static void import_global_pool(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_channels_last(pt_onnx_input(node, 0));
  pt_window window = {.rank = x->shape.rank - 2};
  for (int i = 0; i < window.rank; i++)
    window.axes[i] =
        (pt_window_axis){.taps = x->shape.dims[i + 1], .stride = 1, .dilation = 1, .outputs = 1};
  pool(node, x, &window);
}

static const pt_onnx_operator operators[] = {
    {"AveragePool", import_pool, 1, PT_ONNX_WINDOW_ATTRIBUTES " ceil_mode count_include_pad",
     AVERAGE},
    {"GlobalAveragePool", import_global_pool, 1, "", AVERAGE},
    {"GlobalLpPool", import_global_pool, 1, "p", NORM},
    {"GlobalMaxPool", import_global_pool, 1, "", MAXIMUM},
    {"LpPool", import_pool, 1, PT_ONNX_WINDOW_ATTRIBUTES " ceil_mode p", NORM},
    {"MaxPool", import_pool, 1, PT_ONNX_WINDOW_ATTRIBUTES " ceil_mode storage_order", MAXIMUM},
};

PT_ONNX_FAMILY(pt_onnx_pools, "Pools", "ai.onnx", operators);
