#include "ops/quantized.h"

#include "interpret/interpret.h"

pt_quantization pt_per_tensor(pt_context *ctx, double scale, int64_t zero) {
  return (pt_quantization){.count = 1,
                           .scales = pt_copy(ctx, &scale, sizeof scale),
                           .zeros = pt_copy(ctx, &zero, sizeof zero)};
}

static void check_quantization(const pt_tensor *x, pt_quantization quantization) {
  pt_context *ctx = x->graph->ctx;
  if (quantization.count == 1)
    return;
  if (quantization.axis < 0 || quantization.axis >= x->shape.rank ||
      quantization.count != x->shape.dims[quantization.axis])
    pt_fail(ctx, "%" PRId64 " scales do not suit axis %d of a tensor of shape %s",
            quantization.count, quantization.axis, pt_shape_text(ctx, x->shape));
}

/* The scale or zero point of the element at x's axes. `values` are of the `stored` type. */
static pt_expr *parameter(const pt_tensor *x, pt_quantization quantization, pt_type stored,
                          const void *values, pt_type type) {
  pt_graph *graph = x->graph;
  if (quantization.count == 1)
    return pt_cast(type, pt_literal(graph, stored, pt_scalar_read(stored, values, 0)));
  pt_shape shape = PT_SHAPE(quantization.count);
  pt_tensor *wide = pt_constant(graph, stored, shape, values);
  pt_tensor *table = pt_compute(type, shape, pt_element(wide));
  pt_data(table);
  if (table->range.low == table->range.high)
    return pt_literal(graph, type, pt_scalar_read(type, pt_data(table), 0));
  return pt_load(table, PT_AT(pt_axis(graph, quantization.axis, quantization.count)));
}

pt_tensor *pt_with_role(pt_tensor *result, pt_role_kind kind, pt_tensor *input,
                        pt_quantization quantization) {
  result->graph->has_quantizers = true;
  pt_tensor *integers = kind == PT_ROLE_QUANTIZE ? result : input;
  if (integers->quantization.count == 0)
    integers->quantization = quantization;
  if (result->producer && result->producer->value->loads) {
    result->producer->role = (pt_role){.kind = kind, .input = input, .quantization = quantization};
    pt_node_refresh(result->producer);
  }
  return result;
}

/* The cast saturates, so the clamp can be on integers: cheaper where floats are emulated. */
pt_expr *pt_saturate_steps(pt_expr *steps, pt_expr *zero, int64_t low, int64_t high) {
  pt_type whole = high - low > UINT16_MAX ? PT_I64 : PT_I32;
  pt_expr *first = pt_integer(zero->graph, whole, low),
          *last = pt_integer(zero->graph, whole, high);
  zero = pt_cast(whole, zero);
  pt_expr *value = pt_clamp(pt_cast(whole, pt_unary(PT_OP_ROUND, steps)), pt_sub(first, zero),
                            pt_sub(last, zero));
  return pt_clamp(pt_add(value, zero), first, last);
}

pt_tensor *pt_quantize(pt_tensor *x, pt_quantization quantization, pt_type type, int64_t low,
                       int64_t high) {
  check_quantization(x, quantization);
  pt_type real = x->type == PT_F64 ? PT_F64 : PT_F32;
  pt_expr *steps = pt_div(pt_cast(real, pt_element(x)),
                          parameter(x, quantization, PT_F64, quantization.scales, real));
  if (pt_type_is_half(x->type))
    steps = pt_cast(real, pt_cast(x->type, steps));
  pt_expr *zero = parameter(x, quantization, PT_I64, quantization.zeros, PT_I32);
  pt_tensor *result = pt_compute(type, x->shape, pt_saturate_steps(steps, zero, low, high));
  return pt_with_role(result, PT_ROLE_QUANTIZE, x, quantization);
}

pt_tensor *pt_dequantize(pt_tensor *x, pt_quantization quantization, pt_type type) {
  check_quantization(x, quantization);
  pt_type real = type == PT_F64 ? PT_F64 : PT_F32;
  pt_expr *steps = pt_exact(PT_OP_SUB, pt_element(x),
                            parameter(x, quantization, PT_I64, quantization.zeros, PT_I32));
  pt_expr *scale = parameter(x, quantization, PT_F64, quantization.scales, real);
  pt_tensor *result = pt_compute(type, x->shape, pt_mul(pt_cast(real, steps), scale));
  return pt_with_role(result, PT_ROLE_DEQUANTIZE, x, quantization);
}
