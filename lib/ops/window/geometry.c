#include "ops/window/geometry.h"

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
    double longer = (double)pt_max64(axis.outputs, x->shape.dims[i + 1]);
    double reach = longer * (double)axis.stride + (double)axis.taps * (double)axis.dilation +
                   fabs((double)axis.pad_before) + fabs((double)axis.pad_after);
    if (reach > INT32_MAX)
      pt_fail(ctx, "the window reaches %.0f along spatial axis %d, which does not fit 32 bits",
              reach, i);
  }
}

pt_shape pt_windowed_shape(const pt_tensor *x, const pt_window *window, int64_t channels) {
  check_window(x, window);
  pt_shape shape = x->shape;
  for (int i = 0; i < window->rank; i++)
    shape.dims[i + 1] = window->axes[i].outputs;
  shape.dims[shape.rank - 1] = channels;
  return shape;
}

pt_expr *pt_tap_position(pt_window_axis axis, pt_expr *output, pt_expr *tap) {
  return pt_add(pt_affine(output, axis.stride, -axis.pad_before), pt_affine(tap, axis.dilation, 0));
}

pt_expr *pt_window_output(pt_window_axis axis, pt_expr *position, pt_expr *tap, pt_expr **exists) {
  pt_expr *start =
      pt_sub(pt_affine(position, 1, axis.pad_before), pt_affine(tap, axis.dilation, 0));
  *exists = pt_and(*exists, pt_with(PT_OP_EQ, pt_with(PT_OP_REM, start, axis.stride), 0));
  return pt_with(PT_OP_DIV, start, axis.stride);
}

bool pt_window_reads_padding(const pt_tensor *x, const pt_window *window) {
  check_window(x, window);
  for (int i = 0; i < window->rank; i++) {
    pt_window_axis axis = window->axes[i];
    int64_t last = (axis.outputs - 1) * axis.stride + (axis.taps - 1) * axis.dilation;
    if (axis.pad_before > 0 || last - axis.pad_before >= x->shape.dims[i + 1])
      return true;
  }
  return false;
}
