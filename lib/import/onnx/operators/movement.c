/* Operators that move elements to places known at compile time. */
#include "import/onnx/bounded.h"

#include "import/loops.h"
#include "interpret/interpret.h"
#include "ops/movement.h"
#include "support/arithmetic.h"

static void expect_count(const pt_onnx_node *node, pt_onnx_list list, int count, const char *what) {
  if (list.count != count)
    pt_fail(node->ctx, "'%s' has %d entries, where %d are needed", what, list.count, count);
}

/* Entry i of a list of axes that defaults to 0, 1, 2... */
static int listed_axis(const pt_onnx_node *node, pt_onnx_list axes, int i, int rank) {
  return pt_resolve_axis(node->ctx, axes.items ? axes.items[i] : i, rank);
}

static void fill_with_ones(int64_t entries[PT_MAX_RANK]) {
  for (int i = 0; i < PT_MAX_RANK; i++)
    entries[i] = 1;
}

static void import_transpose(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_onnx_list listed = pt_onnx_ints(node, "perm");
  int rank = x->shape.rank, order[PT_MAX_RANK];
  if (listed.count > 0)
    expect_count(node, listed, rank, "perm");
  for (int i = 0; i < rank; i++)
    order[i] = listed.count > 0 ? pt_resolve_axis(node->ctx, listed.items[i], rank) : rank - 1 - i;
  pt_onnx_output(node, 0, pt_transpose(x, order));
}

static void import_concat(pt_onnx_node *node) {
  pt_tensor_list parts = {0};
  int rank = 0;
  for (int i = 0; i < pt_max64(node->input_count, 1); i++)
    rank = (int)pt_max64(rank, pt_onnx_input(node, i)->shape.rank);
  /* PyTorch joins an empty vector to anything. */
  for (int i = 0; i < node->input_count; i++) {
    pt_tensor *part = pt_onnx_input(node, i);
    if (part->shape.rank == rank || pt_tensor_count(part) > 0)
      PT_PUSH(node->ctx, parts, part);
  }
  int64_t axis =
      node->opset < 4 ? pt_onnx_int(node, "axis", 1) : pt_onnx_required_int(node, "axis");
  pt_onnx_output(node, 0,
                 pt_concat(parts.items, parts.count, pt_resolve_axis(node->ctx, axis, rank)));
}

static void import_split(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  int axis = pt_resolve_axis(node->ctx, pt_onnx_int(node, "axis", 0), x->shape.rank);
  int parts = (int)node->proto->n_outputs;
  pt_onnx_list sizes =
      pt_onnx_moved_ints(node, "split", 1, node->opset == 1 && node->input_count > 1 ? 1 : 13);
  if (sizes.count > 0)
    expect_count(node, sizes, parts, "split");
  if (pt_onnx_int(node, "num_outputs", parts) != parts)
    pt_fail(node->ctx, "num_outputs differs from the node's %d outputs", parts);
  int64_t extent = x->shape.dims[axis], *even = PT_NEW_ARRAY(node->ctx, int64_t, parts);
  for (int64_t i = 0, each = pt_ceil_div64(extent, parts); i < parts; i++)
    even[i] = pt_clamp64(extent - i * each, 0, each);
  pt_tensor **results = pt_split(x, axis, sizes.count > 0 ? sizes.items : even, parts);
  for (int i = 0; i < parts; i++)
    pt_onnx_output(node, i, results[i]);
}

/* Returns how many elements there are. Unlike in Python, the start always lies on the axis. ONNX
 * Runtime reads the largest integer as "to the end" in either direction, and exporters rely on it.
 */
static int64_t clamp_slice(int64_t *start, int64_t end, int64_t step, int64_t extent) {
  if (step < 0 && (end == INT32_MAX || end == INT64_MAX))
    end = INT64_MIN;
  *start = pt_max64(pt_slice_bound(*start, extent, step), 0);
  return pt_slice_length(*start, pt_slice_bound(end, extent, step), step);
}

/* The first so many of a bounded tensor's entries are bounded too. */
static void output_slice(pt_onnx_node *node, pt_tensor *x, const int64_t *start,
                         const int64_t *step, pt_shape shape, uint32_t ends_from_back) {
  pt_tensor *slice = pt_slice(x, start, step, shape);
  const pt_onnx_bound *bound = pt_onnx_bound_of(node->scope->model, x);
  int axis = bound ? bound->axis : 0;
  if (!bound || shape.dims[axis] == x->shape.dims[axis] || start[axis] != 0 || step[axis] != 1 ||
      ends_from_back >> axis & 1) {
    pt_onnx_output(node, 0, slice);
    return;
  }
  pt_expr *count = pt_with(PT_OP_MIN, pt_onnx_extent(node, x, axis), shape.dims[axis]);
  pt_onnx_bound shorter = {.count = pt_compute(PT_I32, (pt_shape){0}, count), .axis = axis};
  pt_onnx_output_bounded(node, 0, slice, shorter);
}

/* As in x[t:t + 4], in a loop; exporters write one Slice for each axis. */
static bool cut_moving_window(const pt_onnx_node *node, pt_tensor **x) {
  pt_tensor *starts = pt_onnx_optional(node, 1), *ends = pt_onnx_optional(node, 2);
  if (!node->graph->open_loop || !starts || !ends || !pt_shape_equal(starts->shape, PT_SHAPE(1)) ||
      !pt_shape_equal(ends->shape, PT_SHAPE(1)) || pt_onnx_bound_of(node->scope->model, *x) ||
      (pt_onnx_optional(node, 4) && pt_onnx_constant_int(node, 4) != 1))
    return false;
  int64_t axis = pt_onnx_optional(node, 3) ? pt_onnx_constant_int(node, 3) : 0;
  return pt_cut_moving_window(x, pt_resolve_axis(node->ctx, axis, (*x)->shape.rank),
                              pt_entry_in_steps(starts, 0), pt_entry_in_steps(ends, 0));
}

static void import_slice(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  if (cut_moving_window(node, &x)) {
    pt_onnx_output(node, 0, x);
    return;
  }
  pt_onnx_list starts = pt_onnx_moved_ints(node, "starts", 1, 10);
  pt_onnx_list ends = pt_onnx_moved_ints(node, "ends", 2, 10);
  pt_onnx_list axes = pt_onnx_moved_ints(node, "axes", 3, 10),
               steps = pt_onnx_constant_ints(node, 4);
  if (!starts.items)
    pt_fail(node->ctx, "'starts' is missing");
  expect_count(node, ends, starts.count, "ends");
  expect_count(node, axes.items ? axes : starts, starts.count, "axes");
  expect_count(node, steps.items ? steps : starts, starts.count, "steps");

  pt_shape shape = x->shape;
  int64_t start[PT_MAX_RANK] = {0}, step[PT_MAX_RANK];
  fill_with_ones(step);
  uint32_t ends_from_back = 0;
  for (int i = 0; i < starts.count; i++) {
    int axis = listed_axis(node, axes, i, shape.rank);
    start[axis] = starts.items[i];
    step[axis] = steps.items ? pt_max64(steps.items[i], -INT64_MAX) : 1;
    if (step[axis] == 0)
      pt_fail(node->ctx, "the step along axis %d is 0", axis);
    int64_t extent = x->shape.dims[axis];
    shape.dims[axis] = extent ? clamp_slice(&start[axis], ends.items[i], step[axis], extent) : 0;
    if (ends.items[i] < 0 || starts.items[i] < 0)
      ends_from_back |= 1U << axis;
  }
  output_slice(node, x, start, step, shape, ends_from_back);
}

static void import_pad(pt_onnx_node *node) {
  static const pt_pad_mode modes[] = {PT_PAD_CONSTANT, PT_PAD_REFLECT, PT_PAD_EDGE, PT_PAD_WRAP,
                                      PT_PAD_SYMMETRIC};
  pt_tensor *x = pt_onnx_input(node, 0), *value = pt_onnx_moved(node, "value", 2, 11);
  pt_onnx_list pads = pt_onnx_has(node, "paddings") ? pt_onnx_ints(node, "paddings")
                                                    : pt_onnx_moved_ints(node, "pads", 1, 11);
  pt_onnx_list axes = pt_onnx_constant_ints(node, 3);
  int count = axes.items ? axes.count : x->shape.rank;
  expect_count(node, pads, 2 * count, "pads");
  int64_t before[PT_MAX_RANK] = {0}, after[PT_MAX_RANK] = {0};
  for (int i = 0; i < count; i++) {
    int axis = listed_axis(node, axes, i, x->shape.rank);
    before[axis] = pads.items[i];
    after[axis] = pads.items[count + i];
  }
  pt_expr *fill = pt_position(node->graph, 0);
  if (value && pt_tensor_count(value) > 0)
    fill = pt_onnx_scalar(node, 2, pt_load_broadcast(value, (pt_index){0}));
  pt_pad_mode mode = modes[pt_onnx_choice(node, "mode", "constant reflect edge wrap symmetric")];
  pt_onnx_output(node, 0, pt_pad(x, before, after, mode, fill));
}

static void import_center_crop_pad(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_shape wanted = pt_onnx_shape(node, pt_onnx_constant_ints(node, 1));
  pt_onnx_list axes = pt_onnx_ints(node, "axes");
  expect_count(node, (pt_onnx_list){.count = wanted.rank}, axes.items ? axes.count : x->shape.rank,
               "shape");
  int64_t before[PT_MAX_RANK] = {0}, after[PT_MAX_RANK] = {0};
  for (int i = 0; i < wanted.rank; i++) {
    int axis = listed_axis(node, axes, i, x->shape.rank);
    int64_t growth = wanted.dims[i] - x->shape.dims[axis];
    before[axis] = growth / 2;
    after[axis] = growth - before[axis];
  }
  pt_onnx_output(node, 0, pt_pad(x, before, after, PT_PAD_CONSTANT, pt_position(node->graph, 0)));
}

static void import_expand(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_onnx_input(node, 1);
  pt_shape shape = pt_onnx_shape(node, pt_onnx_constant_ints(node, 1));
  pt_onnx_output(node, 0, pt_expand(x, pt_shape_broadcast(node->ctx, x->shape, shape)));
}

static void import_tile(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  int64_t repeats[PT_MAX_RANK];
  fill_with_ones(repeats);
  pt_onnx_list listed = {.count = x->shape.rank, .items = repeats};
  if (node->input_count == 3) /* opset 1: a count and an axis */
    repeats[pt_resolve_axis(node->ctx, pt_onnx_constant_int(node, 2), x->shape.rank)] =
        pt_onnx_constant_int(node, 1);
  else
    listed = pt_onnx_constant_ints(node, 1);
  expect_count(node, listed, x->shape.rank, "repeats");
  pt_onnx_output(node, 0, pt_repeat(x, listed.items));
}

static pt_pixel_blocks blocks_of(const pt_onnx_node *node) {
  enum { DCR, CRD };
  return (pt_pixel_blocks){.size = pt_onnx_required_int(node, "blocksize"),
                           .layout = PT_LAYOUT_CHANNELS_FIRST,
                           .is_channel_major = pt_onnx_choice(node, "mode", "DCR CRD") == CRD};
}

static void import_depth_to_space(pt_onnx_node *node) {
  pt_onnx_output(node, 0, pt_depth_to_space(pt_onnx_input_of_rank(node, 0, 4, 4), blocks_of(node)));
}

static void import_space_to_depth(pt_onnx_node *node) {
  pt_onnx_output(node, 0, pt_space_to_depth(pt_onnx_input_of_rank(node, 0, 4, 4), blocks_of(node)));
}

static void import_triangle(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input_of_rank(node, 0, 2, PT_MAX_RANK);
  pt_index at = pt_axes(node->graph, x->shape);
  pt_expr *diagonal = pt_sub(at.at[at.rank - 1], at.at[at.rank - 2]);
  pt_expr *limit = pt_cast(PT_INDEX, pt_onnx_scalar(node, 1, pt_position(node->graph, 0)));
  pt_expr *kept = pt_onnx_int(node, "upper", 1) ? pt_le(limit, diagonal) : pt_le(diagonal, limit);
  pt_expr *element = pt_load_stored(x, at);
  pt_onnx_output(node, 0,
                 pt_compute(x->type, x->shape, pt_select(kept, element, pt_like(element, 0))));
}

static const pt_onnx_operator operators[] = {
    {"CenterCropPad", import_center_crop_pad, 2, "axes", 0},
    {"Concat", import_concat, PT_ONNX_VARIADIC, "axis", 0},
    {"DepthToSpace", import_depth_to_space, 1, "blocksize mode", 0},
    {"Expand", import_expand, 2, "", 0},
    {"Pad", import_pad, 4, "mode paddings pads value", 0},
    {"Slice", import_slice, 5, "axes ends starts", 0},
    {"SpaceToDepth", import_space_to_depth, 1, "blocksize mode", 0},
    {"Split", import_split, 2, "axis num_outputs split", 0},
    {"Tile", import_tile, 3, "", 0},
    {"Transpose", import_transpose, 1, "perm", 0},
    {"Trilu", import_triangle, 2, "upper", 0},
};

PT_ONNX_FAMILY(pt_onnx_movements, "Movement", "ai.onnx", operators);
