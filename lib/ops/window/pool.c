/* The rules of pools. */
#include "ops/window/geometry.h"

pt_shape pt_pool_shape(const pt_tensor *x, const pt_window *window) {
  return pt_windowed_shape(x, window, pt_tensor_channels(x));
}

pt_index pt_pool_index(const pt_tensor *x, const pt_window *window) {
  pt_index from = pt_axes(x->graph, pt_pool_shape(x, window));
  for (int i = 0; i < window->rank; i++)
    from.at[i + 1] = pt_tap_position(window->axes[i], from.at[i + 1],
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

/* How many taps of a window that begins at `start` lie below the position `limit`. */
static pt_expr *taps_below(pt_window_axis axis, pt_expr *start, int64_t limit) {
  pt_expr *distance = pt_affine(start, -1, limit + axis.dilation - 1);
  pt_expr *taps = pt_with(PT_OP_DIV, pt_with(PT_OP_MAX, distance, 0), axis.dilation);
  return pt_with(PT_OP_MIN, taps, axis.taps);
}

pt_expr *pt_pool_count(pt_tensor *x, const pt_window *window, bool with_padding) {
  pt_graph *graph = x->graph;
  pt_index out = pt_axes(graph, pt_pool_shape(x, window));
  pt_expr *count = pt_position(graph, 1);
  for (int i = 0; i < window->rank; i++) {
    pt_window_axis axis = window->axes[i];
    int64_t low = with_padding ? -axis.pad_before : 0;
    int64_t high = x->shape.dims[i + 1] + (with_padding ? axis.pad_after : 0);
    pt_expr *start = pt_affine(out.at[i + 1], axis.stride, -axis.pad_before);
    pt_expr *skipped = taps_below(axis, start, low);
    count = pt_mul(count, pt_sub(taps_below(axis, start, high), skipped));
  }
  return count;
}
