/* From a node's attributes to a window. */
#include "import/onnx/operators/window.h"

#include "support/arithmetic.h"

enum { EXPLICIT, SAME_UPPER, SAME_LOWER, VALID };

/* Small enough that no product of two, or sum of such products, overflows. */
enum { MAX_ENTRY = 1 << 30 };

static int64_t checked_entry(const pt_onnx_node *node, const char *name, int64_t value,
                             int64_t lowest) {
  if (value < lowest || value > MAX_ENTRY)
    pt_fail(node->ctx, "%s has the entry %" PRId64 ", outside [%" PRId64 ", %d]", name, value,
            lowest, MAX_ENTRY);
  return value;
}

/* An absent list stands for its lowest lawful value. */
static int64_t entry(const pt_onnx_node *node, const char *name, int index, int count,
                     int64_t lowest) {
  pt_onnx_list list = pt_onnx_ints(node, name);
  if (list.count != 0 && list.count != count)
    pt_fail(node->ctx, "%s has %d entries, where %d are needed", name, list.count, count);
  return list.count ? checked_entry(node, name, list.items[index], lowest) : lowest;
}

pt_window pt_onnx_declared_window(const pt_onnx_node *node, pt_onnx_list taps) {
  pt_window window = {.rank = taps.count};
  if (window.rank < 1 || window.rank > PT_MAX_SPATIAL_RANK)
    pt_fail(node->ctx, "the kernel has %d axes; it needs 1 to %d", window.rank,
            PT_MAX_SPATIAL_RANK);
  for (int i = 0; i < window.rank; i++)
    window.axes[i] =
        (pt_window_axis){.taps = checked_entry(node, "the kernel's shape", taps.items[i], 1),
                         .stride = entry(node, "strides", i, window.rank, 1),
                         .dilation = entry(node, "dilations", i, window.rank, 1),
                         .pad_before = entry(node, "pads", i, 2 * window.rank, 0),
                         .pad_after = entry(node, "pads", window.rank + i, 2 * window.rank, 0)};
  return window;
}

int64_t pt_onnx_positions(const pt_onnx_node *node, pt_window_axis axis, int64_t extent) {
  int64_t padded = axis.pad_before + extent + axis.pad_after, room = padded - pt_onnx_span(axis);
  int64_t last = pt_floor_div64(room, axis.stride);
  if (pt_onnx_int(node, "ceil_mode", 0)) {
    last = pt_ceil_div64(room, axis.stride);
    if (last * axis.stride >= axis.pad_before + extent) /* it would start on the padding */
      last--;
  }
  if (last < 0 && extent > 0)
    pt_fail(node->ctx, "the window spans %" PRId64 ", but the padded input only %" PRId64,
            pt_onnx_span(axis), padded);
  return pt_max64(last + 1, 0);
}

pt_tensor *pt_onnx_as_channels_last(const pt_onnx_node *node, pt_tensor *x) {
  if (x->shape.rank < 3)
    pt_fail(node->ctx, "the input must have rank 3 or more, not %d", x->shape.rank);
  return pt_onnx_int(node, "channels_last", 0) ? x : pt_onnx_channels_last(x);
}

void pt_onnx_output_channels_last(pt_onnx_node *node, pt_tensor *y) {
  pt_onnx_output(node, 0, pt_onnx_int(node, "channels_last", 0) ? y : pt_onnx_channels_first(y));
}

static pt_window window_for(const pt_onnx_node *node, const pt_tensor *x,
                            const pt_tensor *weights) {
  pt_onnx_list taps = pt_onnx_ints(node, "kernel_shape");
  if (weights && taps.count == 0)
    taps = (pt_onnx_list){.count = weights->shape.rank - 2, .items = weights->shape.dims + 1};
  pt_window window = pt_onnx_declared_window(node, taps);
  if (x->shape.rank != window.rank + 2)
    pt_fail(node->ctx, "the kernel has %d spatial axes, but the input has %d", window.rank,
            x->shape.rank - 2);
  return window;
}

static int padding_mode(const pt_onnx_node *node) {
  return pt_onnx_choice(node, "auto_pad", "NOTSET SAME_UPPER SAME_LOWER VALID");
}

static void share_padding(pt_window_axis *axis, int64_t total, int mode) {
  total = pt_max64(total, 0);
  axis->pad_before = mode == SAME_UPPER ? total / 2 : total - total / 2;
  axis->pad_after = total - axis->pad_before;
}

pt_window pt_onnx_window(const pt_onnx_node *node, const pt_tensor *x, const pt_tensor *weights) {
  pt_window window = window_for(node, x, weights);
  int mode = padding_mode(node);
  for (int i = 0; i < window.rank; i++) {
    pt_window_axis *axis = &window.axes[i];
    int64_t extent = x->shape.dims[i + 1];
    if (mode == VALID)
      share_padding(axis, 0, mode);
    if (mode == EXPLICIT || mode == VALID) {
      axis->outputs = pt_onnx_positions(node, *axis, extent);
    } else {
      axis->outputs = pt_ceil_div64(extent, axis->stride);
      share_padding(axis, (axis->outputs - 1) * axis->stride + pt_onnx_span(*axis) - extent, mode);
    }
  }
  return window;
}

pt_window pt_onnx_transposed_window(const pt_onnx_node *node, const pt_tensor *x,
                                    const pt_tensor *weights) {
  pt_window window = window_for(node, x, weights);
  int mode = padding_mode(node);
  /* Some exporters put the batch and the channels in front. */
  pt_onnx_list wanted = pt_onnx_ints(node, "output_shape");
  int skipped = wanted.count - window.rank;
  if (wanted.count != 0 && skipped != 0 && skipped != 2)
    pt_fail(node->ctx, "output_shape has %d entries, where %d are needed", wanted.count,
            window.rank);
  for (int i = 0; i < window.rank; i++) {
    pt_window_axis *axis = &window.axes[i];
    int64_t extent = x->shape.dims[i + 1];
    int64_t full = (extent - 1) * axis->stride + pt_onnx_span(*axis) +
                   entry(node, "output_padding", i, window.rank, 0);
    if (mode == VALID)
      share_padding(axis, 0, mode);
    if (wanted.count == 0 && (mode == EXPLICIT || mode == VALID)) {
      axis->outputs = full - axis->pad_before - axis->pad_after;
    } else {
      axis->outputs = wanted.count
                          ? checked_entry(node, "output_shape", wanted.items[skipped + i], 0)
                          : extent * axis->stride;
      share_padding(axis, full - axis->outputs, mode);
    }
  }
  return window;
}
