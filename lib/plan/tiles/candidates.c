#include "plan/tiles/candidates.h"

#include "graph/attention.h"
#include "graph/matrix_product.h"
#include "plan/tiles/footprint.h"
#include "support/arithmetic.h"

#include <string.h>

/* Set by hand; not measured against other values. */
enum {
  MOST_EXTENTS = 64,     /* tried on one axis */
  EVERY_SPLIT_UP_TO = 8, /* pieces; beyond that, each split has half as many again */
  REFILLED_SHARE = 8,    /* one buffer is tried only for parts above one in this many of L1 */
  CYCLES_PER_EXCESS_BYTE = 100000, /* of staging: no gain in time makes up for it */
};

static pt_shape strip_box(const pt_layer *layer) {
  pt_shape box = pt_layer_output(layer)->shape;
  if (layer->strip_rows)
    box.dims[pt_row_axis(pt_layer_output(layer))] = layer->strip_rows;
  return box;
}

/* From the whole axis down to the step: even splits, and powers of two, which cores share well. */
static int list_extents(int64_t size, int64_t step, int64_t *extents) {
  int count = 0;
  extents[count++] = size;
  int64_t power = step;
  while (2 * power < size)
    power *= 2;
  int64_t pieces = 2;
  while (extents[count - 1] > step) {
    int64_t even = pt_round_up64(pt_ceil_div64(size, pieces), step);
    int64_t next = pt_max64(even, power);
    if (count == MOST_EXTENTS - 1)
      next = step;
    if (next < extents[count - 1])
      extents[count++] = next;
    if (next == power && power > step)
      power /= 2;
    if (next == even)
      pieces += pieces < EVERY_SPLIT_UP_TO ? 1 : pieces / 2;
  }
  return count;
}

/* All tiles: on each axis, those of the full extent and the remainder. */
static int64_t kernel_cycles(const pt_plan *plan, const pt_layer *layer, pt_shape box, int axis) {
  while (axis < box.rank && box.dims[axis] == layer->tile[axis])
    axis++;
  if (axis >= box.rank)
    return layer->kernel->cycles(layer->kernel, plan->machine, box.dims);
  int64_t whole = box.dims[axis] / layer->tile[axis], rest = box.dims[axis] % layer->tile[axis];
  box.dims[axis] = layer->tile[axis];
  int64_t cycles = whole * kernel_cycles(plan, layer, box, axis + 1);
  box.dims[axis] = rest;
  return cycles + (rest ? kernel_cycles(plan, layer, box, axis + 1) : 0);
}

static int64_t buffer_bytes(const pt_plan *plan, const pt_layer *layer, int operand,
                            const pt_footprint *footprint) {
  return pt_round_up64(footprint->bytes + layer->kernel->operands.items[operand].slack_bytes,
                       plan->alignment);
}

static pt_traffic traffic_of(const pt_plan *plan, const pt_layer *layer, int operand) {
  pt_footprint footprint = pt_layer_footprint(layer, operand);
  int64_t tiles_per_part = pt_tiles_per_part(layer, footprint.axes);
  int64_t parts = pt_tiles_per_part(layer, 0) / tiles_per_part;
  pt_copy_size size =
      pt_footprint_copy_size(&footprint, layer->places[operand].home.strides, parts);
  return (pt_traffic){.bytes = buffer_bytes(plan, layer, operand, &footprint),
                      .parts = parts,
                      .l1_cycles = pt_l1_copy_cycles(plan->machine, size),
                      .external_cycles = pt_external_copy_cycles(plan->machine, size),
                      .changes_at_once = tiles_per_part == 1 && parts > 1};
}

/* The same tiles with one buffer for each of the largest `inputs`, so that larger ones may fit. */
static void add_refilling(const pt_plan *plan, pt_tiling tiling, int count, int inputs,
                          pt_tiling_list *tilings) {
  int64_t l1 = plan->machine->budgets.l1, most = l1 / REFILLED_SHARE;
  int largest = 0;
  for (int i = 1; i < count; i++) {
    if (pt_l1_slots(&tiling.operands[i]) > 1 && tiling.operands[i].bytes > most) {
      largest = i;
      most = tiling.operands[i].bytes;
    }
  }
  if (largest == 0 || most > l1)
    return;
  tiling.operands = pt_copy(plan->graph->ctx, tiling.operands, sizeof(pt_traffic) * count);
  tiling.operands[largest].refills = true;
  PT_PUSH(plan->graph->ctx, *tilings, tiling);
  if (inputs > 1)
    add_refilling(plan, tiling, count, inputs - 1, tilings);
}

static void add_in_order(const pt_plan *plan, pt_layer trial, pt_tiling tiling,
                         bool last_axis_outermost, pt_tiling_list *tilings) {
  int count = trial.kernel->operands.count;
  trial.last_axis_outermost = last_axis_outermost;
  tiling.last_axis_outermost = last_axis_outermost;
  tiling.operands = PT_NEW_ARRAY(plan->graph->ctx, pt_traffic, count);
  for (int i = 0; i < count; i++)
    tiling.operands[i] = traffic_of(plan, &trial, i);
  int large_inputs = trial.kernel->node->attention ? 2 : 1; /* its keys and its values */
  add_refilling(plan, tiling, count, large_inputs, tilings);
  PT_PUSH(plan->graph->ctx, *tilings, tiling);
}

static void add_tiling(const pt_plan *plan, const pt_layer *trial, pt_tiling_list *tilings) {
  pt_shape box = strip_box(trial);
  pt_tiling tiling = {.tiles = pt_tiles_per_part(trial, 0),
                      .cycles = kernel_cycles(plan, trial, box, 0)};
  memcpy(tiling.tile, trial->tile, sizeof tiling.tile);
  int64_t along_last = box.rank ? pt_tiles_along(trial, box.rank - 1) : 1;
  bool order_matters = along_last > 1 && along_last < tiling.tiles;
  if (order_matters)
    add_in_order(plan, *trial, tiling, true, tilings);
  add_in_order(plan, *trial, tiling, false, tilings);
}

static void add_last_axis_cuts(const pt_plan *plan, pt_layer *trial, pt_tiling_list *tilings) {
  pt_shape box = strip_box(trial);
  int64_t extents[MOST_EXTENTS];
  int last = box.rank - 1;
  int count = list_extents(box.dims[last], trial->kernel->step[last], extents);
  for (int i = 0; i < count; i++) {
    trial->tile[last] = extents[i];
    add_tiling(plan, trial, tilings);
  }
}

/* Leaves the trial with its smallest extent there. */
static void add_cuts_of(const pt_plan *plan, pt_layer *trial, int axis, pt_tiling_list *tilings) {
  int64_t extents[MOST_EXTENTS];
  int count = list_extents(strip_box(trial).dims[axis], trial->kernel->step[axis], extents);
  for (int i = 1; i < count; i++) {
    trial->tile[axis] = extents[i];
    add_last_axis_cuts(plan, trial, tilings);
  }
}

/* From the outermost axis in, but for one that stays whole. Returns the smallest trial. */
static pt_layer add_outer_cuts(const pt_plan *plan, pt_layer trial, int whole_axis,
                               pt_tiling_list *tilings) {
  for (int axis = 0; axis < strip_box(&trial).rank - 1; axis++)
    if (axis != whole_axis)
      add_cuts_of(plan, &trial, axis, tilings);
  return trial;
}

/* The axis of a product's rows, if its heads lie further in, as in [rows, heads, columns]; else -1.
 * All rows share a head's right factor, so the heads are better cut first. */
static int rows_outside_heads(const pt_layer *layer) {
  const pt_node *node = layer->kernel->node;
  const pt_attention *attention = node->attention;
  pt_matrix_product product = {.row_axis = attention ? attention->row_axis : -1};
  if (!attention && node->kind == PT_NODE_COMPUTE && node->value->reduces &&
      !(pt_match_matrix_product(node->value, node->output->shape, &product) && product.runs == 1))
    return -1;
  const pt_shape *shape = &pt_layer_output(layer)->shape;
  for (int axis = product.row_axis + 1; product.row_axis >= 0 && axis < shape->rank - 1; axis++)
    if (shape->dims[axis] > 1)
      return product.row_axis;
  return -1;
}

/* An outer axis of the output along which an input's elements are neighbours, if another could be
 * cut in its place; else -1. Cutting it would leave that input's copies with very short rows. */
static int transposed_axis(const pt_layer *layer) {
  const pt_shape *shape = &pt_layer_output(layer)->shape;
  for (int i = 1; i < layer->kernel->operands.count; i++) {
    const pt_operand *input = &layer->kernel->operands.items[i];
    int rank = input->tensor->shape.rank;
    int axis = rank > 1 ? input->access[rank - 1].axis : -1;
    if (!input->tensor->is_constant && axis >= 0 && axis < shape->rank - 2 && shape->dims[axis] > 1)
      return axis;
  }
  return -1;
}

pt_tiling_list *pt_list_tilings(const pt_plan *plan, const pt_layer *layer) {
  pt_tiling_list *tilings = PT_NEW(plan->graph->ctx, pt_tiling_list);
  pt_layer trial = *layer;
  pt_shape box = strip_box(layer);
  for (int axis = 0; axis < PT_MAX_RANK; axis++)
    trial.tile[axis] = box.dims[axis];
  if (box.rank == 0) {
    add_tiling(plan, &trial, tilings);
    return tilings;
  }
  add_last_axis_cuts(plan, &trial, tilings);
  if (transposed_axis(layer) >= 0)
    add_outer_cuts(plan, trial, transposed_axis(layer), tilings);
  int rows = rows_outside_heads(layer);
  if (rows >= 0) {
    pt_layer one_head = add_outer_cuts(plan, trial, rows, tilings);
    add_cuts_of(plan, &one_head, rows, tilings);
  }
  add_outer_cuts(plan, trial, -1, tilings);
  return tilings;
}

int64_t pt_tiling_cycles(const pt_plan *plan, const pt_layer *layer, const pt_tiling *tiling,
                         const bool *in_l1, const pt_tiling_conditions *conditions) {
  int64_t work = tiling->cycles + tiling->tiles * PT_ITERATION_CYCLES;
  int64_t staging_bytes = 0;
  pt_engine_time l1 = {0}, external = {0};
  for (int i = 0; i < layer->kernel->operands.count; i++) {
    const pt_traffic *traffic = &tiling->operands[i];
    const pt_storage *home = layer->places[i].home.storage;
    if (in_l1[i]) {
      bool is_early = conditions->starts_early && home->space == PT_SPACE_CONSTANT;
      pt_add_l1_traffic(plan->machine, traffic, i == 0, is_early, &l1);
    } else if (pt_is_outside_l1(plan, home) && pt_is_too_small_to_copy(plan, layer, i)) {
      work += PT_ITERATION_CYCLES;
    } else if (pt_is_outside_l1(plan, home)) {
      work += tiling->cycles; /* a load from there takes about as long as an element's arithmetic */
    }
    if (pt_is_external(home) && !layer->places[i].staged.by_strip) {
      bool is_early = conditions->starts_early && home->space == PT_SPACE_IMAGE;
      pt_add_external_traffic(traffic, is_early, tiling->cycles / tiling->tiles, &external);
      staging_bytes += traffic->bytes * pt_min64(traffic->parts, 2);
    }
  }
  l1.exposed += pt_early_fetch_cycles(plan->machine, tiling->tiles, tiling->cycles,
                                      conditions->next_early_bytes);
  /* Where the copies are slower than the work, one tile's work is left after the last of them. */
  int64_t copies = pt_max64(l1.hidden, external.hidden) + work / tiling->tiles;
  int64_t excess_bytes = pt_max64(staging_bytes - conditions->staging_bytes, 0);
  return PT_LAYER_CYCLES + pt_max64(work, copies) + l1.exposed + external.exposed +
         excess_bytes * CYCLES_PER_EXCESS_BYTE;
}

static int64_t all_buffers_bytes(const pt_plan *plan, const pt_layer *layer) {
  int64_t bytes = 0;
  for (int i = 0; i < layer->kernel->operands.count; i++) {
    pt_traffic traffic = traffic_of(plan, layer, i);
    bytes += pt_l1_buffer_bytes(&traffic);
  }
  return bytes;
}

int64_t pt_least_l1_bytes(const pt_plan *plan, const pt_kernel *kernel, bool may_run_far) {
  pt_context *ctx = plan->graph->ctx;
  int count = kernel->operands.count;
  int64_t scratch = pt_scratch_bytes(plan, kernel);
  if (may_run_far && kernel->can_run_far)
    return scratch;
  pt_layer layer = {.kernel = kernel, .places = PT_NEW_ARRAY(ctx, pt_operand_places, count)};
  for (int i = 0; i < count; i++)
    layer.places[i].home = pt_dense_place(kernel->operands.items[i].tensor, NULL, 0);
  const pt_shape *shape = &pt_layer_output(&layer)->shape;
  for (int axis = 0; axis < shape->rank; axis++)
    layer.tile[axis] = pt_min64(kernel->step[axis], shape->dims[axis]);
  int64_t least = all_buffers_bytes(plan, &layer);
  /* One whole axis can take less than two buffers for its halves. */
  if (shape->rank > 0) {
    layer.tile[shape->rank - 1] = shape->dims[shape->rank - 1];
    least = pt_min64(least, all_buffers_bytes(plan, &layer));
  }
  pt_free(ctx, layer.places);
  return scratch + least;
}

int64_t pt_cycles_alone(const pt_plan *plan, const pt_kernel *kernel) {
  pt_context *ctx = plan->graph->ctx;
  int count = kernel->operands.count;
  pt_storage read = {.space = PT_SPACE_ARENA}, written = read;
  pt_layer layer = {.kernel = kernel, .places = PT_NEW_ARRAY(ctx, pt_operand_places, count)};
  bool *in_l1 = PT_NEW_ARRAY(ctx, bool, count);
  for (int i = 0; i < count; i++) {
    layer.places[i].home =
        pt_dense_place(kernel->operands.items[i].tensor, i ? &read : &written, 0);
    in_l1[i] = true;
  }
  const pt_tiling_list *tilings = pt_list_tilings(plan, &layer);
  int64_t least = 0;
  for (int k = 0; k < tilings->count; k++) {
    const pt_tiling *tiling = &tilings->items[k];
    int64_t bytes = pt_scratch_bytes(plan, kernel);
    for (int i = 0; i < count; i++)
      bytes += pt_l1_buffer_bytes(&tiling->operands[i]);
    int64_t cycles = pt_tiling_cycles(plan, &layer, tiling, in_l1, &(pt_tiling_conditions){0});
    if (bytes <= plan->machine->budgets.l1 && (least == 0 || cycles < least))
      least = cycles;
    pt_free(ctx, tiling->operands);
  }
  pt_free(ctx, tilings->items);
  pt_free(ctx, in_l1);
  pt_free(ctx, layer.places);
  return least;
}
