/* Whether a layer's buffers fit the gaps in L1, and the fastest tiling for which they do. */
#ifndef PT_PLAN_TILES_FITTING_H
#define PT_PLAN_TILES_FITTING_H

#include "plan/tiles/candidates.h"
#include "plan/tiles/gaps.h"

/* The time of a layer that has no tiling. */
#define PT_NO_FIT (INT64_MAX / 4)

enum { PT_SCRATCH_OPERAND = -1 };

/* A buffer that a layer wants in L1. */
typedef struct {
  int64_t bytes, offset;
  int operand, slot;
  bool is_early; /* it is filled while the layer before runs */
} pt_buffer_request;

typedef PT_LIST(pt_buffer_request) pt_buffer_request_list;

typedef struct {
  pt_context *ctx;
  pt_plan *plan;
  int64_t capacity, staging_bytes;
  const pt_tiling_list **tilings; /* by layer; NULL for one that needs no tiles */
  pt_storage_list movable;        /* the tensors that may be residents */
  int64_t *resident_bytes;        /* by layer */

  /* Working space for the layer at hand. */
  bool *in_l1; /* by operand: whether it passes through buffers there */
  pt_buffer_request_list requests;
  pt_gap_list unused_gaps;
} pt_tiler;

typedef struct {
  const pt_tiling *tiling; /* NULL if none fits */
  pt_tiling_conditions conditions;
  int64_t cycles; /* of the whole layer */
} pt_fitted_tiling;

/* What the residents leave free from layer `first` to `last`. The caller frees the items. */
pt_gap_list pt_gaps_during(const pt_tiler *tiler, int first, int last);

/* The layer also fetches `next_early_bytes` for the next, outside these gaps. */
pt_fitted_tiling pt_fit_tiling(pt_tiler *tiler, int index, const pt_gap_list *gaps,
                               int64_t next_early_bytes);
/* In all that the residents leave, and fetching nothing for the next layer. */
pt_fitted_tiling pt_fit_between_residents(pt_tiler *tiler, int index);

/* These fill `in_l1`, and from that `requests`, largest first. */
void pt_mark_l1_operands(pt_tiler *tiler, int index, const pt_tiling_conditions *conditions);
void pt_list_requests(pt_tiler *tiler, const pt_layer *layer, const pt_tiling *tiling);
/* Gives an offset to each request that is not early, round those that are. */
bool pt_place_requests(pt_tiler *tiler, const pt_gap_list *gaps);

#endif
