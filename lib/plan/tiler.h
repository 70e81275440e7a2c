/* What is in L1, and when.
 *
 * A tensor that stays there needs no copies, but leaves less room for the tiles of every layer in
 * its lifetime. Residents are chosen first and go against the ends of L1. Then, from the last layer
 * back, each layer's tile buffers go into the gaps, round what it fetches early for the next. */
#ifndef PT_PLAN_TILER_H
#define PT_PLAN_TILER_H

#include "plan/tiling.h"

#define PT_NO_FIT (INT64_MAX / 4)

typedef PT_LIST(pt_interval) pt_gap_list;

/* A buffer that a layer wants in L1. */
typedef struct {
  int64_t bytes, offset;
  int operand, slot; /* an operand of -1: the scratch */
  bool is_early;
} pt_request;

typedef struct {
  const pt_tiling *tiling;
  pt_conditions conditions;
  int64_t cycles; /* of the whole layer */
} pt_choice;

typedef struct {
  pt_context *ctx;
  pt_plan *plan;
  int64_t capacity, staging_bytes;
  const pt_tiling_list **tilings; /* by layer */
  int64_t *resident_bytes;        /* by layer */
  pt_storage_list candidates;     /* for residence */
  bool *in_l1;                    /* by operand, for the layer at hand */
  PT_LIST(pt_request) requests;
  pt_gap_list spare;
} pt_tiler;

/* fitting.c */
/* What the residents leave free from layer `first` to `last`. */
pt_gap_list pt_gaps_during(pt_tiler *t, int first, int last);
pt_interval *pt_smallest_gap(const pt_gap_list *gaps, int64_t bytes);
void pt_remove_from_gaps(pt_tiler *t, pt_gap_list *gaps, int64_t offset, int64_t bytes);
/* These two fill `in_l1`, and then `requests`, largest first. */
void pt_route_operands(pt_tiler *t, int index, const pt_conditions *conditions);
void pt_list_requests(pt_tiler *t, const pt_layer *layer, const pt_tiling *tiling);
/* Gives an offset to each request that is not early, round those that are. */
bool pt_pack_requests(pt_tiler *t, const pt_gap_list *gaps);
/* The fastest tiling whose buffers fit the gaps; it may have none. */
pt_choice pt_choose_tiling(pt_tiler *t, int index, const pt_gap_list *gaps,
                           int64_t next_early_bytes);

/* residence.c: moves tensors into L1 and gives them offsets that leave every layer a tiling. */
void pt_settle_residents(pt_tiler *t);

/* buffers.c: layer `index` fetches its first weights into L1 itself after all. */
void pt_cancel_early(pt_layer *layer, int index);

/* pipeline.c: for a plan whose layers have their tiles. */
void pt_form_pipelines(pt_tiler *t, pt_map *cache);

#endif
