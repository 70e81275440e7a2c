#include "plan/draft.h"

#include "plan/tiling.h"
#include "support/arithmetic.h"

#define MOST_CYCLES INT64_C(100000000000000)

pt_storage *pt_add_storage(pt_plan *plan, pt_space space, int64_t bytes, int first, int last) {
  pt_storage *storage = PT_NEW(plan->graph->ctx, pt_storage);
  *storage = (pt_storage){.id = plan->storages.count,
                          .space = space,
                          .bytes = pt_round_up64(bytes, plan->alignment),
                          .first = first,
                          .last = last,
                          .window_of = -1};
  PT_PUSH(plan->graph->ctx, plan->storages, storage);
  return storage;
}

static pt_kernel *choose_kernel(const pt_machine *machine, const pt_node *node) {
  pt_context *ctx = node->output->graph->ctx;
  ctx->origin = node->origin;
  pt_kernel *kernel = pt_choose_kernel(machine, node);
  for (int axis = 0; axis < PT_MAX_RANK; axis++)
    kernel->step[axis] = pt_max64(kernel->step[axis], 1);
  /* The planner multiplies estimates by counts of tiles and strips. */
  if (kernel->cycles(kernel, machine, node->output->shape.dims) >= MOST_CYCLES)
    pt_fail(ctx, "the layer would take more than %.0e cycles", (double)MOST_CYCLES);
  return kernel;
}

const pt_kernel *pt_drafter_kernel(pt_drafter *d, const pt_node *node) {
  pt_kernel *kernel = pt_map_get(d->kernels, node);
  if (!kernel) {
    kernel = choose_kernel(d->plan->machine, node);
    pt_map_put(d->graph->ctx, d->kernels, node, kernel);
  }
  return kernel;
}

/* A target spends more scratch where there is more L1, which may leave too little for a tile. The
 * layer then takes the kernel of a smaller L1, so that no budget fails where a lower one works. */
static const pt_kernel *kernel_within_l1(pt_drafter *d, const pt_node *node) {
  const pt_machine *machine = d->plan->machine;
  const pt_kernel *preferred = pt_drafter_kernel(d, node);
  int64_t l1 = machine->budgets.l1;
  if (l1 == 0 || pt_least_l1_bytes(d->plan, preferred, true) <= l1)
    return preferred;
  for (int64_t less = l1 * 3 / 4; less > 0; less = less * 3 / 4) {
    pt_machine *smaller = pt_copy(d->graph->ctx, machine, sizeof *machine);
    smaller->budgets.l1 = less;
    const pt_kernel *leaner = choose_kernel(smaller, node);
    if (pt_least_l1_bytes(d->plan, leaner, true) <= l1)
      return leaner;
    if (less <= leaner->scratch_bytes || leaner->scratch_bytes == 0)
      break; /* the kernel does not depend on L1, or has nothing left to give up */
  }
  return preferred;
}

void pt_drafter_set_place(pt_drafter *d, const pt_tensor *tensor, pt_place place) {
  pt_map_put(d->graph->ctx, &d->places, tensor, pt_copy(d->graph->ctx, &place, sizeof place));
}

const pt_place *pt_drafter_place(pt_drafter *d, pt_tensor *tensor) {
  const pt_place *known = pt_map_get(&d->places, tensor);
  if (known)
    return known;
  pt_place place;
  if (tensor->is_constant) {
    place = pt_dense_place(tensor, pt_constant_storage(d, tensor), 0);
  } else if (pt_behind_views(tensor) != tensor) {
    const pt_place *root = pt_drafter_place(d, pt_behind_views(tensor));
    place = pt_dense_place(tensor, root->storage, root->offset);
  } else {
    place = pt_dense_place(
        tensor, pt_add_storage(d->plan, PT_SPACE_ARENA, pt_tensor_bytes(tensor), 0, 0), 0);
    place.storage->tensor = tensor;
  }
  pt_drafter_set_place(d, tensor, place);
  return pt_map_get(&d->places, tensor);
}

void pt_drafter_add_layer(pt_drafter *d, const pt_kernel *kernel) {
  pt_plan *plan = d->plan;
  pt_layer layer = {.kernel = kernel};
  layer.routes = PT_NEW_ARRAY(d->graph->ctx, pt_route, kernel->operands.count);
  for (int i = 0; i < kernel->operands.count; i++) {
    const pt_operand *operand = &kernel->operands.items[i];
    pt_place *home = &layer.routes[i].home;
    *home = *pt_drafter_place(d, operand->tensor);
    int64_t reach = home->offset + pt_tensor_bytes(operand->tensor) + operand->slack_bytes;
    home->storage->bytes = pt_max64(home->storage->bytes, pt_round_up64(reach, plan->alignment));
    home->storage->last = plan->layers.count;
  }
  pt_storage *written = layer.routes[0].home.storage;
  if (written->writers++ == 0)
    written->first = plan->layers.count;
  const pt_shape *shape = &pt_layer_output(&layer)->shape;
  for (int axis = 0; axis < shape->rank; axis++)
    layer.tile[axis] = shape->dims[axis];
  PT_PUSH(d->graph->ctx, plan->layers, layer);
}

/* The caller reaches inputs and outputs through pointers to their type. */
static int64_t alignment_for(const pt_terminal_list *terminals) {
  int64_t alignment = PT_ALIGNMENT;
  for (int i = 0; i < terminals->count; i++)
    alignment = pt_max64(alignment, pt_type_bytes(terminals->items[i].tensor->type));
  return alignment;
}

pt_plan *pt_draft_plan(pt_graph *graph, const pt_machine *machine, pt_plan_options options,
                       pt_map *kernels, bool stream_reductions) {
  pt_context *ctx = graph->ctx;
  int node_count = graph->nodes.count;
  pt_plan *plan = PT_NEW(ctx, pt_plan);
  *plan = (pt_plan){.graph = graph, .machine = machine, .options = options};
  plan->alignment = pt_max64(alignment_for(&graph->inputs), alignment_for(&graph->outputs));
  pt_drafter d = {.graph = graph, .plan = plan, .kernels = kernels};

  pt_node_list ordered = pt_order_nodes(graph), nodes = {0};
  bool *is_alias = PT_NEW_ARRAY(ctx, bool, ordered.count);
  /* Backwards, so that a Concat has its own place before its parts ask for theirs. */
  for (int i = ordered.count - 1; i >= 0; i--)
    is_alias[i] = !options.whole_layers && pt_alias_concat(&d, ordered.items[i]);
  pt_draft_inputs(&d);
  for (int i = 0; i < ordered.count; i++) {
    if (is_alias[i] || pt_alias_slice(&d, ordered.items[i]))
      continue;
    nodes.count = 0;
    pt_append_split(&d, ordered.items[i], stream_reductions, &nodes);
    for (int step = 0; step < nodes.count; step++)
      if (!pt_alias_slice(&d, nodes.items[step]))
        pt_drafter_add_layer(&d, kernel_within_l1(&d, nodes.items[step]));
  }
  pt_draft_outputs(&d);

  graph->nodes.count = node_count;
  ctx->origin = (pt_origin){0};
  return plan;
}

static pt_place *copy_places(const pt_plan *plan, const pt_place *places, int count) {
  pt_place *copies = pt_copy(plan->graph->ctx, places, sizeof *places * count);
  for (int i = 0; i < count; i++)
    if (places[i].storage)
      copies[i].storage = plan->storages.items[places[i].storage->id];
  return copies;
}

pt_plan *pt_copy_draft(const pt_plan *draft) {
  const pt_graph *graph = draft->graph;
  pt_context *ctx = graph->ctx;
  pt_plan *plan = pt_copy(ctx, draft, sizeof *draft);
  plan->storages.items = PT_NEW_ARRAY(ctx, pt_storage *, draft->storages.capacity);
  for (int i = 0; i < draft->storages.count; i++)
    plan->storages.items[i] = pt_copy(ctx, draft->storages.items[i], sizeof(pt_storage));
  plan->layers.items = pt_copy(ctx, draft->layers.items, sizeof(pt_layer) * draft->layers.count);
  plan->layers.capacity = plan->layers.count;
  for (int i = 0; i < plan->layers.count; i++) {
    pt_layer *layer = &plan->layers.items[i];
    layer->routes = pt_copy(ctx, layer->routes, sizeof(pt_route) * layer->kernel->operands.count);
    for (int k = 0; k < layer->kernel->operands.count; k++)
      layer->routes[k].home.storage = plan->storages.items[layer->routes[k].home.storage->id];
  }
  plan->inputs = copy_places(plan, draft->inputs, graph->inputs.count);
  plan->outputs = copy_places(plan, draft->outputs, graph->outputs.count);
  plan->states = copy_places(plan, draft->states, graph->states.count);
  plan->initial_states = copy_places(plan, draft->initial_states, graph->states.count);
  return plan;
}
