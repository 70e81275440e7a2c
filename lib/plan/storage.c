#include "plan/storage.h"

#include "support/arithmetic.h"

pt_storage *pt_add_storage(pt_plan *plan, pt_space space, int64_t bytes, int first, int last) {
  pt_storage *storage = PT_NEW(plan->graph->ctx, pt_storage);
  *storage = (pt_storage){.id = plan->storages.count,
                          .space = space,
                          .bytes = pt_round_up64(bytes, plan->alignment),
                          .first = first,
                          .last = last,
                          .period = 1,
                          .kept_through = -1,
                          .line_buffer_of = -1};
  PT_PUSH(plan->graph->ctx, plan->storages, storage);
  return storage;
}

const pt_tile_buffers *pt_nearest_buffers(const pt_operand_places *places) {
  if (places->in_l1.slots[0])
    return &places->in_l1;
  return places->staged.slots[0] ? &places->staged : NULL;
}

int64_t pt_unit_bytes(const pt_tensor *tensor) {
  return tensor->packed_bits ? 1 : pt_type_bytes(tensor->type);
}

int64_t pt_elements_per_unit(const pt_tensor *tensor, int dim) {
  return tensor->packed_bits && dim == tensor->shape.rank - 1 ? 8 / tensor->packed_bits : 1;
}

pt_place pt_dense_place(const pt_tensor *tensor, pt_storage *storage, int64_t offset) {
  pt_place place = {.storage = storage, .offset = offset, .content = storage ? storage->id : 0};
  int64_t stride = pt_unit_bytes(tensor);
  for (int dim = tensor->shape.rank - 1; dim >= 0; dim--) {
    place.strides[dim] = stride;
    stride *= tensor->shape.dims[dim] / pt_elements_per_unit(tensor, dim);
  }
  return place;
}

pt_place pt_place_within(const pt_tensor *tensor, const pt_place *whole, int64_t offset) {
  pt_place place = pt_dense_place(tensor, whole->storage, whole->offset + offset);
  place.content = whole->content;
  place.shift = whole->shift;
  return place;
}

bool pt_place_is_dense(const pt_place *place, const pt_tensor *tensor) {
  pt_place dense = pt_dense_place(tensor, NULL, 0);
  for (int dim = 0; dim < tensor->shape.rank; dim++)
    if (tensor->shape.dims[dim] > 1 && place->strides[dim] != dense.strides[dim])
      return false;
  return true;
}

bool pt_has_aligned_strides(const pt_place *place, int rank) {
  for (int dim = 0; dim < rank - 1; dim++)
    if (place->strides[dim] % PT_ALIGNMENT != 0)
      return false;
  return true;
}

pt_interval pt_place_bytes(const pt_place *place, const pt_tensor *tensor) {
  pt_interval bytes = {place->offset, place->offset + pt_unit_bytes(tensor)};
  for (int dim = 0; dim < tensor->shape.rank; dim++)
    bytes.end +=
        (tensor->shape.dims[dim] / pt_elements_per_unit(tensor, dim) - 1) * place->strides[dim];
  return pt_in_any_step(place, bytes);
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

pt_interval pt_in_any_step(const pt_place *place, pt_interval bytes) {
  if (!place->shift)
    return bytes;
  return (pt_interval){bytes.begin + (int64_t)place->shift->range.low,
                       bytes.end + (int64_t)place->shift->range.high};
}

int64_t pt_in_all_runs(const pt_layer *layer, int64_t amount) {
  const int64_t most = INT64_MAX / 1024; /* so that sums of them do not overflow */
  return amount < most / layer->runs ? amount * layer->runs : pt_max64(amount, most);
}

const pt_plan_loop *pt_enter_loop(const pt_plan *plan, pt_plan_cursor *cursor) {
  if (cursor->loop == plan->loops.count ||
      plan->loops.items[cursor->loop].first != plan->groups.items[cursor->group].first)
    return NULL;
  return &plan->loops.items[cursor->loop++];
}
