/* The first stage of planning: layers in order, with their kernels, and a storage for each tensor.
 * Nothing is grouped, tiled or placed yet, and no budget but L1's has been looked at. */
#ifndef PT_PLAN_DRAFT_H
#define PT_PLAN_DRAFT_H

#include "plan/tile.h"

typedef struct {
  pt_graph *graph;
  pt_plan *plan;
  pt_map *kernels;  /* by node; drafts of one graph share them */
  pt_map places;    /* by tensor */
  pt_map constants; /* storages, by content */
} pt_drafter;

/* With `stream_reductions`, a reduction over rows takes them a few at a time. */
pt_plan *pt_draft_plan(pt_graph *graph, const pt_machine *machine, pt_plan_options options,
                       pt_map *kernels, bool stream_reductions);
/* A copy that can be changed. */
pt_plan *pt_copy_draft(const pt_plan *draft);

/* Moves inputs and outputs from the arena to external RAM, the largest first, until that many bytes
 * or all of them have gone. Returns how many did. */
int64_t pt_spill_terminals(pt_plan *draft, int64_t wanted_bytes);

pt_storage *pt_add_storage(pt_plan *plan, pt_space space, int64_t bytes, int first, int last);

/* For the files of this stage. */

const pt_kernel *pt_drafter_kernel(pt_drafter *d, const pt_node *node);
const pt_place *pt_drafter_place(pt_drafter *d, pt_tensor *tensor);
void pt_drafter_set_place(pt_drafter *d, const pt_tensor *tensor, pt_place place);
void pt_drafter_add_layer(pt_drafter *d, const pt_kernel *kernel);

/* order.c: the nodes that do work, in the order with the lowest peak that it finds. */
pt_node_list pt_order_nodes(const pt_graph *graph);

/* split.c: appends the node, or the steps of its reduction. */
void pt_append_split(pt_drafter *d, pt_node *node, bool stream_reductions, pt_node_list *nodes);

/* alias.c: these give tensors their places, if that leaves the node nothing to do. */
bool pt_alias_concat(pt_drafter *d, const pt_node *node);
bool pt_alias_slice(pt_drafter *d, const pt_node *node);

/* terminals.c: before the layers and after them. */
void pt_draft_inputs(pt_drafter *d);
void pt_draft_outputs(pt_drafter *d);

/* constants.c */
pt_bytes pt_device_bytes(pt_tensor *constant);
pt_storage *pt_constant_storage(pt_drafter *d, pt_tensor *constant);

#endif
