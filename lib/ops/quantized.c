#include "ops/quantized.h"

#include "ops/evaluate.h"

pt_quantization pt_per_tensor(pt_context *ctx, double scale, int64_t zero) {
  return (pt_quantization){.count = 1,
                           .scales = pt_copy(ctx, &scale, sizeof scale),
                           .zeros = pt_copy(ctx, &zero, sizeof zero)};
}

pt_expr *pt_exact(pt_opcode op, pt_expr *a, pt_expr *b) {
  pt_expr *wide = pt_binary(op, pt_cast(PT_I64, a), pt_cast(PT_I64, b));
  if (!pt_range_fits(a->range, PT_I32) || !pt_range_fits(b->range, PT_I32) ||
      !pt_range_fits(wide->range, PT_I32))
    return wide;
  return pt_binary(op, pt_cast(PT_I32, a), pt_cast(PT_I32, b));
}

pt_tensor *pt_narrowest(pt_tensor *integers) {
  pt_data(integers);
  pt_type type = pt_type_holding(integers->range);
  if (type == integers->type)
    return integers;
  pt_tensor *narrow = pt_compute(type, integers->shape, pt_element(integers));
  pt_data(narrow);
  return narrow;
}

/* Newton's steps on the leading 30 bits, where division is cheap, and then two on them all. Each
 * step ends at or above the root. */
pt_expr *pt_square_root(pt_expr *x) {
  x = pt_with(PT_OP_MAX, x, 0);
  pt_expr *spare = pt_with(PT_OP_SHR, pt_with(PT_OP_SUB, pt_unary(PT_OP_CLZ, x), 2), 1);
  spare = pt_clamp(spare, pt_like(x, 0), pt_like(x, 31));
  pt_expr *scaled = pt_binary(PT_OP_SHL, x, pt_add(spare, spare));
  pt_expr *leading = pt_cast(PT_I32, pt_with(PT_OP_SHR, scaled, 32));
  pt_expr *root = pt_like(leading, 23170);
  for (int step = 0; step < 3; step++)
    root = pt_with(PT_OP_SHR, pt_add(root, pt_div(leading, root)), 1);
  root = pt_with(PT_OP_SHL, pt_cast(PT_I64, root), 16);
  for (int step = 0; step < 2; step++)
    root = pt_with(PT_OP_SHR, pt_add(root, pt_div(scaled, root)), 1);
  root = pt_clamp(pt_binary(PT_OP_SHR, root, spare), pt_like(x, 0), pt_like(x, 0x1p31));
  return pt_sub(root, pt_cast(PT_I64, pt_lt(x, pt_mul(root, root))));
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

static bool has_zero(pt_offset_tensor x) {
  if (x.zero && x.zero->is_constant)
    pt_data(x.zero);
  return x.zero && (x.zero->range.low != 0 || x.zero->range.high != 0);
}

/* The zero point at the given index of the first axis. */
static pt_expr *load_zero(pt_offset_tensor x, pt_expr *channel) {
  pt_context *ctx = x.values->graph->ctx;
  int64_t count = pt_tensor_count(x.zero);
  if (count != 1 && (!channel || count != x.values->shape.dims[0]))
    pt_fail(ctx, "%" PRId64 " zero points do not suit a tensor of shape %s", count,
            pt_shape_text(ctx, x.values->shape));
  if (count == 1 && x.zero->is_constant)
    return pt_integer(x.zero->graph, PT_I64, pt_data_integer(x.zero, 0));
  return pt_load(x.zero, pt_unflatten_index(x.zero->shape,
                                            count == 1 ? pt_position(x.zero->graph, 0) : channel));
}

static pt_tensor *subtract_zero(pt_offset_tensor x, bool per_channel) {
  if (!has_zero(x))
    return x.values;
  pt_index at = pt_axes(x.values->graph, x.values->shape);
  pt_expr *zero = load_zero(x, per_channel && at.rank > 0 ? at.at[0] : NULL);
  pt_expr *value = pt_exact(PT_OP_SUB, pt_load(x.values, at), zero);
  pt_tensor *centred = pt_compute(pt_type_holding(value->range), x.values->shape, value);
  return centred->is_constant ? pt_narrowest(centred) : centred;
}

pt_tensor *pt_sum_filters(pt_tensor *weights, const pt_window *transposed) {
  pt_graph *graph = weights->graph;
  pt_shape shape = {0};
  for (int i = 0; transposed && i < transposed->rank; i++)
    pt_shape_append(graph->ctx, &shape, transposed->axes[i].stride);
  pt_shape_append(graph->ctx, &shape, weights->shape.dims[0]);
  pt_index out = pt_axes(graph, shape), at = {weights->shape.rank, {out.at[shape.rank - 1]}};
  for (int i = 1; i < at.rank; i++)
    at.at[i] = pt_counter(graph, i, weights->shape.dims[i]);

  pt_expr *term = pt_load(weights, at);
  double bound = (double)pt_tensor_count(weights) * pt_magnitude(term->range);
  term = pt_cast(bound <= INT32_MAX ? PT_I32 : PT_I64, term);
  for (int i = 0; transposed && i < transposed->rank; i++) {
    pt_window_axis axis = transposed->axes[i];
    pt_expr *phase = pt_with(PT_OP_REM, pt_affine(at.at[i + 1], axis.dilation, 0), axis.stride);
    term = pt_select(pt_eq(phase, out.at[i]), term, pt_like(term, 0));
  }
  for (int i = at.rank - 1; i > 0; i--)
    term = pt_reduce(PT_OP_REDUCE_SUM, at.at[i], term);
  pt_tensor *sums = pt_compute(term->type, shape, term);
  if (sums->is_constant)
    pt_data(sums);
  return sums;
}

/* Where the sums are chosen by phase, the bias is chosen in the same words, so that a pass can give
 * each phase its own. */
static pt_expr *load_bias(pt_tensor *bias, pt_index out, const pt_window *transposed) {
  pt_shape phases = bias->shape;
  phases.rank--;
  assert(transposed || phases.rank == 0);
  bool is_chosen = pt_shape_count(phases) <= PT_MAX_PHASES;
  pt_index phase = {.rank = phases.rank};
  for (int i = 0; i < phases.rank; i++)
    phase.at[i] = pt_with(PT_OP_REM, out.at[i + 1], phases.dims[i]);
  pt_expr *which = pt_flatten_index(bias->graph, phases, phase), *value = NULL;
  for (int64_t k = is_chosen ? pt_shape_count(phases) - 1 : 0; k >= 0; k--) {
    pt_index at = is_chosen ? pt_unflatten_index(phases, pt_position(bias->graph, k)) : phase;
    for (int i = 0; i < phases.rank; i++) {
      int64_t stride = phases.dims[i], start = transposed->axes[i].pad_before % stride + stride;
      at.at[i] = pt_with(PT_OP_REM, pt_affine(at.at[i], 1, start), stride);
    }
    at.at[at.rank++] = out.at[out.rank - 1];
    pt_expr *entry = pt_load(bias, at);
    value = value ? pt_select(pt_with(PT_OP_EQ, which, k), entry, value) : entry;
  }
  return value;
}

/* `sums` are of x * weights, with x's zero point on the padding. */
static pt_tensor *take_zero_from_sums(pt_tensor *sums, pt_offset_tensor x, pt_tensor *weights,
                                      const pt_window *transposed) {
  if (!has_zero(x))
    return sums;
  pt_graph *graph = sums->graph;
  pt_tensor *totals = pt_sum_filters(weights, transposed);
  pt_expr *product =
      pt_exact(PT_OP_MUL, pt_element(totals),
               pt_exact(PT_OP_SUB, pt_integer(graph, PT_I32, 0), load_zero(x, NULL)));
  pt_tensor *bias = pt_compute(product->type, totals->shape, product);
  if (bias->is_constant)
    pt_data(bias);

  pt_index out = pt_axes(graph, sums->shape);
  pt_expr *value = pt_exact(PT_OP_ADD, pt_load(sums, out), load_bias(bias, out, transposed));
  return pt_compute(value->type, sums->shape, value);
}

static bool reads_padding(const pt_tensor *x, const pt_window *window) {
  for (int i = 0; i < window->rank; i++) {
    pt_window_axis axis = window->axes[i];
    int64_t last = (axis.outputs - 1) * axis.stride + (axis.taps - 1) * axis.dilation;
    if (axis.pad_before > 0 || last - axis.pad_before >= x->shape.dims[i + 1])
      return true;
  }
  return false;
}

pt_tensor *pt_integer_convolve(pt_offset_tensor x, pt_offset_tensor weights,
                               const pt_window *window, int64_t groups, bool transposed) {
  int64_t pad_value = 0;
  if (has_zero(x)) {
    pt_expr *zero = load_zero(x, NULL);
    if (zero->op == PT_OP_CONSTANT && pt_range_fits(zero->range, x.values->type))
      pad_value = zero->constant.i;
    else if (transposed || reads_padding(x.values, window))
      x = (pt_offset_tensor){.values = subtract_zero(x, false)};
  }
  pt_tensor *centred = subtract_zero(weights, true);
  pt_tensor *sums = transposed
                        ? pt_convolve_transposed(x.values, centred, window, groups, pad_value)
                        : pt_convolve(x.values, centred, window, groups, pad_value);
  return take_zero_from_sums(sums, x, centred, transposed ? window : NULL);
}

pt_tensor *pt_integer_fully_connected(pt_offset_tensor x, pt_offset_tensor weights) {
  pt_tensor *centred = subtract_zero(weights, true);
  return take_zero_from_sums(pt_fully_connected(x.values, centred), x, centred, NULL);
}
