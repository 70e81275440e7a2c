/* Operators that read an image at coordinates which are computed at run time. */
#include "import/onnx/operators/window.h"

#include "ops/activation.h"
#include "ops/movement.h"
#include "support/arithmetic.h"

enum { LINEAR, NEAREST, CUBIC };
enum { ZEROS, BORDER, REFLECTION };

typedef struct {
  pt_tensor *image; /* [batch, channels, space...] */
  int mode, padding;
  bool aligns_corners;
  pt_opcode combine; /* the weighted neighbours */
} sampler;

/* No image is this large, and a NaN lands outside too. */
static pt_expr *as_position(pt_expr *whole) {
  pt_expr *limit = pt_like(whole, 0x1p29);
  whole = pt_select(pt_lt(pt_unary(PT_OP_ABS, whole), limit), whole,
                    pt_select(pt_with(PT_OP_LT, whole, 0), pt_neg(limit), limit));
  return pt_cast(PT_INDEX, pt_cast(PT_I32, whole));
}

static pt_expr *reflect(const sampler *s, pt_expr *position, int64_t extent) {
  int64_t period = s->aligns_corners ? 2 * extent - 2 : 2 * extent;
  pt_expr *mirrored = pt_affine(position, -1, s->aligns_corners ? 0 : -1);
  position = pt_with(PT_OP_REM, pt_max(position, mirrored), period);
  return pt_min(position, pt_affine(position, -1, s->aligns_corners ? period : period - 1));
}

static pt_expr *cubic_weight(pt_expr *distance, bool is_near) {
  const double a = -0.75; /* as GridSample defines it */
  if (is_near)
    return pt_offset(
        pt_mul(pt_mul(pt_offset(pt_scale(distance, a + 2), -(a + 3)), distance), distance), 1);
  pt_expr *inner = pt_offset(pt_mul(pt_offset(pt_scale(distance, a), -5 * a), distance), 8 * a);
  return pt_offset(pt_mul(inner, distance), -4 * a);
}

/* `at` has positions on the axes before `axis`, and coordinates in pixels from there on. */
static pt_expr *sample(const sampler *s, pt_index at, int axis) {
  if (axis == at.rank) {
    pt_expr *pixel = pt_load(s->image, at);
    if (!pt_type_is_float(pixel->type) && s->mode != NEAREST)
      pixel = pt_cast(PT_F32, pixel);
    return s->padding != ZEROS
               ? pixel
               : pt_select(pt_inside(pixel->graph, s->image->shape, at), pixel, pt_like(pixel, 0));
  }
  pt_expr *whole = pt_unary(s->mode == NEAREST ? PT_OP_ROUND : PT_OP_FLOOR, at.at[axis]);
  pt_expr *fraction = pt_sub(at.at[axis], whole), *result = NULL;
  int first = s->mode == CUBIC ? -1 : 0, last = s->mode == NEAREST ? 0 : 1 - first;
  for (int tap = first; tap <= last; tap++) {
    at.at[axis] = pt_affine(as_position(whole), 1, tap);
    if (s->padding == REFLECTION)
      at.at[axis] = reflect(s, at.at[axis], s->image->shape.dims[axis]);
    pt_expr *term = sample(s, at, axis + 1);
    if (s->mode == NEAREST)
      return term;
    pt_expr *distance = pt_offset(tap <= 0 ? fraction : pt_neg(fraction), tap < 0 ? -tap : tap);
    pt_expr *weight = fraction;
    if (s->mode == CUBIC)
      weight = cubic_weight(distance, tap == 0 || tap == 1);
    else if (tap == 0)
      weight = pt_offset(pt_neg(fraction), 1);
    term = pt_mul(term, pt_cast(term->type, weight));
    result = result ? pt_binary(s->combine, result, term) : term;
  }
  return result;
}

static void import_grid_sample(pt_onnx_node *node) {
  static const int modes[] = {LINEAR, NEAREST, CUBIC, LINEAR, CUBIC};
  sampler s = {.image = pt_onnx_input_of_rank(node, 0, 3, 6),
               .mode = modes[pt_onnx_choice(node, "mode", "linear nearest cubic bilinear bicubic")],
               .padding = pt_onnx_choice(node, "padding_mode", "zeros border reflection"),
               .aligns_corners = pt_onnx_int(node, "align_corners", 0),
               .combine = PT_OP_ADD};
  pt_shape shape = s.image->shape;
  int rank = shape.rank;
  pt_tensor *grid = pt_onnx_input_of_rank(node, 1, rank, rank);
  if (grid->shape.dims[0] != shape.dims[0] || grid->shape.dims[rank - 1] != rank - 2)
    pt_fail(node->ctx, "a grid of %s does not suit an image of %s",
            pt_shape_text(node->ctx, grid->shape), pt_shape_text(node->ctx, shape));
  for (int i = 2; i < rank; i++)
    shape.dims[i] = grid->shape.dims[i - 1];
  pt_index at = pt_axes(node->graph, shape), point = at;
  for (int i = 2; i < rank; i++)
    point.at[i - 1] = at.at[i];
  for (int i = 2; i < rank; i++) {
    point.at[rank - 1] = pt_position(node->graph, rank - 1 - i);
    pt_expr *share = pt_offset(pt_load(grid, point), 1);
    double extent = (double)s.image->shape.dims[i];
    at.at[i] = s.aligns_corners ? pt_scale(pt_scale(share, 0.5), extent - 1)
                                : pt_scale(pt_offset(pt_scale(share, extent), -1), 0.5);
  }
  pt_onnx_output(node, 0, pt_compute(s.image->type, shape, sample(&s, at, 2)));
}

static void import_affine_grid(pt_onnx_node *node) {
  pt_tensor *theta = pt_onnx_input(node, 0);
  pt_shape image = pt_onnx_shape(node, pt_onnx_constant_ints(node, 1)), shape = image;
  int space = image.rank - 2;
  pt_onnx_expect_shape(theta, PT_SHAPE(image.dims[0], space, space + 1), "input 'theta'");
  for (int i = 1; i < image.rank; i++)
    shape.dims[i] = i <= space ? image.dims[i + 1] : space;
  pt_index at = pt_axes(node->graph, shape);
  pt_index entry = PT_AT(at.at[0], at.at[space + 1], pt_position(node->graph, space));
  pt_expr *value = pt_load(theta, entry);
  bool aligns = pt_onnx_int(node, "align_corners", 0);
  for (int i = 0; i < space; i++) {
    int64_t extent = shape.dims[space - i];
    pt_expr *coordinate = pt_cast(value->type, pt_affine(at.at[space - i], 2, aligns ? 0 : 1));
    coordinate =
        pt_offset(pt_with(PT_OP_DIV, coordinate, pt_max64(aligns ? extent - 1 : extent, 1)), -1);
    entry.at[2] = pt_position(node->graph, i);
    value = pt_add(value, pt_mul(pt_load(theta, entry), coordinate));
  }
  pt_onnx_output(node, 0, pt_compute(theta->type, shape, value));
}

/* The samples along one axis of a region's bin. */
typedef struct {
  pt_expr *counter, *coordinate, *count;
  pt_expr *exists, *is_inside;
} bin_samples;

static bin_samples samples_along(const pt_onnx_node *node, pt_shape shape, int axis) {
  pt_graph *graph = node->graph;
  pt_index at = pt_axes(graph, shape);
  bool centres =
      pt_onnx_has(node, "coordinate_transformation_mode")
          ? !pt_onnx_choice(node, "coordinate_transformation_mode", "half_pixel output_half_pixel")
          : !pt_onnx_is_before(node, 16);
  pt_expr *ends[2];
  for (int i = 0; i < 2; i++) {
    pt_expr *corner =
        pt_load(pt_onnx_input(node, 1), PT_AT(at.at[0], pt_position(graph, 2 * i + 3 - axis)));
    ends[i] =
        pt_offset(pt_scale(corner, pt_onnx_float(node, "spatial_scale", 1)), centres ? -0.5 : 0);
  }
  pt_expr *length = pt_sub(ends[1], ends[0]);
  pt_expr *bin =
      pt_with(PT_OP_DIV, centres ? length : pt_with(PT_OP_MAX, length, 1), shape.dims[axis]);
  pt_expr *start = pt_add(ends[0], pt_mul(pt_cast(bin->type, at.at[axis]), bin));
  int64_t ratio = pt_onnx_int(node, "sampling_ratio", 0),
          extent = pt_onnx_input(node, 0)->shape.dims[axis];

  /* Without a ratio the samples lie about a pixel apart, however large the region. Those outside
   * the image are all zero, so the loop starts at the last one before it and ends just after it. */
  bin_samples s = {.counter = pt_counter(graph, axis, ratio > 0 ? ratio : extent + 5),
                   .count = ratio > 0 ? pt_like(bin, (double)ratio) : pt_ceil(bin)};
  pt_expr *which = pt_cast(bin->type, s.counter), *spacing = pt_div(bin, s.count);
  if (ratio <= 0) {
    pt_expr *skipped =
        pt_unary(PT_OP_FLOOR, pt_offset(pt_div(pt_offset(pt_neg(start), -1), spacing), -0.5));
    which = pt_add(which, pt_with(PT_OP_MAX, pt_min(skipped, pt_offset(s.count, -1)), 0));
  }
  s.coordinate = pt_add(start, pt_mul(pt_offset(which, 0.5), spacing));
  s.exists = pt_lt(which, s.count);
  s.is_inside =
      pt_and(pt_le(pt_like(bin, -1), s.coordinate), pt_with(PT_OP_LE, s.coordinate, extent));
  s.coordinate = pt_with(PT_OP_MIN, pt_with(PT_OP_MAX, s.coordinate, 0), extent - 1);
  return s;
}

static void import_roi_align(pt_onnx_node *node) {
  bool takes_maximum = pt_onnx_choice(node, "mode", "avg max");
  sampler s = {.image = pt_onnx_input_of_rank(node, 0, 4, 4),
               .mode = LINEAR,
               .padding = BORDER,
               .combine = takes_maximum ? PT_OP_MAX : PT_OP_ADD};
  pt_tensor *batches = pt_onnx_input_of_rank(node, 2, 1, 1);
  pt_shape shape =
      PT_SHAPE(batches->shape.dims[0], s.image->shape.dims[1],
               pt_onnx_int(node, "output_height", 1), pt_onnx_int(node, "output_width", 1));
  pt_onnx_expect_shape(pt_onnx_input(node, 1), PT_SHAPE(shape.dims[0], 4), "input 'rois'");
  bin_samples y = samples_along(node, shape, 2), x = samples_along(node, shape, 3);
  pt_index at = pt_axes(node->graph, shape);
  pt_expr *value =
      sample(&s, PT_AT(pt_load(batches, PT_AT(at.at[0])), at.at[1], y.coordinate, x.coordinate), 2);
  pt_opcode op = takes_maximum ? PT_OP_REDUCE_MAX : PT_OP_REDUCE_SUM;
  pt_expr *zero = pt_like(value, 0), *neutral = pt_reduction_identity(node->graph, op, value->type);
  value = pt_select(pt_and(y.is_inside, x.is_inside), value, zero);
  value = pt_reduce(op, x.counter, pt_select(x.exists, value, neutral));
  value = pt_reduce(op, y.counter, pt_select(y.exists, value, neutral));
  if (!takes_maximum)
    value = pt_div(value, pt_mul(y.count, x.count));
  pt_onnx_output(node, 0,
                 pt_compute(s.image->type, shape,
                            pt_select(pt_lt(zero, pt_min(y.count, x.count)), value, zero)));
}

/* [batch, channels, taps..., outputs...] is too many axes, so each group is flattened to one. */
static pt_tensor *deformed_patches(const pt_onnx_node *node, const pt_window *window, pt_shape taps,
                                   pt_shape space) {
  sampler s = {
      .image = pt_onnx_input(node, 0), .mode = LINEAR, .padding = ZEROS, .combine = PT_OP_ADD};
  const int64_t *dims = s.image->shape.dims;
  int64_t groups = pt_onnx_int(node, "offset_group", 1), tap_count = pt_shape_count(taps);
  if (groups < 1 || groups > dims[1] || dims[1] % groups != 0)
    pt_fail(node->ctx, "%" PRId64 " channels do not make %" PRId64 " groups", dims[1], groups);
  pt_shape shape = PT_SHAPE(dims[0], pt_shape_count(space), tap_count, dims[1]);
  pt_index at = pt_axes(node->graph, shape),
           from = {.rank = window->rank + 2, .at = {at.at[0], at.at[3]}};
  pt_index tap = pt_unflatten_index(taps, at.at[2]), output = pt_unflatten_index(space, at.at[1]);
  pt_expr *entry =
      pt_add(pt_affine(pt_with(PT_OP_DIV, at.at[3], dims[1] / groups), tap_count, 0), at.at[2]);
  pt_tensor *offsets = pt_view(pt_onnx_input(node, 2),
                               PT_SHAPE(dims[0], groups * tap_count, window->rank, shape.dims[1]));
  for (int i = 0; i < window->rank; i++) {
    pt_window_axis axis = window->axes[i];
    pt_expr *offset =
        pt_load(offsets, PT_AT(at.at[0], entry, pt_position(node->graph, i), at.at[1]));
    pt_expr *plain = pt_add(pt_affine(output.at[i], axis.stride, -axis.pad_before),
                            pt_affine(tap.at[i], axis.dilation, 0));
    from.at[i + 2] = pt_add(pt_cast(offset->type, plain), offset);
  }
  pt_expr *value = sample(&s, from, 2);
  pt_tensor *mask = pt_onnx_optional(node, 4);
  if (mask)
    value =
        pt_mul(value, pt_load(pt_view(mask, PT_SHAPE(dims[0], groups * tap_count, shape.dims[1])),
                              PT_AT(at.at[0], entry, at.at[1])));
  return pt_compute(value->type, shape, value);
}

static void import_deform_conv(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input_of_rank(node, 0, 3, 6);
  pt_tensor *weights =
      pt_onnx_channels_last(pt_onnx_input_of_rank(node, 1, x->shape.rank, x->shape.rank));
  pt_window window = pt_onnx_window(node, pt_onnx_channels_last(x), weights);
  pt_shape taps = {.rank = window.rank}, space = taps, shape = x->shape;
  int64_t filters = weights->shape.dims[0];
  shape.dims[shape.rank - 1] = filters;
  for (int i = 0; i < window.rank; i++) {
    taps.dims[i] = window.axes[i].taps;
    space.dims[i] = shape.dims[i + 1] = window.axes[i].outputs;
  }
  pt_shape_check(node->ctx, shape, x->type);
  pt_shape_check(node->ctx, taps, x->type);
  pt_window rows = {
      .rank = 2,
      .axes = {{.taps = 1, .stride = 1, .dilation = 1, .outputs = pt_shape_count(space)},
               {.taps = pt_shape_count(taps), .stride = 1, .dilation = 1, .outputs = 1}}};
  weights = pt_view(weights,
                    PT_SHAPE(filters, 1, rows.axes[1].taps, weights->shape.dims[shape.rank - 1]));
  pt_tensor *sums = pt_convolve(deformed_patches(node, &window, taps, space), weights, &rows,
                                pt_onnx_int(node, "group", 1), 0);
  pt_onnx_output_sums(node, pt_view(sums, shape), pt_onnx_optional(node, 3));
}

static const pt_onnx_operator operators[] = {
    {"AffineGrid", import_affine_grid, 2, "align_corners", 0},
    {"DeformConv", import_deform_conv, 5, "dilations group kernel_shape offset_group pads strides",
     0},
    {"GridSample", import_grid_sample, 2, "align_corners mode padding_mode", 0},
    {"RoiAlign", import_roi_align, 3,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
     0},
};

PT_ONNX_FAMILY(pt_onnx_sampling, "Resizing and sampling", "ai.onnx", operators);
