/* The geometry of strips and tiles, on which the planner and the generated code must agree. */
#ifndef PT_PLAN_TILE_H
#define PT_PLAN_TILE_H

#include "plan/plan.h"

/* One dimension of an operand's tile buffer. A packed last dimension counts in bytes. */
typedef struct {
  pt_access access; /* with an axis of -1, every tile has the same indices, from `low` on */
  int64_t size;     /* of the tensor */
  int64_t extent, stride;
  /* Always `extent` indices, moved inward at the tensor's edges, so that one copy of a fixed shape
   * fills the buffer. Otherwise just those that the tile needs. */
  bool is_fixed;
  bool is_identity; /* its indices are the box's own */
  bool is_full;     /* every tile has `extent` indices */
} pt_span;

/* The part of an operand that one tile needs. */
typedef struct {
  int rank;
  pt_span spans[PT_MAX_RANK];
  int64_t element_bytes, bytes;
  uint32_t axes; /* a bit for each axis of the output that moves it */
  int alignment; /* of where element [0,...,0] would lie */
} pt_footprint;

pt_footprint pt_layer_footprint(const pt_layer *layer, int index);

/* How the port copies a footprint: the dimensions from `first_byte_dim` on make a row, those from
 * `first_row_dim` on the rows of one call, and the others need a call for each index. */
typedef struct {
  int first_row_dim, first_byte_dim;
  int64_t stride; /* between rows, at the far end */
} pt_copy_shape;

pt_copy_shape pt_footprint_copy_shape(const pt_footprint *footprint, const int64_t *far_strides);

static inline const pt_tensor *pt_layer_output(const pt_layer *layer) {
  return layer->kernel->operands.items[0].tensor;
}

/* Strips divide the first axis that is longer than 1; -1 if there is none. */
int pt_row_axis(const pt_tensor *tensor);
/* The length of that axis of the output; 1 if there is none. */
int64_t pt_layer_rows(const pt_layer *layer);
/* If all were as large as its largest. */
int64_t pt_strip_count(const pt_layer *layer);

/* The axis at a position in the loop nest over tiles, outermost first. */
int pt_tile_axis(const pt_layer *layer, int position);
/* In the layer's largest strip. */
int64_t pt_tiles_along(const pt_layer *layer, int axis);
/* How many tiles in a row share the part of an operand that these axes move; with none, all. */
int64_t pt_tiles_per_part(const pt_layer *layer, uint32_t axes);

/* `tensor` in row-major order, from `offset` on. */
pt_place pt_dense_place(const pt_tensor *tensor, pt_storage *storage, int64_t offset);
bool pt_place_is_dense(const pt_place *place, const pt_tensor *tensor);

/* The bytes of its storage within which an operand lies, for rows `begin` to `end` of the output.
 */
pt_interval pt_strip_bytes(const pt_layer *layer, int index, int64_t begin, int64_t end);

/* The tensor's byte with which a line buffer starts while it keeps rows from `keep` on. */
int64_t pt_window_start(const pt_layer *writer, int64_t keep);

/* Whether the kernel reads each element of the operand only as it writes the same bytes of its
 * output, so that the two may be one. */
bool pt_reads_in_place(const pt_layer *layer, int index);

/* The time that a copy takes where nothing else can go on meanwhile. */
int64_t pt_exposed_cycles(const pt_copy_cost *cost, int64_t bytes);

/* Bytes from one core's scratch to the next. */
int64_t pt_scratch_stride(const pt_kernel *kernel, int cores);

/* Of all cores. */
int64_t pt_scratch_bytes(const pt_plan *plan, const pt_kernel *kernel);

static inline bool pt_is_external(const pt_storage *storage) {
  return storage->space == PT_SPACE_EXTERNAL_RAM || storage->space == PT_SPACE_IMAGE;
}

/* NULL if the kernel uses the operand at its home. */
static inline const pt_relay *pt_nearest_relay(const pt_route *route) {
  return route->in_l1.slots[0] ? &route->in_l1 : route->staged.slots[0] ? &route->staged : NULL;
}

#endif
