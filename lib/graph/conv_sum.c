/* Making a convolution: the type of its sum follows from the range that the sum can have. */
#include "graph/graph.h"

#include <math.h>

/* The values of a sum of whole products: exact for each filter where the weights are at hand. */
static pt_range sum_range(const pt_tensor *input, const pt_conv *conv) {
  const pt_tensor *weights = conv->weights;
  if (!pt_range_is_finite(input->range) || !pt_range_is_finite(weights->range))
    return pt_whole_range(-INFINITY, INFINITY);
  pt_range samples =
      pt_range_hull(input->range, pt_integer_range(conv->pad_value, conv->pad_value));
  int64_t filters = weights->shape.dims[0];
  int64_t depth = filters ? pt_tensor_count(weights) / filters : 0;
  const pt_range zero = pt_whole_range(0, 0);
  /* Never a single value, which for a float variable would mean that nothing is known. */
  pt_range range = pt_whole_range(0, 1);
  double total =
      pt_range_add_scaled(zero, (double)depth, pt_whole_range(0, pt_magnitude(weights->range)))
          .high;
  bool totals_are_exact = total <= 0x1p53;
  if (!weights->data || !totals_are_exact)
    return pt_range_add_scaled(range, total,
                               pt_whole_range(-pt_magnitude(samples), pt_magnitude(samples)));
  bool is_float = pt_type_is_float(weights->type);
  for (int64_t filter = 0; filter < filters; filter++) {
    double positive = 0, negative = 0;
    for (int64_t i = 0; i < depth; i++) {
      pt_scalar stored = pt_scalar_read(weights->type, weights->data, filter * depth + i);
      double weight = is_float ? stored.f : (double)stored.i;
      positive += weight > 0 ? weight : 0;
      negative += weight < 0 ? weight : 0;
    }
    pt_range sums = pt_range_add_scaled(zero, positive, samples);
    range = pt_range_hull(range, pt_range_add_scaled(sums, negative, samples));
  }
  return range;
}

static pt_expr *sum_variable(const pt_tensor *input, const pt_conv *conv) {
  bool is_float = pt_type_is_float(input->type);
  /* Floats may meet constant integers, whose scale the epilogue has. */
  if (is_float != pt_type_is_float(conv->weights->type) &&
      !(is_float && conv->weights->is_constant))
    pt_fail(input->graph->ctx, "the input is %s, but the weights are %s", pt_type_name(input->type),
            pt_type_name(conv->weights->type));
  bool whole = input->range.integral && conv->weights->range.integral;
  pt_range range = whole ? sum_range(input, conv) : pt_type_range(input->type);
  pt_type type = pt_range_fits(range, PT_I32) ? PT_I32 : PT_I64;
  if (is_float)
    type = input->type == PT_F64 ? PT_F64 : PT_F32;
  /* Past its mantissa a float sum rounds at each term, and may leave the exact bounds. */
  if (is_float && whole && pt_magnitude(range) > 0x1p24)
    range = pt_type_range(type);
  if (pt_range_fits(range, PT_I64))
    return pt_variable(input->graph, PT_SLOT_SUM, type, (int64_t)pt_range_least(range),
                       (int64_t)pt_range_most(range));
  return pt_variable(input->graph, PT_SLOT_SUM, type, is_float ? 0 : INT64_MIN,
                     is_float ? 0 : INT64_MAX);
}

pt_tensor *pt_conv_sum(pt_tensor *input, pt_conv conv, pt_shape shape) {
  assert(input->shape.rank == 4 && conv.weights->shape.rank == 4 && shape.rank == 4);
  conv.sum = sum_variable(input, &conv);
  pt_node node = {.kind = PT_NODE_CONV,
                  .output = pt_tensor_create(input->graph, conv.sum->type, shape),
                  .input = input,
                  .conv = conv,
                  .value = conv.sum};
  bool trivial = pt_tensor_count(node.output) == 0 || pt_tensor_count(input) == 0 ||
                 pt_tensor_count(conv.weights) == 0;
  return trivial ? pt_compute(conv.sum->type, shape, pt_node_rule(&node)) : pt_append_node(node);
}
