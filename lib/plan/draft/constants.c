/* Constants as the device holds them: packed, and stored once. */
#include "interpret/interpret.h"
#include "plan/draft/drafter.h"

pt_bytes pt_device_bytes(pt_tensor *constant) {
  const uint8_t *elements = pt_data(constant);
  size_t size_bytes = (size_t)pt_tensor_bytes(constant);
  int bits = constant->packed_bits;
  if (!bits)
    return (pt_bytes){elements, size_bytes};
  assert(pt_type_bytes(constant->type) == 1);
  uint8_t *packed = pt_alloc_bulk(constant->graph->ctx, size_bytes);
  int64_t count = pt_tensor_count(constant);
  int mask = (1 << bits) - 1;
  for (int64_t i = 0; i < count; i++) {
    int64_t first_bit = i * bits;
    packed[first_bit / 8] |= (elements[i] & mask) << (first_bit % 8);
  }
  return (pt_bytes){packed, size_bytes};
}

pt_storage *pt_constant_storage(pt_drafter *d, pt_tensor *constant) {
  pt_bytes data = pt_device_bytes(constant);
  pt_storage *storage = pt_map_get_bytes(&d->constants, data.data, data.size);
  if (storage)
    return storage;
  storage = pt_add_storage(d->plan, PT_SPACE_CONSTANT, (int64_t)data.size, 0, 0);
  storage->tensor = constant;
  storage->data = data;
  pt_map_put_bytes(d->graph->ctx, &d->constants, data.data, data.size, storage);
  d->plan->constants_hash = pt_hash(d->plan->constants_hash, data.data, data.size);
  pt_touch(d->graph->ctx, data.size);
  return storage;
}
