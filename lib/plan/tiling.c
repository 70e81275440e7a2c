/* Tiles are cut in two ways at once: along the last axis, which divides the weights, and along the
 * others from the outermost in, which divides the input and keeps its copies contiguous. */
#include "plan/tiling.h"

#include "plan/stages.h"
#include "support/arithmetic.h"

#include <string.h>

enum {
  MOST_EXTENTS = 64,
  TURN_CYCLES = 70,  /* a wait, a barrier and the kernel's arguments */
  ISSUE_CYCLES = 45, /* core 0 starts a copy while the others are already at work */

};

static pt_shape strip_box(const pt_layer *layer) {
  pt_shape box = pt_layer_output(layer)->shape;
  if (layer->strip_rows)
    box.dims[pt_row_axis(pt_layer_output(layer))] = layer->strip_rows;
  return box;
}

/* From the whole axis down to the step: even splits, and the powers of two that cores share well.
 */
static int list_extents(int64_t size, int64_t step, int64_t *extents) {
  int count = 0;
  extents[count++] = size;
  int64_t power = step;
  while (2 * power < size)
    power *= 2;
  for (int64_t pieces = 2; extents[count - 1] > step;) {
    int64_t even = pt_round_up64(pt_ceil_div64(size, pieces), step), next = pt_max64(even, power);
    if (count == MOST_EXTENTS - 1)
      next = step;
    if (next < extents[count - 1])
      extents[count++] = next;
    if (next == power && power > step)
      power /= 2;
    if (next == even)
      pieces += pieces < 8 ? 1 : pieces / 2;
  }
  return count;
}

/* All tiles: on each axis, those of the full extent and the remainder. */
static int64_t kernel_cycles(const pt_plan *plan, const pt_layer *layer, pt_shape box, int axis) {
  while (axis < box.rank && box.dims[axis] == layer->tile[axis])
    axis++;
  if (axis == box.rank)
    return layer->kernel->cycles(layer->kernel, plan->machine, box.dims);
  int64_t whole = box.dims[axis] / layer->tile[axis], rest = box.dims[axis] % layer->tile[axis];
  box.dims[axis] = layer->tile[axis];
  int64_t cycles = whole * kernel_cycles(plan, layer, box, axis + 1);
  box.dims[axis] = rest;
  return cycles + (rest ? kernel_cycles(plan, layer, box, axis + 1) : 0);
}

static int64_t copy_cycles(const pt_copy_cost *cost, const pt_footprint *footprint,
                           pt_copy_shape shape) {
  int64_t calls = 1, rows = 1;
  for (int dim = 0; dim < shape.first_byte_dim; dim++) {
    rows *= footprint->spans[dim].extent;
    calls = dim < shape.first_row_dim ? rows : calls;
  }
  return calls * pt_max64(cost->start_cycles, ISSUE_CYCLES) + rows * cost->row_cycles +
         footprint->bytes / pt_max64(cost->bytes_per_cycle, 1);
}

static int64_t buffer_bytes(const pt_plan *plan, const pt_layer *layer, int operand,
                            const pt_footprint *footprint) {
  return pt_round_up64(footprint->bytes + layer->kernel->operands.items[operand].slack_bytes,
                       plan->alignment);
}

static pt_traffic traffic_of(const pt_plan *plan, const pt_layer *layer, int operand) {
  enum { UNALIGNED_PENALTY = 16 };
  const pt_target *target = &plan->machine->target;
  pt_footprint footprint = pt_layer_footprint(layer, operand);
  pt_copy_shape shape = pt_footprint_copy_shape(&footprint, layer->routes[operand].home.strides);
  int64_t pitch = pt_tiles_per_part(layer, footprint.axes), tiles = pt_tiles_per_part(layer, 0);
  int64_t row_bytes =
      shape.first_byte_dim ? footprint.spans[shape.first_byte_dim - 1].stride : footprint.bytes;
  bool is_aligned =
      tiles == pitch || (row_bytes % PT_ALIGNMENT == 0 && shape.stride % PT_ALIGNMENT == 0);
  return (pt_traffic){.bytes = buffer_bytes(plan, layer, operand, &footprint),
                      .parts = tiles / pitch,
                      .l1_cycles = copy_cycles(&target->l1_copy, &footprint, shape),
                      .external_cycles = copy_cycles(&target->l3_copy, &footprint, shape) *
                                         (is_aligned ? 1 : UNALIGNED_PENALTY),
                      .changes_at_once = pitch == 1 && tiles > 1};
}

/* The same tiles with one buffer for the largest input, which may let larger ones fit. */
static void add_refilling(const pt_plan *plan, pt_tiling tiling, int count,
                          pt_tiling_list *tilings) {
  int64_t l1 = plan->machine->budgets.l1, most = l1 / 8;
  int largest = 0;
  for (int i = 1; i < count; i++)
    if (tiling.operands[i].parts > 1 && tiling.operands[i].bytes > most)
      largest = i, most = tiling.operands[i].bytes;
  if (largest == 0 || most > l1)
    return;
  tiling.operands = pt_copy(plan->graph->ctx, tiling.operands, sizeof(pt_traffic) * count);
  tiling.operands[largest].refills = true;
  PT_PUSH(plan->graph->ctx, *tilings, tiling);
}

static void add_tiling(const pt_plan *plan, pt_layer *trial, pt_tiling_list *tilings) {
  pt_context *ctx = plan->graph->ctx;
  pt_shape box = strip_box(trial);
  pt_tiling tiling = {.tiles = pt_tiles_per_part(trial, 0),
                      .cycles = kernel_cycles(plan, trial, box, 0)};
  memcpy(tiling.tile, trial->tile, sizeof tiling.tile);
  int64_t along_last = box.rank ? pt_tiles_along(trial, box.rank - 1) : 1;
  for (int order = along_last > 1 && along_last < tiling.tiles; order >= 0; order--) {
    tiling.last_axis_outermost = trial->last_axis_outermost = order;
    tiling.operands = PT_NEW_ARRAY(ctx, pt_traffic, trial->kernel->operands.count);
    for (int i = 0; i < trial->kernel->operands.count; i++)
      tiling.operands[i] = traffic_of(plan, trial, i);
    add_refilling(plan, tiling, trial->kernel->operands.count, tilings);
    PT_PUSH(ctx, *tilings, tiling);
  }
}

static void add_last_axis_cuts(const pt_plan *plan, pt_layer *trial, pt_tiling_list *tilings) {
  pt_shape box = strip_box(trial);
  int64_t extents[MOST_EXTENTS];
  int last = box.rank - 1, count = list_extents(box.dims[last], trial->kernel->step[last], extents);
  for (int i = 0; i < count; i++) {
    trial->tile[last] = extents[i];
    add_tiling(plan, trial, tilings);
  }
}

/* From the outermost axis in, but for one that stays whole. */
static void add_outer_cuts(const pt_plan *plan, pt_layer trial, int whole_axis,
                           pt_tiling_list *tilings) {
  pt_shape box = strip_box(&trial);
  for (int axis = 0; axis < box.rank - 1; axis++) {
    int64_t extents[MOST_EXTENTS];
    int count = list_extents(box.dims[axis], trial.kernel->step[axis], extents);
    for (int i = 1; i < count && axis != whole_axis; i++) {
      trial.tile[axis] = extents[i];
      add_last_axis_cuts(plan, &trial, tilings);
    }
  }
}

/* An outer axis of the output along which an input's elements are neighbours, if another could be
 * cut in its place; else -1. Cutting it would leave that input's copies with very short rows. */
static int transposed_axis(const pt_layer *layer) {
  const pt_shape *shape = &pt_layer_output(layer)->shape;
  for (int i = 1; i < layer->kernel->operands.count; i++) {
    const pt_operand *input = &layer->kernel->operands.items[i];
    int rank = input->tensor->shape.rank, axis = rank > 1 ? input->access[rank - 1].axis : -1;
    if (!input->tensor->is_constant && axis >= 0 && axis < shape->rank - 2 && shape->dims[axis] > 1)
      return axis;
  }
  return -1;
}

pt_tiling_list *pt_list_tilings(const pt_plan *plan, const pt_layer *layer) {
  pt_tiling_list *tilings = PT_NEW(plan->graph->ctx, pt_tiling_list);
  pt_layer trial = *layer;
  pt_shape box = strip_box(layer);
  memcpy(trial.tile, box.dims, sizeof trial.tile);
  if (box.rank == 0) {
    add_tiling(plan, &trial, tilings);
    return tilings;
  }
  add_last_axis_cuts(plan, &trial, tilings);
  if (transposed_axis(layer) >= 0)
    add_outer_cuts(plan, trial, transposed_axis(layer), tilings);
  add_outer_cuts(plan, trial, -1, tilings);
  return tilings;
}

bool pt_passes_through_l1(const pt_plan *plan, const pt_layer *layer, const pt_tiling_list *tilings,
                          int operand, const pt_conditions *conditions) {
  pt_space home = layer->routes[operand].home.storage->space;
  const pt_traffic *smallest = &tilings->items[tilings->count - 1].operands[operand];
  return plan->machine->budgets.l1 && home != PT_SPACE_L1 && home != PT_SPACE_INPUT &&
         pt_relay_bytes(smallest) <= conditions->far_above;
}

/* The time of one kind of copy. */
typedef struct {
  int64_t busy;    /* while the kernel may run */
  int64_t exposed; /* before the first tile and after the last */
} lane;

static void add_l1_traffic(const pt_plan *plan, const pt_traffic *traffic, bool is_output,
                           bool is_early, lane *copies) {
  const pt_copy_cost *cost = &plan->machine->target.l1_copy;
  int64_t stall = pt_exposed_cycles(cost, traffic->bytes);
  if (plan->machine->blocking_dma || traffic->refills) {
    copies->exposed += traffic->parts * (TURN_CYCLES + pt_max64(traffic->l1_cycles, stall));
    return;
  }
  copies->busy += (traffic->parts - 1) * pt_max64(traffic->l1_cycles, stall);
  int64_t transfer = traffic->bytes / pt_max64(cost->bytes_per_cycle, 1);
  copies->exposed += traffic->parts * pt_max64(traffic->l1_cycles - transfer, ISSUE_CYCLES);
  /* An early copy is not always hidden. */
  copies->exposed += is_early ? stall / 3 : stall;
  /* The second part starts before the kernel's code is in the cache. */
  if (!is_output && traffic->changes_at_once && cost->blocking_bytes_per_cycle)
    copies->exposed += stall;
}

int64_t pt_tiling_cycles(const pt_plan *plan, const pt_layer *layer, const pt_tiling *tiling,
                         const bool *in_l1, const pt_conditions *conditions) {
  enum { CYCLES_PER_EXCESS_BYTE = 100000 };
  const pt_machine *machine = plan->machine;
  int64_t work = tiling->cycles + tiling->tiles * TURN_CYCLES, staging = 0;
  lane l1 = {0}, bus = {0};
  for (int i = 0; i < layer->kernel->operands.count; i++) {
    const pt_traffic *traffic = &tiling->operands[i];
    const pt_storage *home = layer->routes[i].home.storage;
    if (in_l1[i])
      add_l1_traffic(plan, traffic, i == 0,
                     conditions->starts_early && home->space == PT_SPACE_CONSTANT, &l1);
    else if (machine->budgets.l1 && home->space != PT_SPACE_L1 && home->space != PT_SPACE_INPUT)
      work += tiling->cycles; /* a load from there takes about as long as an element's arithmetic */
    if (pt_is_external(home)) {
      bool is_early = conditions->starts_early && home->space == PT_SPACE_IMAGE;
      bus.busy += (traffic->parts - is_early) * traffic->external_cycles;
      bus.exposed += is_early ? traffic->external_cycles / 2
                              : traffic->external_cycles * (1 + traffic->changes_at_once);
      staging += traffic->bytes * pt_min64(traffic->parts, 2);
    }
  }
  if (tiling->tiles == 1 && machine->target.l1_copy.blocking_bytes_per_cycle)
    l1.exposed += pt_exposed_cycles(&machine->target.l1_copy, conditions->next_early_bytes);
  int64_t last_tile = work / tiling->tiles;
  return pt_max64(work, pt_max64(l1.busy, bus.busy) + last_tile) + l1.exposed + bus.exposed +
         PT_LAYER_CYCLES +
         pt_max64(staging - conditions->staging_bytes, 0) * CYCLES_PER_EXCESS_BYTE;
}

int64_t pt_least_l1_bytes(const pt_plan *plan, const pt_kernel *kernel, bool may_run_far) {
  pt_context *ctx = plan->graph->ctx;
  int count = kernel->operands.count;
  int64_t scratch = pt_scratch_bytes(plan, kernel);
  if (may_run_far && kernel->can_run_far)
    return scratch;
  pt_layer layer = {.kernel = kernel, .routes = PT_NEW_ARRAY(ctx, pt_route, count)};
  for (int i = 0; i < count; i++)
    layer.routes[i].home = pt_dense_place(kernel->operands.items[i].tensor, NULL, 0);
  const pt_shape *shape = &pt_layer_output(&layer)->shape;
  /* One whole axis can take less than two buffers for its halves. */
  int64_t least = INT64_MAX;
  for (int whole_last = 0; whole_last < 2; whole_last++) {
    for (int axis = 0; axis < shape->rank; axis++)
      layer.tile[axis] = whole_last && axis == shape->rank - 1
                             ? shape->dims[axis]
                             : pt_min64(kernel->step[axis], shape->dims[axis]);
    int64_t bytes = scratch;
    for (int i = 0; i < count; i++) {
      pt_traffic traffic = traffic_of(plan, &layer, i);
      bytes += pt_relay_bytes(&traffic);
    }
    least = pt_min64(least, bytes);
  }
  pt_free(ctx, layer.routes);
  return least;
}
