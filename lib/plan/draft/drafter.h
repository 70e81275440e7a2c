/* What the files of this folder share while they make one draft. */
#ifndef PT_PLAN_DRAFT_DRAFTER_H
#define PT_PLAN_DRAFT_DRAFTER_H

#include "plan/storage.h"

typedef struct {
  pt_graph *graph;
  pt_plan *plan;
  pt_map *kernels;  /* by node */
  pt_map places;    /* by tensor */
  pt_map constants; /* storages, by content */
  pt_map tenants;   /* by storage: a list of the tensors that have a place in it */
  struct pt_in_place_facts *in_place;
  struct pt_open_loop *open_loop; /* the innermost */
} pt_drafter;

/* order.c: the nodes that do work, in the order with the lowest peak that it finds. */
pt_node_list pt_order_nodes(const pt_graph *graph);

/* writers_last.c: moves a node that could write over a tensor behind that tensor's other readers.
 * Returns, by the id of a node's output, the tensor that it would write over, or NULL. */
pt_tensor **pt_put_writers_last(const pt_graph *graph, pt_node_list *nodes);

/* in_place.c. A position counts the ordered nodes. */
void pt_prepare_in_place(pt_drafter *d, pt_node_list ordered);
/* Whether the node is an UPDATE that is now done in place. */
bool pt_draft_update(pt_drafter *d, const pt_node *node, int position);
/* Adds the layers of `steps`, which the node has become. The last writes in place if it can. */
void pt_draft_steps(pt_drafter *d, const pt_node *node, pt_node_list steps, int position);
/* Whether no node after `position`, nor the caller, nor the next run, needs the tensor's bytes. */
bool pt_dies_by(pt_drafter *d, pt_tensor *tensor, int position);
/* Where `old` lies, for a tensor that replaces it. */
pt_place pt_place_over(pt_drafter *d, pt_tensor *old, const pt_tensor *fresh);

/* hoist.c: a product of each step's slice becomes a slice of one product for several steps. They
 * are as many as it prefers, over `divisor`. Returns whether there was any. */
bool pt_hoist_products(const pt_machine *machine, pt_node_list *ordered, int divisor);

/* step_slices.c: what a node reads at a position that follows from a step becomes a slice. */
void pt_split_off_step_slices(pt_node_list *ordered);
/* Whether the node is such a slice, and now has a moving place, or is copied from one. */
bool pt_draft_step_slice(pt_drafter *d, const pt_node *node);

/* loops.c: ends the loops that the node is outside of. Returns whether the node is a loop's border,
 * which then needs nothing more. */
bool pt_draft_border(pt_drafter *d, const pt_node *node, int position);
/* Once all layers are there. */
void pt_mark_borders(pt_plan *plan);

/* aliases.c: these give tensors their places, if that leaves the node nothing to do. */
bool pt_alias_concat(pt_drafter *d, const pt_node *node);
bool pt_alias_slice(pt_drafter *d, const pt_node *node);
/* The same for a slice that is a box with gaps, if one of the `later` nodes alone reads it. */
bool pt_alias_box(pt_drafter *d, const pt_node *node, pt_node_list later);

/* terminals.c and state.c: before the layers, and after them. */
void pt_draft_inputs(pt_drafter *d);
void pt_draft_states(pt_drafter *d);
void pt_draft_outputs(pt_drafter *d);
void pt_draft_next_states(pt_drafter *d);

/* copy_layers.c. From the caller's input, seen as rows of bytes, to the input tensor's place. */
void pt_add_gather_layer(pt_drafter *d, const pt_terminal *input, pt_place from, int64_t row_bytes);
/* Of a copy that is no operator of the model. */
static inline pt_origin pt_copy_origin(const char *name) {
  return (pt_origin){.op = "Copy", .name = name};
}
/* The widest type in which so many bytes can be copied or cleared. */
static inline pt_type pt_copy_unit(int64_t bytes) {
  return bytes % pt_type_bytes(PT_U32) == 0 ? PT_U32 : PT_U8;
}
/* Between two dense places. */
void pt_add_copy_between(pt_drafter *d, pt_origin origin, const pt_tensor *tensor, pt_place to,
                         pt_place from);
/* From a dense place to the start of `storage`. Returns the new place. */
pt_place pt_add_copy_layer(pt_drafter *d, const char *name, const pt_tensor *tensor,
                           pt_storage *storage, pt_place from);

/* kernels.c: the fastest candidate that has been granted its flash, or needs no more than usual. */
const pt_kernel *pt_preferred_kernel(pt_drafter *d, const pt_node *node);
/* The fastest with a tile that fits L1, or else the preferred one. */
const pt_kernel *pt_fitting_kernel(pt_drafter *d, const pt_node *node);

/* drafter.c */
pt_storage *pt_add_tensor_storage(pt_drafter *d, pt_space space, const pt_tensor *tensor);
/* A tensor that has no place yet is given one. */
const pt_place *pt_drafter_place(pt_drafter *d, pt_tensor *tensor);
void pt_drafter_set_place(pt_drafter *d, pt_tensor *tensor, pt_place place);
pt_layer *pt_drafter_add_layer(pt_drafter *d, const pt_kernel *kernel);

/* constants.c */
pt_bytes pt_device_bytes(pt_tensor *constant);
pt_storage *pt_constant_storage(pt_drafter *d, pt_tensor *constant);

#endif
