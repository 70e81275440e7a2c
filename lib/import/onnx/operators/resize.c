/* Resize and Upsample. All coordinates are worked out here, so the device sees a gather or a short
 * weighted sum along each axis that changes. */
#include "import/onnx/operator.h"

#include "interpret/interpret.h"
#include "ops/movement.h"
#include "ops/resize.h"
#include "support/arithmetic.h"

#include <math.h>

enum { NEAREST, LINEAR, CUBIC };
enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, TF_NEAREST, CROP };
enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL };
enum { MAX_TABLE_ENTRIES = 1 << 24 };

typedef struct {
  int64_t from, to;
  double scale, roi[2];
} stretch;

typedef struct {
  const pt_onnx_node *node;
  bool is_legacy; /* Upsample, and Resize of opset 10 */
  int mode, transformation;
  stretch axes[PT_MAX_RANK];
} resize;

static double source_of(const resize *r, stretch s, int64_t output) {
  double at = (double)output, last = (double)(s.from - 1);
  double share = s.to > 1 ? at * last / (double)(s.to - 1) : 0,
         centred = (at + 0.5) / s.scale - 0.5;
  switch (r->transformation) {
  case SYMMETRIC:
    return centred + ((double)s.from - (double)s.to / s.scale) / 2;
  case PYTORCH:
    return s.to > 1 ? centred : 0;
  case ALIGN_CORNERS:
    return share;
  case ASYMMETRIC:
    return at / s.scale;
  case TF_NEAREST:
    return (at + 0.5) / s.scale;
  case CROP:
    return s.roi[0] * last + (s.roi[1] - s.roi[0]) * (s.to > 1 ? share : last / 2);
  default:
    return centred;
  }
}

static double nearest(int mode, double source) {
  /* A scale such as 1/3 is inexact, and must not tip a position that lies on a boundary. */
  double halves = round(2 * source) / 2;
  if (fabs(source - halves) <= 1e-7 * fmax(1, fabs(source)))
    source = halves;
  return mode == PREFER_FLOOR  ? ceil(source - 0.5)
         : mode == PREFER_CEIL ? floor(source + 0.5)
         : mode == FLOOR       ? floor(source)
                               : ceil(source);
}

/* Far outside the input, all positions read alike. */
static int32_t as_index(double position) { return (int32_t)fmax(-0x1p29, fmin(position, 0x1p29)); }

static pt_tensor *gather_axis(const resize *r, pt_tensor *x, int axis, pt_shape shape) {
  stretch s = r->axes[axis];
  int mode = r->is_legacy ? (s.scale < 1 ? CEIL : FLOOR)
                          : pt_onnx_choice(r->node, "nearest_mode",
                                           "round_prefer_floor round_prefer_ceil floor ceil");
  int32_t *table = pt_position_table(r->node->ctx, s.to);
  for (int64_t i = 0; i < s.to; i++)
    table[i] = as_index(nearest(mode, source_of(r, s, i)));
  pt_index from = pt_axes(x->graph, shape);
  from.at[axis] = pt_resized_position(s.from, s.to, table, from.at[axis]);
  return pt_reindex(x, shape, from);
}

static double kernel(int mode, double a, double distance) {
  if (mode == LINEAR)
    return fmax(1 - distance, 0);
  if (distance <= 1)
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

static pt_tensor *interpolate_axis(const resize *r, pt_tensor *x, int axis, pt_shape shape) {
  pt_context *ctx = r->node->ctx;
  stretch s = r->axes[axis];
  double zoom = pt_onnx_int(r->node, "antialias", 0) ? fmin(s.scale, 1) : 1;
  double reach = ceil((r->mode == CUBIC ? 2 : 1) / zoom);
  double a = pt_onnx_float(r->node, "cubic_coeff_a", -0.75);
  bool excludes = pt_onnx_int(r->node, "exclude_outside", 0);
  if (2 * reach * (double)s.to > MAX_TABLE_ENTRIES)
    pt_fail(ctx, "axis %d needs more than %d weights", axis, MAX_TABLE_ENTRIES);
  int64_t taps = 2 * (int64_t)reach;
  int32_t *first = pt_position_table(ctx, s.to);
  double *weights = PT_NEW_ARRAY(ctx, double, s.to *taps);
  for (int64_t i = 0; i < s.to; i++) {
    double source = source_of(r, s, i), total = 0, *row = weights + i * taps;
    first[i] = as_index(floor(source) + 1 - reach);
    for (int64_t k = 0; k < taps; k++)
      if (!excludes || (first[i] + k >= 0 && first[i] + k < s.from))
        total += row[k] = kernel(r->mode, a, zoom * fabs((double)(first[i] + k) - source));
    for (int64_t k = 0; k < taps && total != 0; k++)
      row[k] /= total;
  }

  bool is_wide = pt_type_bits(x->type) > (pt_type_is_float(x->type) ? 32 : 16);
  pt_type type = is_wide ? PT_F64 : PT_F32;
  pt_tensor *table = pt_convert(pt_constant(x->graph, PT_F64, PT_SHAPE(s.to, taps), weights), type);
  pt_index from = pt_axes(x->graph, shape);
  pt_expr *output = from.at[axis], *start = pt_resized_position(s.from, s.to, first, output),
          *sum = NULL;
  bool unrolled = taps <= 4;
  for (int64_t k = 0; k < (unrolled ? taps : 1); k++) {
    pt_expr *tap = unrolled ? pt_position(x->graph, k) : pt_counter(x->graph, 0, taps);
    from.at[axis] = pt_add(start, tap);
    pt_expr *term = pt_mul(pt_cast(type, pt_load(x, from)), pt_load(table, PT_AT(output, tap)));
    sum = sum ? pt_add(sum, term) : pt_reduce(PT_OP_REDUCE_SUM, tap, term);
  }
  return pt_compute(type, shape, sum);
}

static pt_tensor *extrapolate(const resize *r, pt_tensor *x, int axis) {
  stretch s = r->axes[axis];
  bool *inside = PT_NEW_ARRAY(r->node->ctx, bool, s.to);
  for (int64_t i = 0; i < s.to; i++)
    inside[i] = source_of(r, s, i) >= 0 && source_of(r, s, i) <= (double)(s.from - 1);
  pt_expr *element = pt_element(x), *output = pt_axis(x->graph, axis, s.to);
  pt_expr *keep = pt_load(pt_constant(x->graph, PT_BOOL, PT_SHAPE(s.to), inside), PT_AT(output));
  double outside = pt_onnx_float(r->node, "extrapolation_value", 0);
  return pt_compute(x->type, x->shape, pt_select(keep, element, pt_like(element, outside)));
}

/* The input's constant, unless it is absent or empty. */
static pt_tensor *given(const pt_onnx_node *node, int index) {
  pt_tensor *tensor = pt_onnx_optional(node, index);
  return tensor && pt_tensor_count(tensor) > 0 ? pt_onnx_constant(node, index) : NULL;
}

static pt_tensor *legacy_scales(const pt_onnx_node *node) {
  if (!pt_onnx_has(node, "height_scale"))
    return pt_onnx_has(node, "scales") ? pt_onnx_moved(node, "scales", 1, 9) : given(node, 1);
  double scales[] = {1, 1, pt_onnx_float(node, "height_scale", 1),
                     pt_onnx_float(node, "width_scale", 1)};
  return pt_constant(node->graph, PT_F64, PT_SHAPE(4), pt_copy(node->ctx, scales, sizeof scales));
}

static void set_scale(const resize *r, stretch *s, double scale, double size) {
  if (!(scale > 0 || (scale == 0 && size == 0)) || !(size >= 0 && size <= MAX_TABLE_ENTRIES))
    pt_fail(r->node->ctx, "cannot scale an axis of %" PRId64 " by %g; at most %d may result",
            s->from, scale, MAX_TABLE_ENTRIES);
  s->scale = scale;
  s->to = (int64_t)size;
}

static void keep_aspect_ratio(resize *r, stretch *const *listed, int count) {
  int policy =
      pt_onnx_choice(r->node, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
  double scale = policy == 1 ? INFINITY : 0;
  for (int i = 0; i < count; i++)
    scale = (policy == 1 ? fmin : fmax)(scale, listed[i]->scale);
  for (int i = 0; policy != 0 && i < count; i++)
    set_scale(r, listed[i], scale, floor(scale * (double)listed[i]->from + 0.5));
}

static void read_geometry(resize *r, pt_shape shape) {
  const pt_onnx_node *node = r->node;
  pt_tensor *scales = r->is_legacy ? legacy_scales(node) : given(node, 2), *sizes = given(node, 3);
  pt_tensor *roi = r->transformation == CROP ? given(node, 1) : NULL;
  pt_onnx_list axes = pt_onnx_ints(node, "axes");
  int count = axes.count > 0 ? (int)pt_min64(axes.count, PT_MAX_RANK) : shape.rank;
  if (!scales == !sizes)
    pt_fail(node->ctx, "exactly one of 'scales' and 'sizes' must be given");
  pt_onnx_expect_shape(sizes ? sizes : scales, PT_SHAPE(count), sizes ? "'sizes'" : "'scales'");
  if (roi)
    pt_onnx_expect_shape(roi, PT_SHAPE(2 * count), "'roi'");

  for (int i = 0; i < shape.rank; i++)
    r->axes[i] = (stretch){shape.dims[i], shape.dims[i], 1, {0, 1}};
  stretch *listed[PT_MAX_RANK];
  for (int i = 0; i < count; i++) {
    stretch *s = listed[i] =
        &r->axes[axes.count > 0 ? pt_resolve_axis(node->ctx, axes.items[i], shape.rank) : i];
    for (int end = 0; roi && end < 2; end++)
      s->roi[end] = pt_data_real(roi, end * count + i);
    double number = pt_data_real(sizes ? sizes : scales, i);
    if (sizes)
      set_scale(r, s, s->from ? number / (double)s->from : 1, number);
    else /* in float, as ONNX Runtime and the exporters count */
      set_scale(r, s, number, floorf((float)number * (float)s->from));
  }
  if (sizes)
    keep_aspect_ratio(r, listed, count);
}

static void import_resize(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0), *result = x;
  resize r = {.node = node, .is_legacy = node->variant || node->input_count == 2};
  r.mode = pt_onnx_choice(node, "mode", "nearest linear cubic bilinear");
  r.mode = r.mode > CUBIC ? LINEAR : r.mode;
  r.transformation =
      r.is_legacy && !pt_onnx_has(node, "coordinate_transformation_mode")
          ? ASYMMETRIC
          : pt_onnx_choice(node, "coordinate_transformation_mode",
                           "half_pixel half_pixel_symmetric pytorch_half_pixel "
                           "align_corners asymmetric tf_half_pixel_for_nn tf_crop_and_resize");
  read_geometry(&r, x->shape);
  for (int axis = x->shape.rank - 1; axis >= 0; axis--) {
    stretch s = r.axes[axis];
    pt_shape shape = result->shape;
    shape.dims[axis] = s.to;
    pt_shape_check(node->ctx, shape, x->type);
    if (s.to == 0 || s.from == 0)
      result = pt_compute(x->type, shape, pt_position(node->graph, 0));
    else if (s.to != s.from || s.scale != 1 || s.roi[0] != 0 || s.roi[1] != 1)
      result = (r.mode == NEAREST ? gather_axis : interpolate_axis)(&r, result, axis, shape);
  }
  for (int axis = 0; r.transformation == CROP && axis < x->shape.rank; axis++)
    result = extrapolate(&r, result, axis);
  if (!pt_type_is_float(x->type) && result->type != x->type)
    result = pt_compute(x->type, result->shape, pt_unary(PT_OP_ROUND, pt_element(result)));
  pt_onnx_output(node, 0, pt_convert(result, x->type));
}

static const pt_onnx_operator operators[] = {
    {"Resize", import_resize, 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     false},
    {"Upsample", import_resize, 2, "height_scale mode scales width_scale", true},
};

PT_ONNX_FAMILY(pt_onnx_resizing, "Resizing and sampling", "ai.onnx", operators);
