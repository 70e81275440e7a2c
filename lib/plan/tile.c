#include "plan/tile.h"

#include "support/arithmetic.h"

int pt_row_axis(const pt_tensor *tensor) {
  for (int axis = 0; axis < tensor->shape.rank; axis++)
    if (tensor->shape.dims[axis] > 1)
      return axis;
  return -1;
}

int64_t pt_layer_rows(const pt_layer *layer) {
  const pt_tensor *output = pt_layer_output(layer);
  return pt_row_axis(output) < 0 ? 1 : output->shape.dims[pt_row_axis(output)];
}

int64_t pt_strip_count(const pt_layer *layer) {
  return layer->strip_rows ? pt_ceil_div64(pt_layer_rows(layer), layer->strip_rows) : 1;
}

int pt_tile_axis(const pt_layer *layer, int position) {
  int rank = pt_layer_output(layer)->shape.rank;
  return layer->last_axis_outermost ? (position + rank - 1) % rank : position;
}

int64_t pt_tiles_along(const pt_layer *layer, int axis) {
  const pt_tensor *output = pt_layer_output(layer);
  bool in_strips = layer->strip_rows && axis == pt_row_axis(output);
  return pt_ceil_div64(in_strips ? layer->strip_rows : output->shape.dims[axis], layer->tile[axis]);
}

int64_t pt_tiles_per_part(const pt_layer *layer, uint32_t axes) {
  int64_t tiles = 1;
  for (int position = pt_layer_output(layer)->shape.rank - 1; position >= 0; position--) {
    int axis = pt_tile_axis(layer, position);
    if (axes >> axis & 1 && pt_tiles_along(layer, axis) > 1)
      break;
    tiles *= pt_tiles_along(layer, axis);
  }
  return tiles;
}

static int64_t elements_per_unit(const pt_tensor *tensor, int dim) {
  return tensor->packed_bits && dim == tensor->shape.rank - 1 ? 8 / tensor->packed_bits : 1;
}

static int64_t unit_bytes(const pt_tensor *tensor) {
  return tensor->packed_bits ? 1 : pt_type_bytes(tensor->type);
}

pt_place pt_dense_place(const pt_tensor *tensor, pt_storage *storage, int64_t offset) {
  pt_place place = {.storage = storage, .offset = offset, .content = storage ? storage->id : 0};
  int64_t stride = unit_bytes(tensor);
  for (int dim = tensor->shape.rank - 1; dim >= 0; dim--) {
    place.strides[dim] = stride;
    stride *= tensor->shape.dims[dim] / elements_per_unit(tensor, dim);
  }
  return place;
}

bool pt_place_is_dense(const pt_place *place, const pt_tensor *tensor) {
  pt_place dense = pt_dense_place(tensor, NULL, 0);
  for (int dim = 0; dim < tensor->shape.rank; dim++)
    if (tensor->shape.dims[dim] > 1 && place->strides[dim] != dense.strides[dim])
      return false;
  return true;
}

static pt_span constant_span(int64_t size, int64_t begin, int64_t end) {
  return (pt_span){.access = {-1, 1, 0, begin, end - 1}, .size = size, .extent = end - begin};
}

static pt_span span_of(const pt_layer *layer, const pt_operand *operand, int dim) {
  const pt_tensor *output = pt_layer_output(layer);
  int64_t packing = elements_per_unit(operand->tensor, dim);
  int64_t size = operand->tensor->shape.dims[dim] / packing;
  pt_access access = operand->access[dim];
  bool moves = access.axis >= 0 && layer->tile[access.axis] < output->shape.dims[access.axis];
  if (packing > 1) {
    if (!moves || access.scale != 1 || access.low != 0 || access.high != 0)
      return constant_span(size, 0, size);
    access.divisor *= packing;
  }
  if (!moves) {
    pt_interval box[PT_MAX_RANK];
    for (int axis = 0; axis < output->shape.rank; axis++)
      box[axis] = (pt_interval){0, output->shape.dims[axis]};
    pt_interval needed = pt_operand_interval(operand, dim, box);
    /* Most of a row is copied more cheaply together with the rest of it. */
    if (dim > pt_row_axis(operand->tensor) && 2 * (needed.end - needed.begin) > size)
      return constant_span(size, 0, size);
    return constant_span(size, needed.begin, needed.end);
  }
  int64_t tile = layer->tile[access.axis];
  bool starts_anywhere = layer->strip_rows && access.axis == pt_row_axis(output);
  bool straddles = starts_anywhere || (tile % access.divisor != 0 && access.divisor % tile != 0);
  int64_t steps = straddles ? pt_ceil_div64(tile - 1, access.divisor) : (tile - 1) / access.divisor;
  int64_t extent = steps * access.scale + access.high - access.low + 1;
  /* A strip must touch only its own rows: the others may not be there. */
  if (extent >= size && !starts_anywhere)
    return constant_span(size, 0, size);
  return (pt_span){.access = access, .size = size, .extent = pt_min64(extent, size)};
}

static void classify_span(const pt_layer *layer, pt_span *span, bool may_shift) {
  const pt_access *access = &span->access;
  const pt_tensor *output = pt_layer_output(layer);
  if (access->axis < 0) {
    span->is_fixed = span->is_full = true;
    return;
  }
  bool follows = access->divisor == 1 && access->scale == 1 && access->low == 0 &&
                 access->high == 0 && span->size == output->shape.dims[access->axis];
  bool divides = access->scale == 1 && access->low == 0 && access->high == 0 &&
                 span->size * access->divisor == output->shape.dims[access->axis] &&
                 span->extent * access->divisor == layer->tile[access->axis] &&
                 span->size % span->extent == 0 &&
                 !(layer->strip_rows && access->axis == pt_row_axis(output));
  span->is_fixed = may_shift && !divides;
  span->is_full = may_shift || divides;
  span->is_identity = follows && !span->is_fixed;
}

/* A number that divides the first index of the span in every tile. */
static int64_t start_granule(const pt_layer *layer, const pt_span *span) {
  const pt_access *access = &span->access;
  if (access->axis < 0)
    return access->low;
  int64_t pitch = layer->tile[access->axis];
  const pt_tensor *output = pt_layer_output(layer);
  if (layer->strip_rows && access->axis == pt_row_axis(output))
    pitch = layer->kernel->step[access->axis];
  int64_t granule = (pitch % access->divisor ? 1 : pitch / access->divisor) * access->scale;
  int64_t last_start = (output->shape.dims[access->axis] - 1) / access->divisor * access->scale;
  if (span->is_fixed)
    granule = pt_gcd64(granule, span->size - span->extent);
  else if (last_start + access->low >= span->size)
    granule = pt_gcd64(granule, span->size - 1);
  return pt_gcd64(granule, access->low);
}

pt_footprint pt_layer_footprint(const pt_layer *layer, int index) {
  const pt_operand *operand = &layer->kernel->operands.items[index];
  const pt_tensor *tensor = operand->tensor;
  /* Beyond what the tile needs of these, another tile's output may be on its way. */
  bool is_exact = layer->routes[index].home.storage == layer->routes[0].home.storage;
  pt_footprint footprint = {.rank = tensor->shape.rank, .element_bytes = unit_bytes(tensor)};
  int64_t stride = footprint.element_bytes, alignment = PT_ALIGNMENT;
  for (int dim = footprint.rank - 1; dim >= 0; dim--) {
    pt_span *span = &footprint.spans[dim];
    *span = span_of(layer, operand, dim);
    span->stride = stride;
    bool follows_strips =
        layer->strip_rows && span->access.axis == pt_row_axis(pt_layer_output(layer));
    classify_span(layer, span, !is_exact && !follows_strips && dim > pt_row_axis(tensor));
    stride *= span->extent;
    if (span->access.axis >= 0)
      footprint.axes |= 1U << span->access.axis;
    alignment = pt_gcd64(alignment, start_granule(layer, span) * span->stride);
  }
  footprint.bytes = stride;
  footprint.alignment = (int)alignment;
  return footprint;
}

/* Takes in the dimensions before `end` for as long as they are evenly spaced at the far end, by
 * `stride`, and leave no gap in the tile buffer. Returns the outermost one taken. */
static int merge_dims(const pt_footprint *footprint, const int64_t *far_strides, int end,
                      int64_t stride, bool *is_full) {
  for (; end > 0 && *is_full; end--) {
    const pt_span *span = &footprint->spans[end - 1];
    if (span->extent == 1)
      continue;
    if (far_strides[end - 1] != stride)
      break;
    stride *= span->extent;
    *is_full = span->is_full;
  }
  return end;
}

pt_copy_shape pt_footprint_copy_shape(const pt_footprint *footprint, const int64_t *far_strides) {
  bool is_full = true;
  int bytes =
      merge_dims(footprint, far_strides, footprint->rank, footprint->element_bytes, &is_full);
  int64_t stride = bytes > 0 ? far_strides[bytes - 1] : 0;
  return (pt_copy_shape){merge_dims(footprint, far_strides, bytes, stride, &is_full), bytes,
                         stride};
}

pt_interval pt_strip_bytes(const pt_layer *layer, int index, int64_t begin, int64_t end) {
  const pt_operand *operand = &layer->kernel->operands.items[index];
  const pt_place *home = &layer->routes[index].home;
  const pt_tensor *tensor = operand->tensor, *output = pt_layer_output(layer);
  pt_interval bytes = {home->offset, home->offset + unit_bytes(tensor)};
  for (int dim = 0; dim < tensor->shape.rank; dim++) {
    pt_interval needed = {0, tensor->shape.dims[dim]};
    int axis = operand->access[dim].axis;
    if (axis >= 0 && axis == pt_row_axis(output)) {
      pt_interval box[PT_MAX_RANK];
      box[axis] = (pt_interval){begin, end};
      needed = pt_operand_interval(operand, dim, box);
    }
    int64_t packing = elements_per_unit(tensor, dim);
    bytes.begin += needed.begin / packing * home->strides[dim];
    bytes.end += (needed.end - 1) / packing * home->strides[dim];
  }
  return pt_tensor_bytes(tensor) ? bytes : (pt_interval){0, 0};
}

int64_t pt_window_start(const pt_layer *writer, int64_t keep) {
  int64_t row_bytes = writer->routes[0].home.strides[pt_row_axis(pt_layer_output(writer))];
  return keep * row_bytes / PT_ALIGNMENT * PT_ALIGNMENT;
}

bool pt_reads_in_place(const pt_layer *layer, int index) {
  const pt_operand *operand = &layer->kernel->operands.items[index];
  const pt_tensor *input = operand->tensor, *output = pt_layer_output(layer);
  if (!layer->kernel->in_place || !pt_shape_equal(input->shape, output->shape) ||
      pt_tensor_bytes(input) != pt_tensor_bytes(output) || layer->routes[index].home.offset != 0)
    return false;
  for (int dim = 0; dim < input->shape.rank; dim++) {
    const pt_access *access = &operand->access[dim];
    if (input->shape.dims[dim] > 1 && (access->axis != dim || access->divisor != 1 ||
                                       access->scale != 1 || access->low || access->high))
      return false;
  }
  return true;
}

int64_t pt_exposed_cycles(const pt_copy_cost *cost, int64_t bytes) {
  int rate =
      cost->blocking_bytes_per_cycle ? cost->blocking_bytes_per_cycle : cost->bytes_per_cycle;
  return bytes ? cost->start_cycles + bytes / pt_max64(rate, 1) : 0;
}

int64_t pt_scratch_stride(const pt_kernel *kernel, int cores) {
  int64_t stride = pt_round_up64(kernel->scratch_bytes, PT_ALIGNMENT);
  /* An odd number of words puts cores that run in step on different banks. */
  return cores > 1 && stride ? stride | PT_ALIGNMENT : stride;
}

int64_t pt_scratch_bytes(const pt_plan *plan, const pt_kernel *kernel) {
  int cores = plan->machine->cores;
  return pt_round_up64(cores * pt_scratch_stride(kernel, cores), plan->alignment);
}
