#include "ops/window.h"

#include "ops/movement.h"
#include "support/arithmetic.h"

#include <math.h>

static void check_window(const pt_tensor *x, const pt_window *window) {
  pt_context *ctx = x->graph->ctx;
  if (x->shape.rank != window->rank + 2)
    pt_fail(ctx, "a window over %d axes needs an input of rank %d, not %d", window->rank,
            window->rank + 2, x->shape.rank);
  for (int i = 0; i < window->rank; i++) {
    pt_window_axis axis = window->axes[i];
    if (axis.taps < 1 || axis.stride < 1 || axis.dilation < 1 || axis.outputs < 0)
      pt_fail(ctx,
              "spatial axis %d has %" PRId64 " taps, stride %" PRId64 ", dilation %" PRId64
              " and %" PRId64 " outputs; they must be positive",
              i, axis.taps, axis.stride, axis.dilation, axis.outputs);
    long double longer = (long double)pt_max64(axis.outputs, x->shape.dims[i + 1]);
    long double reach = longer * axis.stride + (long double)axis.taps * axis.dilation +
                        fabsl((long double)axis.pad_before) + fabsl((long double)axis.pad_after);
    if (reach > INT32_MAX)
      pt_fail(ctx, "the window reaches %.0Lf along spatial axis %d, which does not fit 32 bits",
              reach, i);
  }
}

static pt_shape windowed_shape(const pt_tensor *x, const pt_window *window, int64_t channels) {
  check_window(x, window);
  pt_shape shape = x->shape;
  for (int i = 0; i < window->rank; i++)
    shape.dims[i + 1] = window->axes[i].outputs;
  shape.dims[shape.rank - 1] = channels;
  return shape;
}

static pt_shape convolved_shape(const pt_tensor *x, const pt_tensor *weights,
                                const pt_window *window, int64_t groups) {
  pt_context *ctx = x->graph->ctx;
  pt_shape filter = weights->shape, shape = windowed_shape(x, window, filter.dims[0]);
  bool suits = filter.rank == shape.rank;
  for (int i = 0; suits && i < window->rank; i++)
    suits = filter.dims[i + 1] == window->axes[i].taps;
  if (!suits)
    pt_fail(ctx, "the window does not have the size of the weights, %s",
            pt_shape_text(ctx, filter));
  int64_t channels = x->shape.dims[shape.rank - 1], depth = filter.dims[filter.rank - 1];
  if (groups < 1 || filter.dims[0] % groups != 0 || pt_checked_mul(ctx, depth, groups) != channels)
    pt_fail(ctx,
            "%" PRId64 " filters of %" PRId64 " channels each, in %" PRId64
            " groups, do not suit an input of %" PRId64 " channels",
            filter.dims[0], depth, groups, channels);
  return shape;
}

static pt_expr *tap_position(pt_window_axis axis, pt_expr *output, pt_expr *tap) {
  return pt_add(pt_affine(output, axis.stride, -axis.pad_before), pt_affine(tap, axis.dilation, 0));
}

pt_expr *pt_window_output(pt_window_axis axis, pt_expr *position, pt_expr *tap, pt_expr **exists) {
  pt_expr *start =
      pt_sub(pt_affine(position, 1, axis.pad_before), pt_affine(tap, axis.dilation, 0));
  *exists = pt_and(*exists, pt_with(PT_OP_EQ, pt_with(PT_OP_REM, start, axis.stride), 0));
  return pt_with(PT_OP_DIV, start, axis.stride);
}

/* In a type that holds the sum of `terms` such products. */
static pt_expr *product(pt_expr *a, pt_expr *b, int64_t terms) {
  if (pt_type_is_float(a->type) || pt_type_is_float(b->type))
    return pt_mul(a, b);
  long double bound =
      fmaxl(-a->range.low, a->range.high) * fmaxl(-b->range.low, b->range.high) * terms;
  pt_type type = bound <= INT32_MAX ? PT_I32 : PT_I64;
  return pt_mul(pt_cast(type, a), pt_cast(type, b));
}

/* Any convolution, as a plain rule. */
static pt_tensor *convolve_by_rule(pt_tensor *x, pt_tensor *weights, const pt_window *window,
                                   int64_t groups, int64_t pad_value, bool transposed) {
  pt_graph *graph = x->graph;
  pt_shape shape = convolved_shape(x, weights, window, groups), filter = weights->shape;
  int last = shape.rank - 1;
  pt_index out = pt_axes(graph, shape), from = out, tap = {shape.rank, {out.at[last]}};
  for (int i = 1; i <= last; i++)
    tap.at[i] = pt_counter(graph, i, filter.dims[i]);
  pt_expr *group = pt_with(PT_OP_DIV, out.at[last], filter.dims[0] / groups);
  from.at[last] = pt_add(pt_affine(group, filter.dims[last], 0), tap.at[last]);

  pt_expr *reaches = pt_integer(graph, PT_BOOL, true);
  for (int i = 1; i < last; i++) {
    pt_window_axis axis = window->axes[i - 1];
    if (transposed) {
      from.at[i] = pt_window_output(axis, out.at[i], tap.at[i], &reaches);
    } else {
      from.at[i] = tap_position(axis, out.at[i], tap.at[i]);
    }
  }
  pt_expr *element = pt_load(x, from);
  element = pt_select(pt_inside(graph, x->shape, from), element,
                      pt_integer(graph, element->type, pad_value));
  int64_t terms = pt_tensor_count(weights) / pt_max64(filter.dims[0], 1);
  pt_expr *sum = product(element, pt_load(weights, tap), terms);
  sum = pt_select(reaches, sum, pt_like(sum, 0));
  for (int i = last; i >= 1; i--)
    sum = pt_reduce(PT_OP_REDUCE_SUM, tap.at[i], sum);
  return pt_compute(sum->type, shape, sum);
}

static pt_shape with_height(pt_shape shape) {
  return shape.rank == 4 ? shape : PT_SHAPE(shape.dims[0], 1, shape.dims[1], shape.dims[2]);
}

pt_tensor *pt_convolve(pt_tensor *x, pt_tensor *weights, const pt_window *window, int64_t groups,
                       int64_t pad_value) {
  if (window->rank != 1 && window->rank != 2)
    return convolve_by_rule(x, weights, window, groups, pad_value, false);
  pt_shape shape = convolved_shape(x, weights, window, groups);
  pt_conv conv = {.weights = pt_view(weights, with_height(weights->shape)),
                  .stride = {1, 1},
                  .dilation = {1, 1},
                  .groups = groups,
                  .pad_value = pad_value};
  for (int i = 0; i < window->rank; i++) {
    pt_window_axis axis = window->axes[i];
    int to = i + 2 - window->rank;
    conv.stride[to] = axis.stride;
    conv.dilation[to] = axis.taps > 1 ? axis.dilation : 1;
    conv.pad[to] = axis.pad_before;
  }
  return pt_view(pt_conv_sum(pt_view(x, with_height(x->shape)), conv, with_height(shape)), shape);
}

/* Outputs first, first + stride, ... of a transposed convolution meet every `step`-th tap, from
 * `last_tap` down, and so are an ordinary convolution. It has no taps if none reaches them. */
static pt_window_axis phase_axis(pt_window_axis axis, int64_t first, int64_t *last_tap,
                                 int64_t *step) {
  int64_t common = pt_gcd64(axis.stride, axis.dilation), tap = axis.taps - 1;
  while (tap >= 0 && (first + axis.pad_before - tap * axis.dilation) % axis.stride != 0)
    tap--;
  *last_tap = tap;
  *step = -(axis.stride / common);
  return (pt_window_axis){.taps = tap < 0 ? 0 : tap / -*step + 1,
                          .stride = 1,
                          .dilation = axis.dilation / common,
                          .pad_before =
                              (tap * axis.dilation - first - axis.pad_before) / axis.stride,
                          .outputs = pt_ceil_div64(axis.outputs - first, axis.stride)};
}

/* The sums of one phase, or NULL if they are all zero. */
static pt_tensor *convolve_phase(pt_tensor *x, pt_tensor *weights, const pt_window *window,
                                 int64_t groups, int64_t pad_value, int64_t phase) {
  pt_window plain = {.rank = window->rank};
  int64_t start[PT_MAX_RANK] = {0}, step[PT_MAX_RANK] = {1};
  int64_t crop[PT_MAX_RANK] = {0}, none[PT_MAX_RANK] = {0};
  pt_shape filter = weights->shape;
  step[filter.rank - 1] = 1;
  for (int i = window->rank - 1; i >= 0; i--) {
    pt_window_axis *axis = &plain.axes[i];
    *axis =
        phase_axis(window->axes[i], phase % window->axes[i].stride, &start[i + 1], &step[i + 1]);
    phase /= window->axes[i].stride;
    if (axis->taps == 0 || axis->outputs <= 0)
      return NULL;
    filter.dims[i + 1] = axis->taps;
    crop[i + 1] = pt_clamp64(axis->pad_before, -x->shape.dims[i + 1], 0);
    axis->pad_before = pt_max64(axis->pad_before, 0);
  }
  return pt_convolve(pt_pad(x, crop, none, PT_PAD_EDGE, NULL),
                     pt_slice(weights, start, step, filter), &plain, groups, pad_value);
}

pt_tensor *pt_convolve_transposed(pt_tensor *x, pt_tensor *weights, const pt_window *window,
                                  int64_t groups, int64_t pad_value) {
  pt_graph *graph = x->graph;
  pt_shape shape = convolved_shape(x, weights, window, groups);
  int64_t phases = 1;
  for (int i = 0; i < window->rank && phases <= PT_MAX_PHASES; i++)
    phases *= window->axes[i].stride;
  if (!weights->is_constant || window->rank > 2 || phases > PT_MAX_PHASES)
    return convolve_by_rule(x, weights, window, groups, pad_value, true);

  pt_tensor *sums[PT_MAX_PHASES] = {0};
  pt_type type = x->type == PT_F64 ? PT_F64 : pt_type_is_float(x->type) ? PT_F32 : PT_I32;
  for (int64_t phase = 0; phase < phases; phase++) {
    sums[phase] = convolve_phase(x, weights, window, groups, pad_value, phase);
    if (sums[phase] && sums[phase]->type == PT_I64)
      type = PT_I64;
  }
  if (phases == 1 && sums[0])
    return sums[0];

  pt_index from = pt_axes(graph, shape);
  pt_expr *which = pt_position(graph, 0), *rule = NULL;
  for (int i = 0; i < window->rank; i++) {
    int64_t stride = window->axes[i].stride;
    which = pt_add(pt_affine(which, stride, 0), pt_with(PT_OP_REM, from.at[i + 1], stride));
    from.at[i + 1] = pt_with(PT_OP_DIV, from.at[i + 1], stride);
  }
  for (int64_t phase = phases - 1; phase >= 0; phase--) {
    pt_expr *sum =
        sums[phase] ? pt_cast(type, pt_load(sums[phase], from)) : pt_integer(graph, type, 0);
    rule = rule ? pt_select(pt_with(PT_OP_EQ, which, phase), sum, rule) : sum;
  }
  return pt_compute(type, shape, rule);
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
  pt_expr *term = product(pt_load_broadcast(a, left), pt_load_broadcast(b, right), depth);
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

pt_shape pt_pool_shape(const pt_tensor *x, const pt_window *window) {
  check_window(x, window);
  return windowed_shape(x, window, x->shape.dims[x->shape.rank - 1]);
}

pt_index pt_pool_index(const pt_tensor *x, const pt_window *window) {
  pt_index from = pt_axes(x->graph, pt_pool_shape(x, window));
  for (int i = 0; i < window->rank; i++)
    from.at[i + 1] = tap_position(window->axes[i], from.at[i + 1],
                                  pt_counter(x->graph, i, window->axes[i].taps));
  return from;
}

pt_expr *pt_pool_reduce(pt_opcode op, const pt_window *window, pt_expr *term) {
  for (int i = window->rank - 1; i >= 0; i--)
    term = pt_reduce(op, pt_counter(term->graph, i, window->axes[i].taps), term);
  return term;
}

/* Whether a tap outside x, once clamped, always lands on another tap of the same window. */
static bool clamps_onto_itself(const pt_tensor *x, const pt_window *window) {
  for (int i = 0; i < window->rank; i++) {
    pt_window_axis axis = window->axes[i];
    int64_t last_start = (axis.outputs - 1) * axis.stride - axis.pad_before;
    if (axis.dilation > 1 || axis.pad_before >= axis.taps || last_start >= x->shape.dims[i + 1])
      return false;
  }
  return true;
}

pt_expr *pt_pool_rule(pt_tensor *x, const pt_window *window, pt_opcode op,
                      pt_expr *(*each)(pt_expr *element, void *user), void *user) {
  pt_index from = pt_pool_index(x, window);
  pt_expr *term = pt_load(x, from);
  if (each)
    term = each(term, user);
  bool repeats_are_harmless = op == PT_OP_REDUCE_MAX || op == PT_OP_REDUCE_MIN;
  if (!repeats_are_harmless || !clamps_onto_itself(x, window))
    term = pt_select(pt_inside(x->graph, x->shape, from), term,
                     pt_reduction_identity(x->graph, op, term->type));
  return pt_pool_reduce(op, window, term);
}

pt_expr *pt_pool_count(pt_tensor *x, const pt_window *window, bool with_padding) {
  pt_graph *graph = x->graph;
  pt_index out = pt_axes(graph, pt_pool_shape(x, window));
  pt_expr *count = pt_position(graph, 1);
  for (int i = 0; i < window->rank; i++) {
    pt_window_axis axis = window->axes[i];
    int64_t low = with_padding ? -axis.pad_before : 0;
    int64_t high = x->shape.dims[i + 1] + (with_padding ? axis.pad_after : 0);
    pt_expr *start = pt_affine(out.at[i + 1], axis.stride, -axis.pad_before), *below[2];
    for (int side = 0; side < 2; side++) {
      pt_expr *distance = pt_affine(start, -1, (side ? high : low) + axis.dilation - 1);
      pt_expr *taps = pt_with(PT_OP_DIV, pt_with(PT_OP_MAX, distance, 0), axis.dilation);
      below[side] = pt_with(PT_OP_MIN, taps, axis.taps);
    }
    count = pt_mul(count, pt_sub(below[1], below[0]));
  }
  return count;
}
