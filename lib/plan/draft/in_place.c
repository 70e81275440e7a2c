/* Layers that write where something else lies, once nothing will read that again:
 *
 * - An UPDATE takes the place of its input. Both are then one in-out operand, which is not copied.
 * - If it replaces a box at a constant corner, the layer that computes the box writes it there, and
 *   the UPDATE needs no layer. Failing that, an ordinary layer copies the box.
 * - The next value of a state is written into the state, and likewise what a loop carries.
 *
 * writers_last.c has put the last readers first wherever it could. Where one is still to come, the
 * output gets a storage of its own. */
#include "graph/loop.h"
#include "ops/patch.h"
#include "plan/draft/drafter.h"
#include "plan/tiles/geometry.h"
#include "support/arithmetic.h"

/* The contents of places are otherwise numbers of storages, and stay below this. */
enum { FIRST_REWRITTEN_CONTENT = 1 << 30 };

/* An UPDATE of a box, and its position in the order. */
typedef struct {
  const pt_node *node;
  int position;
  pt_patch patch;
} patch_update;

typedef struct pt_in_place_facts {
  pt_node_list ordered;
  int tensor_count; /* later tensors are the draft's own, and die with the layers of their node */
  int *last_uses; /* by the id of a tensor behind views: a position; INT32_MAX for after the run */
  pt_map patch_updates;    /* by the tensor that holds the patch */
  pt_map finished_updates; /* those that the layer of their patch has done */
  pt_map replaced_by;      /* by a next value, the state or the carried value */
} in_place_facts;

/* Whether `other` has a place that shares bytes with that of `tensor`. */
static bool overlap(const pt_drafter *d, const pt_tensor *tensor, pt_tensor *other) {
  other = pt_behind_views(other);
  const pt_place *place = pt_map_get(&d->places, tensor), *second = pt_map_get(&d->places, other);
  if (!second || second->storage != place->storage)
    return false;
  pt_interval a = pt_place_bytes(place, tensor), b = pt_place_bytes(second, other);
  return a.begin < b.end && b.begin < a.end;
}

static bool reads_bytes_of(const pt_drafter *d, const pt_node *node, const pt_tensor *tensor) {
  for (int i = 0; i < node->reads.count; i++)
    if (overlap(d, tensor, node->reads.items[i]))
      return true;
  return false;
}

bool pt_dies_by(pt_drafter *d, pt_tensor *tensor, int position) {
  const pt_storage *storage = pt_drafter_place(d, tensor)->storage;
  if ((storage->space != PT_SPACE_ARENA && storage->space != PT_SPACE_STATE) ||
      pt_drafter_place(d, tensor)->shift)
    return false;
  const pt_tensor_list *tenants = pt_map_get(&d->tenants, storage);
  for (int i = 0; i < tenants->count; i++) {
    const pt_tensor *root = pt_behind_views(tenants->items[i]);
    if (root->id < d->in_place->tensor_count && d->in_place->last_uses[root->id] > position &&
        overlap(d, tensor, tenants->items[i]))
      return false;
  }
  return true;
}

pt_place pt_place_over(pt_drafter *d, pt_tensor *old, const pt_tensor *fresh) {
  const pt_place *taken = pt_drafter_place(d, old);
  pt_place place = pt_dense_place(fresh, taken->storage, taken->offset);
  place.content = FIRST_REWRITTEN_CONTENT + fresh->id;
  place.storage->is_rewritten = true;
  /* What the caller or an earlier run has put there counts as written. */
  place.storage->writers = (int)pt_max64(place.storage->writers, 1);
  return place;
}

/* Whether an UPDATE may write over its input. */
static bool can_update_in_place(pt_drafter *d, const pt_node *node, int position) {
  if (node->input->is_constant || pt_map_get(&d->places, node->output) ||
      !pt_dies_by(d, node->input, position) ||
      !pt_place_is_dense(pt_drafter_place(d, node->input), node->input))
    return false;
  for (int i = 0; i < node->reads.count; i++) {
    pt_tensor *read = node->reads.items[i];
    if (overlap(d, node->input, read) && pt_update_loads(node, read))
      return false;
  }
  return true;
}

static pt_place patch_place(pt_place whole, const pt_patch *patch) {
  for (int dim = 0; dim < patch->shape.rank; dim++)
    whole.offset += patch->corner[dim] * whole.strides[dim];
  return whole;
}

/* The same place, for a tensor with the patch's elements in order. False if no kernel writes so. */
static bool find_patch_place(const pt_tensor *tensor, const pt_patch *patch, pt_place *place) {
  pt_tensor box = {.type = tensor->type, .shape = patch->shape};
  if (place->offset % PT_ALIGNMENT != 0)
    return false;
  if (pt_place_is_dense(place, &box)) {
    *place = pt_place_within(tensor, place, 0);
    return true;
  }
  return pt_has_aligned_strides(place, box.shape.rank) && pt_shape_equal(tensor->shape, box.shape);
}

static void mark_patching(pt_drafter *d, pt_tensor *input) {
  const pt_place *old = pt_drafter_place(d, input);
  pt_layer *layer = &d->plan->layers.items[d->plan->layers.count - 1];
  layer->patched_bytes = pt_place_bytes(old, input);
  layer->patched_content = old->content;
}

/* The tensor that holds just the patch, in order; NULL if there is none. */
static pt_tensor *source_of(const pt_patch *patch) {
  pt_expr *load = patch->rule;
  pt_graph *graph = load->graph;
  if (load->op != PT_OP_LOAD || load->tensor->packed_bits ||
      pt_tensor_count(load->tensor) != pt_shape_count(patch->shape) ||
      pt_flatten_index(graph, load->tensor->shape, pt_load_index(load)) !=
          pt_flatten_index(graph, patch->shape, pt_axes(graph, patch->shape)))
    return NULL;
  return pt_behind_views(load->tensor);
}

/* The outermost loop in whose every step the node reads the same tensor; NULL for none. */
static const pt_graph_loop *loop_that_rereads(const pt_node *node, const pt_tensor *read) {
  const pt_graph_loop *made_in = read->producer ? read->producer->within : NULL, *found = NULL;
  const pt_graph_loop *loop = node->loop ? node->loop : node->within;
  if (node->kind == PT_NODE_CARRY_IN)
    loop = loop->within;
  for (; !pt_runs_in(made_in, loop); loop = loop->within)
    if (loop->steps > 1)
      found = loop;
  return found;
}

static int *find_last_uses(const pt_graph *graph, pt_node_list ordered) {
  int *last_uses = PT_NEW_ARRAY(graph->ctx, int, graph->tensor_count);
  /* From the back, so that a loop's number has the position of its last exit. */
  for (int i = ordered.count - 1; i >= 0; i--) {
    const pt_node *node = ordered.items[i];
    for (int k = node->reads.count - 1; k >= 0; k--) {
      const pt_tensor *read = pt_behind_views(node->reads.items[k]);
      const pt_graph_loop *loop = loop_that_rereads(node, read);
      int last = (int)pt_max64(i, loop ? last_uses[loop->number->id] : 0);
      last_uses[read->id] = (int)pt_max64(last_uses[read->id], last);
    }
  }
  for (int i = 0; i < graph->outputs.count; i++)
    last_uses[pt_behind_views(graph->outputs.items[i].tensor)->id] = INT32_MAX;
  for (int i = 0; i < graph->states.count; i++)
    last_uses[pt_behind_views(graph->states.items[i].next)->id] = INT32_MAX;
  return last_uses;
}

void pt_prepare_in_place(pt_drafter *d, pt_node_list ordered) {
  const pt_graph *graph = d->graph;
  pt_context *ctx = graph->ctx;
  in_place_facts *facts = PT_NEW(ctx, in_place_facts);
  *facts = (in_place_facts){.ordered = ordered,
                            .tensor_count = graph->tensor_count,
                            .last_uses = find_last_uses(graph, ordered)};
  d->in_place = facts;
  for (int i = 0; i < graph->states.count; i++)
    pt_map_put(ctx, &facts->replaced_by, pt_behind_views(graph->states.items[i].next),
               graph->states.items[i].current);
  for (int i = 0; i < ordered.count; i++) {
    const pt_node *exit = ordered.items[i];
    const pt_tensor *next = exit->kind == PT_NODE_CARRY_OUT ? pt_behind_views(exit->input) : NULL;
    if (next && next->producer && next->producer->within == exit->loop)
      pt_map_put(ctx, &facts->replaced_by, next, exit->partner->output);
  }
  for (int i = 0; i < ordered.count && !d->plan->options.whole_layers; i++) {
    patch_update update = {.node = ordered.items[i], .position = i};
    pt_tensor *source = pt_find_patch(update.node, &update.patch) ? source_of(&update.patch) : NULL;
    if (source)
      pt_map_put(ctx, &facts->patch_updates, source, pt_copy(ctx, &update, sizeof update));
  }
}

/* Puts the node's output where a later UPDATE wants it, and that UPDATE's own with it. */
static const pt_node *write_into_patch(pt_drafter *d, const pt_node *node, int position) {
  const patch_update *update = pt_map_get(&d->in_place->patch_updates, node->output);
  if (!update || update->node->within != node->within)
    return NULL;
  pt_tensor *input = update->node->input, *output = update->node->output;
  if (!pt_map_get(&d->places, pt_behind_views(input)) ||
      !can_update_in_place(d, update->node, update->position))
    return NULL;
  for (int i = position; i < update->position; i++)
    if (reads_bytes_of(d, d->in_place->ordered.items[i], input))
      return NULL;
  pt_place place = patch_place(*pt_drafter_place(d, input), &update->patch);
  if (!find_patch_place(node->output, &update->patch, &place))
    return NULL;
  /* Kernels read only dense tensors. */
  bool has_one_reader = node->output->use_count == 1 && update->patch.rule->tensor == node->output;
  if (!pt_place_is_dense(&place, node->output) && (!has_one_reader || node->kind == PT_NODE_UPDATE))
    return NULL;
  pt_place whole = pt_place_over(d, input, output);
  place.content = whole.content;
  pt_drafter_set_place(d, output, whole);
  pt_drafter_set_place(d, node->output, place);
  pt_map_put(d->graph->ctx, &d->in_place->finished_updates, update->node, d);
  return update->node;
}

/* Whether the one layer of a node reads the state only where it is about to write. */
static bool replaces_elementwise(pt_drafter *d, const pt_node *node, pt_tensor *current) {
  const pt_kernel *kernel = pt_fitting_kernel(d, node);
  pt_layer layer = {.kernel = kernel,
                    .places =
                        PT_NEW_ARRAY(d->graph->ctx, pt_operand_places, kernel->operands.count)};
  for (int i = 1; i < kernel->operands.count; i++) {
    pt_tensor *operand = kernel->operands.items[i].tensor;
    if (!overlap(d, current, operand))
      continue;
    layer.places[i].home = *pt_drafter_place(d, operand);
    if (!pt_reads_in_place(&layer, i))
      return false;
  }
  return true;
}

static void write_over_current(pt_drafter *d, const pt_node *node, pt_node_list steps,
                               int position) {
  pt_tensor *current = pt_map_get(&d->in_place->replaced_by, node->output);
  if (!current || !pt_dies_by(d, current, position))
    return;
  if (reads_bytes_of(d, node, current) &&
      (steps.count > 1 || !replaces_elementwise(d, steps.items[0], current)))
    return;
  pt_drafter_set_place(d, node->output, pt_place_over(d, current, node->output));
}

void pt_draft_steps(pt_drafter *d, const pt_node *node, pt_node_list steps, int position) {
  const pt_node *update = NULL;
  if (!pt_map_get(&d->places, node->output))
    update = write_into_patch(d, node, position);
  if (!pt_map_get(&d->places, node->output))
    write_over_current(d, node, steps, position);
  for (int i = 0; i < steps.count; i++)
    if (!pt_alias_slice(d, steps.items[i]))
      pt_drafter_add_layer(d, pt_fitting_kernel(d, steps.items[i]));
  if (update)
    mark_patching(d, update->input);
}

static bool copy_patch(pt_drafter *d, const pt_node *node, pt_place whole) {
  pt_patch patch;
  if (d->plan->options.whole_layers || !pt_find_patch(node, &patch))
    return false;
  pt_place place = patch_place(whole, &patch);
  pt_tensor *source = source_of(&patch);
  if (source && find_patch_place(source, &patch, &place) && pt_place_is_dense(&place, source)) {
    pt_add_copy_between(d, node->origin, source, place, *pt_drafter_place(d, source));
    mark_patching(d, node->input);
    return true;
  }
  place = patch_place(whole, &patch);
  pt_tensor *box = pt_compute(node->output->type, patch.shape, patch.rule);
  if (!box->producer || !find_patch_place(box, &patch, &place))
    return false;
  /* The pass that marks such rules took this one for scalar code. */
  box->producer->rule_keeps_subnormals =
      pt_type_is_float(box->type) && patch.rule->op != PT_OP_LOAD;
  pt_drafter_set_place(d, box, place);
  pt_drafter_add_layer(d, pt_fitting_kernel(d, box->producer));
  mark_patching(d, node->input);
  return true;
}

bool pt_draft_update(pt_drafter *d, const pt_node *node, int position) {
  if (node->kind != PT_NODE_UPDATE)
    return false;
  if (pt_map_get(&d->in_place->finished_updates, node))
    return true;
  if (!can_update_in_place(d, node, position))
    return false;
  /* An in-out operand is never brought into L1, which a sort or a scan needs more. */
  bool visits_most = 2 * pt_shape_count(node->update.domain) > pt_tensor_count(node->output);
  if (visits_most && d->plan->machine->budgets.l1 &&
      pt_drafter_place(d, node->input)->storage->space == PT_SPACE_ARENA)
    return false;
  d->graph->ctx->origin = node->origin;
  pt_place whole = pt_place_over(d, node->input, node->output);
  pt_drafter_set_place(d, node->output, whole);
  if (copy_patch(d, node, whole))
    return true;
  pt_drafter_add_layer(d, pt_update_in_place_kernel(d->plan->machine, node));
  mark_patching(d, node->input);
  return true;
}
