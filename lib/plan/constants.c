/* Constants as the device holds them: packed, stored once, and in the image if they must be. */
#include "interpret/interpret.h"
#include "plan/draft.h"
#include "plan/stages.h"
#include "support/arithmetic.h"
#include "walker/walker.h"

#include <stdlib.h>

pt_bytes pt_device_bytes(pt_tensor *constant) {
  const uint8_t *elements = pt_data(constant);
  size_t size_bytes = (size_t)pt_tensor_bytes(constant);
  int bits = constant->packed_bits;
  if (!bits)
    return (pt_bytes){elements, size_bytes};
  assert(pt_type_bytes(constant->type) == 1);
  uint8_t *packed = pt_alloc_bulk(constant->graph->ctx, size_bytes);
  for (int64_t i = 0, count = pt_tensor_count(constant); i < count; i++)
    packed[i * bits / 8] |= (elements[i] & ((1 << bits) - 1)) << i * bits % 8;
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

typedef struct {
  pt_storage *storage;
  double cycles_saved; /* for each byte, by being in the object */
} claim;

static int compare_claims(const void *left, const void *right) {
  const claim *a = left, *b = right;
  if (a->cycles_saved != b->cycles_saved)
    return a->cycles_saved > b->cycles_saved ? -1 : 1;
  return a->storage->id - b->storage->id;
}

/* A stream costs what the layer's work cannot hide, and a little for each start. A layer in strips
 * would fetch it anew for each, with nothing to hide behind. */
static double streaming_cycles(const pt_plan *plan, const pt_layer *layer, int64_t bytes) {
  const pt_copy_cost *cost = &plan->machine->target.l3_copy;
  const pt_tensor *output = pt_layer_output(layer);
  double bus = (double)bytes / (double)pt_max64(cost->bytes_per_cycle, 1);
  double start = cost->start_cycles + PT_LAYER_CYCLES;
  if (layer->strip_rows)
    return (bus + start) * (double)pt_strip_count(layer);
  double work = (double)layer->kernel->cycles(layer->kernel, plan->machine, output->shape.dims);
  return start + bus * bus / (bus + work);
}

void pt_stream_constants(pt_plan *plan, int64_t room_bytes) {
  pt_context *ctx = plan->graph->ctx;
  claim *claims = PT_NEW_ARRAY(ctx, claim, plan->storages.count);
  for (int i = 0; i < plan->layers.count; i++) {
    const pt_layer *layer = &plan->layers.items[i];
    for (int k = 1; k < layer->kernel->operands.count; k++) {
      pt_storage *storage = layer->routes[k].home.storage;
      if (storage->space == PT_SPACE_CONSTANT && storage->bytes > 0)
        claims[storage->id].cycles_saved +=
            streaming_cycles(plan, layer, storage->bytes) / (double)storage->bytes;
    }
  }
  for (int i = 0; i < plan->storages.count; i++)
    claims[i].storage = plan->storages.items[i];
  int count = plan->storages.count;
  qsort(claims, (size_t)count, sizeof *claims, compare_claims);

  /* The code to fetch a small one would be larger than it is. */
  enum { SMALLEST_STREAM_BYTES = 256 };
  for (int pass = 0; pass < 2; pass++) {
    for (int i = 0; i < count; i++) {
      pt_storage *storage = claims[i].storage;
      bool must_stay = storage->is_terminal || storage->bytes < SMALLEST_STREAM_BYTES;
      if (storage->space != PT_SPACE_CONSTANT || must_stay != (pass == 0))
        continue;
      if (must_stay || storage->bytes <= room_bytes) {
        room_bytes -= storage->bytes;
        continue;
      }
      storage->space = PT_SPACE_IMAGE;
      if (!plan->stamp)
        plan->stamp = pt_add_storage(plan, PT_SPACE_ARENA, PT_WALKER_STAMP_BYTES, 0, 0);
    }
  }
  pt_free(ctx, claims);
}
