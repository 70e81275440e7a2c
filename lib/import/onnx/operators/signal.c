/* Fourier transforms, as plain sums over one table of the unit circle. */
#include "import/onnx/operator.h"

#include "ops/activation.h"
#include "ops/movement.h"
#include "support/arithmetic.h"

#include <math.h>

/* So that the product of a time and a frequency fits 32 bits. */
enum { MAX_TRANSFORM_LENGTH = 1 << 15 };

/* [length, 2]: cosines and sines, exact on the axes. */
static pt_tensor *unit_circle(pt_graph *graph, int64_t length, pt_type type) {
  double *table = PT_NEW_ARRAY(graph->ctx, double, 2 * length);
  for (int64_t i = 0; i < length; i++) {
    double angle = 2 * M_PI * (double)i / (double)length;
    bool on_axis = 4 * i % length == 0;
    table[2 * i] = on_axis ? round(cos(angle)) : cos(angle);
    table[2 * i + 1] = on_axis ? round(sin(angle)) : sin(angle);
  }
  return pt_convert(pt_constant(graph, PT_F64, PT_SHAPE(length, 2), table), type);
}

/* x is [..., 1] or [..., 2]. One-sided, the spectrum is the lower half of a real signal's. */
static pt_tensor *transform(pt_tensor *x, int axis, int64_t length, bool inverse, bool one_sided) {
  pt_graph *graph = x->graph;
  int last = x->shape.rank - 1;
  if (x->shape.dims[last] < 1 || x->shape.dims[last] > 2 || axis == last)
    pt_fail(graph->ctx, "the last axis of %s must hold a real or a complex number",
            pt_shape_text(graph->ctx, x->shape));
  if (length < 1 || length > MAX_TRANSFORM_LENGTH)
    pt_fail(graph->ctx, "the transform's length is %" PRId64 ", outside [1, %d]", length,
            MAX_TRANSFORM_LENGTH);
  bool gives_reals = inverse && one_sided;
  pt_shape shape = x->shape;
  shape.dims[axis] = one_sided && !inverse ? length / 2 + 1 : length;
  shape.dims[last] = gives_reals ? 1 : 2;
  pt_index at = pt_axes(graph, shape), from = at;
  pt_expr *step =
      pt_counter(graph, 0, pt_min64(x->shape.dims[axis], gives_reals ? length / 2 + 1 : length));
  from.at[axis] = step;
  pt_expr *angle_index = pt_with(PT_OP_REM, pt_mul(step, at.at[axis]), length), *part = at.at[last];
  pt_tensor *circle = unit_circle(graph, length, pt_element(x)->type);

  /* Input part p reaches output part q by the cosine if p = q, and else by the sine, with a sign.
   */
  pt_expr *term = NULL;
  for (int p = 0; p < x->shape.dims[last]; p++) {
    from.at[last] = pt_position(graph, p);
    pt_expr *share = pt_mul(pt_load(x, from),
                            pt_load(circle, PT_AT(angle_index, p ? pt_affine(part, -1, 1) : part)));
    bool is_imaginary = p == 1;
    if (inverse == is_imaginary)
      share = pt_select(pt_with(PT_OP_EQ, part, p), share, pt_neg(share));
    term = term ? pt_add(term, share) : share;
  }
  if (gives_reals)
    term = pt_select(pt_with(PT_OP_EQ, pt_with(PT_OP_REM, pt_affine(step, 2, 0), length), 0), term,
                     pt_scale(term, 2));
  return pt_compute(
      x->type, shape,
      pt_with(PT_OP_DIV, pt_reduce(PT_OP_REDUCE_SUM, step, term), inverse ? length : 1));
}

static void import_dft(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input_of_rank(node, 0, 2, PT_MAX_RANK);
  pt_onnx_list given = pt_onnx_moved_ints(node, "axis", 2, 20);
  int64_t named_axis = -2;
  if (given.count > 0)
    named_axis = given.items[0];
  else if (x->shape.rank != 3 && pt_onnx_is_before(node, 20))
    named_axis = 1;
  int axis = pt_resolve_axis(node->ctx, named_axis, x->shape.rank);
  bool inverse = pt_onnx_int(node, "inverse", 0), one_sided = pt_onnx_int(node, "onesided", 0);
  int64_t length = inverse && one_sided ? 2 * (x->shape.dims[axis] - 1) : x->shape.dims[axis];
  if (pt_onnx_optional(node, 1))
    length = pt_onnx_constant_int(node, 1);
  pt_onnx_output(node, 0, transform(x, axis, length, inverse, one_sided));
}

static void import_stft(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input_of_rank(node, 0, 2, 3), *window = pt_onnx_optional(node, 2);
  if (x->shape.rank == 2) /* as PyTorch exports a real signal */
    x = pt_view(x, PT_SHAPE(x->shape.dims[0], x->shape.dims[1], 1));
  int64_t hop = pt_onnx_constant_int(node, 1), samples = x->shape.dims[1];
  int64_t length = window ? pt_tensor_count(window) : samples;
  if (pt_onnx_optional(node, 3))
    length = pt_onnx_constant_int(node, 3);
  if (hop < 1 || length < 1 || length > samples)
    pt_fail(node->ctx, "frames of %" PRId64 ", every %" PRId64 ", do not suit %" PRId64 " samples",
            length, hop, samples);
  pt_shape shape =
      PT_SHAPE(x->shape.dims[0], (samples - length) / hop + 1, length, x->shape.dims[2]);
  pt_index at = pt_axes(node->graph, shape);
  pt_expr *value =
      pt_load(x, PT_AT(at.at[0], pt_add(pt_affine(at.at[1], hop, 0), at.at[2]), at.at[3]));
  if (window) {
    pt_onnx_expect_shape(window, PT_SHAPE(length), "the window");
    value = pt_mul(value, pt_load(window, PT_AT(at.at[2])));
  }
  pt_tensor *frames = pt_compute(value->type, shape, value);
  pt_onnx_output(
      node, 0,
      pt_convert(transform(frames, 2, length, false, pt_onnx_int(node, "onesided", 1)), x->type));
}

static const pt_onnx_operator operators[] = {
    {"DFT", import_dft, 3, "axis inverse onesided", 0},
    {"STFT", import_stft, 4, "onesided", 0},
};

PT_ONNX_FAMILY(pt_onnx_signals, "Signals", "ai.onnx", operators);
