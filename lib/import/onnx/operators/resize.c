/* Resize and Upsample. All coordinates are worked out here, so the device sees a gather or a short
 * weighted sum along each axis that changes. */
#include "import/onnx/operator.h"

#include "interpret/interpret.h"
#include "ops/movement.h"
#include "ops/resize.h"
#include "support/arithmetic.h"

#include <math.h>

enum { RESIZE, UPSAMPLE };
enum { NEAREST, LINEAR, CUBIC, BILINEAR };
enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, TF_NEAREST, CROP };
enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL };
enum { MAX_TABLE_ENTRIES = 1 << 24 };

typedef struct {
  int64_t from, to;
  double scale, roi[2];
} resized_axis;

typedef struct {
  const pt_onnx_node *node;
  bool is_legacy; /* Upsample, and Resize of opset 10 */
  int mode, transformation;
  resized_axis axes[PT_MAX_RANK];
} resize_geometry;

static double source_of(const resize_geometry *resize, resized_axis along, int64_t output) {
  double at = (double)output, last = (double)(along.from - 1);
  double share = along.to > 1 ? at * last / (double)(along.to - 1) : 0,
         centred = (at + 0.5) / along.scale - 0.5;
  switch (resize->transformation) {
  case SYMMETRIC:
    return centred + ((double)along.from - (double)along.to / along.scale) / 2;
  case PYTORCH:
    return along.to > 1 ? centred : 0;
  case ALIGN_CORNERS:
    return share;
  case ASYMMETRIC:
    return at / along.scale;
  case TF_NEAREST:
    return (at + 0.5) / along.scale;
  case CROP:
    return along.roi[0] * last + (along.roi[1] - along.roi[0]) * (along.to > 1 ? share : last / 2);
  default:
    return centred;
  }
}

static double nearest(int mode, double source) {
  /* A scale such as 1/3 is inexact, and must not tip a position that lies on a boundary. */
  double halves = round(2 * source) / 2;
  if (fabs(source - halves) <= 1e-7 * fmax(1, fabs(source)))
    source = halves;
  switch (mode) {
  case PREFER_FLOOR:
    return ceil(source - 0.5);
  case PREFER_CEIL:
    return floor(source + 0.5);
  case FLOOR:
    return floor(source);
  default:
    return ceil(source);
  }
}

/* Far outside the input, all positions read alike. */
static int32_t as_index(double position) { return (int32_t)fmax(-0x1p29, fmin(position, 0x1p29)); }

static pt_tensor *gather_axis(const resize_geometry *resize, pt_tensor *x, int axis,
                              pt_shape shape) {
  resized_axis along = resize->axes[axis];
  int mode = along.scale < 1 ? CEIL : FLOOR;
  if (!resize->is_legacy)
    mode = pt_onnx_choice(resize->node, "nearest_mode",
                          "round_prefer_floor round_prefer_ceil floor ceil");
  int32_t *table = pt_position_table(resize->node->ctx, along.to);
  for (int64_t i = 0; i < along.to; i++)
    table[i] = as_index(nearest(mode, source_of(resize, along, i)));
  pt_index from = pt_axes(x->graph, shape);
  from.at[axis] = pt_resized_position(along.from, along.to, table, from.at[axis]);
  return pt_reindex(x, shape, from);
}

/* `a` is the attribute cubic_coeff_a. */
static double tap_weight(int mode, double a, double distance) {
  if (mode == LINEAR)
    return fmax(1 - distance, 0);
  if (distance <= 1)
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

static pt_tensor *interpolate_axis(const resize_geometry *resize, pt_tensor *x, int axis,
                                   pt_shape shape) {
  pt_context *ctx = resize->node->ctx;
  resized_axis along = resize->axes[axis];
  double zoom = pt_onnx_int(resize->node, "antialias", 0) ? fmin(along.scale, 1) : 1;
  double reach = ceil((resize->mode == CUBIC ? 2 : 1) / zoom);
  double a = pt_onnx_float(resize->node, "cubic_coeff_a", -0.75);
  bool excludes = pt_onnx_int(resize->node, "exclude_outside", 0);
  if (2 * reach * (double)along.to > MAX_TABLE_ENTRIES)
    pt_fail(ctx, "axis %d needs more than %d weights", axis, MAX_TABLE_ENTRIES);
  int64_t taps = 2 * (int64_t)reach;
  int32_t *first = pt_position_table(ctx, along.to);
  double *weights = PT_NEW_ARRAY(ctx, double, along.to *taps);
  for (int64_t i = 0; i < along.to; i++) {
    double source = source_of(resize, along, i), total = 0, *row = weights + i * taps;
    first[i] = as_index(floor(source) + 1 - reach);
    for (int64_t k = 0; k < taps; k++) {
      if (!excludes || (first[i] + k >= 0 && first[i] + k < along.from))
        row[k] = tap_weight(resize->mode, a, zoom * fabs((double)(first[i] + k) - source));
      total += row[k];
    }
    for (int64_t k = 0; k < taps && total != 0; k++)
      row[k] /= total;
  }

  bool is_wide = pt_type_bits(x->type) > (pt_type_is_float(x->type) ? 32 : 16);
  pt_type type = is_wide ? PT_F64 : PT_F32;
  pt_tensor *table =
      pt_convert(pt_constant(x->graph, PT_F64, PT_SHAPE(along.to, taps), weights), type);
  pt_index from = pt_axes(x->graph, shape);
  pt_expr *output = from.at[axis],
          *start = pt_resized_position(along.from, along.to, first, output), *sum = NULL;
  bool unrolled = taps <= 4; /* all but antialiasing, which may have very many */
  for (int64_t k = 0; k < (unrolled ? taps : 1); k++) {
    pt_expr *tap = unrolled ? pt_position(x->graph, k) : pt_counter(x->graph, 0, taps);
    from.at[axis] = pt_add(start, tap);
    pt_expr *term = pt_mul(pt_cast(type, pt_load(x, from)), pt_load(table, PT_AT(output, tap)));
    sum = sum ? pt_add(sum, term) : pt_reduce(PT_OP_REDUCE_SUM, tap, term);
  }
  return pt_compute(type, shape, sum);
}

static pt_tensor *extrapolate(const resize_geometry *resize, pt_tensor *x, int axis) {
  resized_axis along = resize->axes[axis];
  bool *inside = PT_NEW_ARRAY(resize->node->ctx, bool, along.to);
  for (int64_t i = 0; i < along.to; i++)
    inside[i] =
        source_of(resize, along, i) >= 0 && source_of(resize, along, i) <= (double)(along.from - 1);
  pt_expr *element = pt_element(x), *output = pt_axis(x->graph, axis, along.to);
  pt_expr *keep =
      pt_load(pt_constant(x->graph, PT_BOOL, PT_SHAPE(along.to), inside), PT_AT(output));
  double outside = pt_onnx_float(resize->node, "extrapolation_value", 0);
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

static void set_scale(const resize_geometry *resize, resized_axis *along, double scale,
                      double size) {
  if (!(scale > 0 || (scale == 0 && size == 0)) || !(size >= 0 && size <= MAX_TABLE_ENTRIES))
    pt_fail(resize->node->ctx, "cannot scale an axis of %" PRId64 " by %g; at most %d may result",
            along->from, scale, MAX_TABLE_ENTRIES);
  along->scale = scale;
  along->to = (int64_t)size;
}

static void keep_aspect_ratio(resize_geometry *resize, resized_axis *const *listed, int count) {
  enum { STRETCH, NOT_LARGER, NOT_SMALLER };
  int policy =
      pt_onnx_choice(resize->node, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
  if (policy == STRETCH)
    return;
  double scale = policy == NOT_LARGER ? INFINITY : 0;
  for (int i = 0; i < count; i++)
    scale = policy == NOT_LARGER ? fmin(scale, listed[i]->scale) : fmax(scale, listed[i]->scale);
  for (int i = 0; i < count; i++)
    set_scale(resize, listed[i], scale, floor(scale * (double)listed[i]->from + 0.5));
}

static void read_geometry(resize_geometry *resize, pt_shape shape) {
  const pt_onnx_node *node = resize->node;
  pt_tensor *scales = resize->is_legacy ? legacy_scales(node) : given(node, 2),
            *sizes = given(node, 3);
  pt_tensor *roi = resize->transformation == CROP ? given(node, 1) : NULL;
  pt_onnx_list axes = pt_onnx_ints(node, "axes");
  int count = axes.count > 0 ? (int)pt_min64(axes.count, PT_MAX_RANK) : shape.rank;
  if ((scales && sizes) || (!scales && !sizes))
    pt_fail(node->ctx, "exactly one of 'scales' and 'sizes' must be given");
  pt_onnx_expect_shape(sizes ? sizes : scales, PT_SHAPE(count), sizes ? "'sizes'" : "'scales'");
  if (roi)
    pt_onnx_expect_shape(roi, PT_SHAPE(2 * count), "'roi'");

  for (int i = 0; i < shape.rank; i++)
    resize->axes[i] =
        (resized_axis){.from = shape.dims[i], .to = shape.dims[i], .scale = 1, .roi = {0, 1}};
  resized_axis *listed[PT_MAX_RANK];
  for (int i = 0; i < count; i++) {
    int axis = axes.count > 0 ? pt_resolve_axis(node->ctx, axes.items[i], shape.rank) : i;
    resized_axis *along = &resize->axes[axis];
    listed[i] = along;
    for (int end = 0; roi && end < 2; end++)
      along->roi[end] = pt_data_real(roi, end * count + i);
    double number = pt_data_real(sizes ? sizes : scales, i);
    if (sizes)
      set_scale(resize, along, along->from ? number / (double)along->from : 1, number);
    else /* in float, as ONNX Runtime and the exporters count */
      set_scale(resize, along, number, floorf((float)number * (float)along->from));
  }
  if (sizes)
    keep_aspect_ratio(resize, listed, count);
}

static void import_resize(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0), *result = x;
  resize_geometry resize = {.node = node,
                            .is_legacy = node->variant == UPSAMPLE || node->input_count == 2};
  resize.mode = pt_onnx_choice(node, "mode", "nearest linear cubic bilinear");
  if (resize.mode == BILINEAR)
    resize.mode = LINEAR;
  resize.transformation =
      resize.is_legacy && !pt_onnx_has(node, "coordinate_transformation_mode")
          ? ASYMMETRIC
          : pt_onnx_choice(node, "coordinate_transformation_mode",
                           "half_pixel half_pixel_symmetric pytorch_half_pixel "
                           "align_corners asymmetric tf_half_pixel_for_nn tf_crop_and_resize");
  read_geometry(&resize, x->shape);
  for (int axis = x->shape.rank - 1; axis >= 0; axis--) {
    resized_axis along = resize.axes[axis];
    pt_shape shape = result->shape;
    shape.dims[axis] = along.to;
    pt_shape_check(node->ctx, shape, x->type);
    if (along.to == 0 || along.from == 0)
      result = pt_compute(x->type, shape, pt_position(node->graph, 0));
    else if (along.to != along.from || along.scale != 1 || along.roi[0] != 0 || along.roi[1] != 1)
      result = resize.mode == NEAREST ? gather_axis(&resize, result, axis, shape)
                                      : interpolate_axis(&resize, result, axis, shape);
  }
  for (int axis = 0; resize.transformation == CROP && axis < x->shape.rank; axis++)
    result = extrapolate(&resize, result, axis);
  if (!pt_type_is_float(x->type) && result->type != x->type)
    result = pt_compute(x->type, result->shape, pt_unary(PT_OP_ROUND, pt_element(result)));
  pt_onnx_output(node, 0, pt_convert(result, x->type));
}

static const pt_onnx_operator operators[] = {
    {"Resize", import_resize, 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     RESIZE},
    {"Upsample", import_resize, 2, "height_scale mode scales width_scale", UPSAMPLE},
};

PT_ONNX_FAMILY(pt_onnx_resizing, "Resizing and sampling", "ai.onnx", operators);
