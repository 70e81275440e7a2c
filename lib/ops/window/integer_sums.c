/* Sums of products of integers that have zero points. The weights are centred once, at compile
 * time. The input's zero point z comes out of the sum, as a bias for each filter:
 *
 *   sum((x - z) * w) = sum(x * w) - z * sum(w)
 *
 * That holds on the padding too, if x is padded with z. */
#include "ops/quantized.h"

#include "interpret/interpret.h"
#include "ops/window/geometry.h"

static bool has_zero(pt_offset_tensor x) {
  if (!x.zero)
    return false;
  pt_range range = pt_fold_if_constant(x.zero)->range;
  return range.low != 0 || range.high != 0;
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
  return centred->is_constant ? pt_in_smallest_type(centred) : centred;
}

pt_tensor *pt_sum_filters(pt_tensor *weights, const pt_window *transposed) {
  pt_graph *graph = weights->graph;
  pt_shape shape = {0};
  for (int i = 0; transposed && i < transposed->rank; i++)
    pt_shape_append(graph->ctx, &shape, transposed->axes[i].stride);
  pt_shape_append(graph->ctx, &shape, weights->shape.dims[0]);
  pt_index out = pt_axes(graph, shape),
           at = {.rank = weights->shape.rank, .at = {out.at[shape.rank - 1]}};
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
  return pt_fold_if_constant(pt_compute(term->type, shape, term));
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
  pt_tensor *bias = pt_fold_if_constant(pt_compute(product->type, totals->shape, product));

  pt_index out = pt_axes(graph, sums->shape);
  pt_expr *value = pt_exact(PT_OP_ADD, pt_load(sums, out), load_bias(bias, out, transposed));
  return pt_compute(value->type, sums->shape, value);
}

pt_tensor *pt_integer_convolve(pt_offset_tensor x, pt_offset_tensor weights,
                               const pt_window *window, int64_t groups, bool transposed) {
  int64_t pad_value = 0;
  if (has_zero(x)) {
    pt_expr *zero = load_zero(x, NULL);
    if (zero->op == PT_OP_CONSTANT && pt_range_fits(zero->range, x.values->type))
      pad_value = zero->constant.i;
    else if (transposed || pt_window_reads_padding(x.values, window))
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
  /* The kernel for weights that are computed sees to the zero points itself. */
  if (!centred->is_constant)
    return pt_fully_connected(subtract_zero(x, false), centred);
  return take_zero_from_sums(pt_fully_connected(x.values, centred), x, centred, NULL);
}
