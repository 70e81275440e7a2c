/* Storages, and the places of tensors and scratch in them. */
#ifndef PT_PLAN_STORAGE_H
#define PT_PLAN_STORAGE_H

#include "plan/plan.h"

/* In use from layer `first` to layer `last`. It has no offset yet. */
pt_storage *pt_add_storage(pt_plan *plan, pt_space space, int64_t bytes, int first, int last);

static inline bool pt_is_external(const pt_storage *storage) {
  return storage->space == PT_SPACE_EXTERNAL_RAM || storage->space == PT_SPACE_IMAGE;
}

static inline bool pt_is_line_buffer(const pt_storage *storage) {
  return storage->line_buffer_of >= 0;
}

/* The bytes of a ring that lie beyond its tensor in the first run. */
static inline int64_t pt_ring_spare_bytes(const pt_storage *storage) {
  return storage->advance_bytes * (storage->period - 1);
}

/* Whether it is in use at any time from layer `first` to layer `last`. */
static inline bool pt_is_live_during(const pt_storage *storage, int first, int last) {
  return storage->first <= last && first <= storage->last;
}

/* Whether nothing reads the storage once that layer has run. */
static inline bool pt_dies_in(const pt_storage *storage, int layer) {
  return storage->last == layer && storage->kept_through < layer;
}

static inline pt_storage *pt_written_by(const pt_plan *plan, int layer) {
  return plan->layers.items[layer].places[0].home.storage;
}

/* NULL if the kernel uses the operand at its home. */
const pt_tile_buffers *pt_nearest_buffers(const pt_operand_places *places);

/* A unit is what a stride can step over: an element, or a byte of sub-byte elements. */
int64_t pt_unit_bytes(const pt_tensor *tensor);
int64_t pt_elements_per_unit(const pt_tensor *tensor, int dim);

/* `tensor` in row-major order, from `offset` on. */
pt_place pt_dense_place(const pt_tensor *tensor, pt_storage *storage, int64_t offset);
/* The same among the bytes of another tensor, from `offset` beyond its first. */
pt_place pt_place_within(const pt_tensor *tensor, const pt_place *whole, int64_t offset);
bool pt_place_is_dense(const pt_place *place, const pt_tensor *tensor);
/* Whether all dimensions but the last step by whole words, as kernels need where there are gaps. */
bool pt_has_aligned_strides(const pt_place *place, int rank);

/* From the tensor's first byte in its storage to its last, in any step. It must not be empty. */
pt_interval pt_place_bytes(const pt_place *place, const pt_tensor *tensor);
/* All the bytes that some of a place's bytes are, as its shift takes its values. */
pt_interval pt_in_any_step(const pt_place *place, pt_interval bytes);

/* Cycles or bytes for each time that the layer runs, for a whole run of the model. It is capped. */
int64_t pt_in_all_runs(const pt_layer *layer, int64_t amount);

/* Bytes from one core's scratch to the next. */
int64_t pt_scratch_stride(const pt_kernel *kernel, int cores);
/* Of all cores. */
int64_t pt_scratch_bytes(const pt_plan *plan, const pt_kernel *kernel);

#endif
