/* The places of what loops carry and collect, and the layers at their borders.
 *
 * A carried value has one place for the whole loop: that of its first value, if nothing else needs
 * that. in_place.c lets the layer that computes the next value write it there. A collected slice
 * has a place that moves through the result. Whatever could not be written where it belongs is
 * copied there at the end of the step. */
#include "graph/loop.h"
#include "plan/draft/split.h"
#include "support/arithmetic.h"

typedef struct pt_open_loop {
  const pt_graph_loop *loop;
  int index; /* among the plan's */
  struct pt_open_loop *outer;
} open_loop;

/* `tensor` must have its place. Unlike the rule's own tensor, it is never taken for a constant. */
static void add_rule_layer(pt_drafter *d, pt_tensor *tensor, pt_expr *rule) {
  pt_node *node = pt_compute(tensor->type, tensor->shape, rule)->producer;
  node->output = tensor;
  pt_drafter_add_layer(d, pt_fitting_kernel(d, node));
}

static void add_zeros_layer(pt_drafter *d, const pt_place *place, int64_t bytes) {
  pt_type unit = pt_copy_unit(bytes);
  pt_tensor *zeros = pt_tensor_create(d->graph, unit, PT_SHAPE(bytes / pt_type_bytes(unit)));
  pt_drafter_set_place(d, zeros, pt_place_within(zeros, place, 0));
  add_rule_layer(d, zeros, pt_position(d->graph, 0));
}

static bool is_all_zeros(pt_tensor *tensor) {
  pt_bytes bytes = tensor->is_constant ? pt_device_bytes(tensor) : (pt_bytes){0};
  for (size_t i = 0; i < bytes.size; i++)
    if (bytes.data[i])
      return false;
  return tensor->is_constant;
}

/* It is in use from the next layer on, and no one layer is its writer. */
static pt_place place_for_all_steps(pt_drafter *d, const pt_tensor *tensor) {
  pt_storage *storage = pt_add_tensor_storage(d, PT_SPACE_ARENA, tensor);
  storage->first = storage->last = d->plan->layers.count;
  storage->writers = 1;
  return pt_dense_place(tensor, storage, 0);
}

/* What the caller or the next run reaches could not be in L1. */
static bool can_take_over(pt_drafter *d, pt_tensor *initial, int position) {
  const pt_place *place = pt_drafter_place(d, initial);
  const pt_storage *storage = place->storage;
  if (d->plan->machine->budgets.l1 && (storage->is_terminal || storage->space != PT_SPACE_ARENA))
    return false;
  return pt_dies_by(d, initial, position) && !storage->advance_bytes &&
         pt_tensor_bytes(storage->tensor) == pt_tensor_bytes(initial);
}

static void place_carried(pt_drafter *d, const pt_node *entry, int position) {
  pt_tensor *carried = entry->output, *initial = entry->input;
  if (initial && !initial->is_constant && can_take_over(d, initial, position)) {
    pt_drafter_set_place(d, carried, pt_place_within(carried, pt_drafter_place(d, initial), 0));
    return;
  }
  pt_place place = place_for_all_steps(d, carried);
  pt_drafter_set_place(d, carried, place);
  if (initial && is_all_zeros(initial))
    add_zeros_layer(d, &place, pt_tensor_bytes(carried));
  else if (initial)
    pt_add_copy_between(d, d->graph->ctx->origin, carried, place, *pt_drafter_place(d, initial));
}

static pt_expr *slice_position(const pt_node *collect) {
  pt_expr *number = pt_step_number(collect->loop);
  return collect->is_backward ? pt_affine(number, -1, collect->loop->steps - 1) : number;
}

static bool has_aligned_slices(const pt_node *collect) {
  return pt_tensor_bytes(collect->input) % PT_ALIGNMENT == 0;
}

/* An exit may get another place in the end, so a result is first placed under its node. */
static const pt_place *collected_place(const pt_drafter *d, const pt_node *collect) {
  return pt_map_get(&d->places, collect);
}

static pt_place slice_place(const pt_drafter *d, const pt_node *collect, const pt_tensor *slice) {
  pt_place place = pt_place_within(slice, collected_place(d, collect), 0);
  place.shift = pt_affine(slice_position(collect), pt_tensor_bytes(slice), 0);
  return place;
}

/* Other readers would rather find it in L1, and a carried value has its own place to go to. */
static bool can_write_slice(const pt_drafter *d, const pt_node *collect) {
  const pt_tensor *slice = pt_behind_views(collect->input);
  const pt_node *producer = slice->producer;
  const pt_node_list *exits = &collect->loop->exits;
  for (int i = 0; i < exits->count; i++)
    if (exits->items[i]->partner && pt_behind_views(exits->items[i]->input) == slice)
      return false;
  return producer && !producer->loop && producer->within == collect->loop &&
         has_aligned_slices(collect) && !pt_map_get(&d->places, slice) &&
         (!d->plan->machine->budgets.l1 ||
          (slice->use_count == 1 && collect->input->use_count == 1));
}

static void place_collected(pt_drafter *d, const pt_node *collect) {
  pt_graph *graph = d->graph;
  pt_place place = place_for_all_steps(d, collect->output);
  pt_map_put(graph->ctx, &d->places, collect, pt_copy(graph->ctx, &place, sizeof place));
  if (!pt_runs_every_step(collect->loop))
    add_zeros_layer(d, &place, pt_tensor_bytes(collect->output));
  pt_tensor *slice = pt_behind_views(collect->input);
  if (can_write_slice(d, collect))
    pt_drafter_set_place(d, slice, slice_place(d, collect, slice));
}

static void begin_loop(pt_drafter *d, pt_graph_loop *loop) {
  pt_graph *graph = d->graph;
  pt_plan *plan = d->plan;
  for (int i = 0; i < loop->exits.count; i++)
    if (loop->exits.items[i]->kind == PT_NODE_COLLECT)
      place_collected(d, loop->exits.items[i]);
  pt_plan_loop planned = {.first = plan->layers.count,
                          .steps = loop->steps,
                          .entries = pt_loop_runs(loop->within),
                          .counter = pt_loops_around(loop),
                          .has_test = !pt_runs_every_step(loop),
                          .period = loop->period};
  open_loop opened = {.loop = loop, .index = plan->loops.count, .outer = d->open_loop};
  PT_PUSH(graph->ctx, plan->loops, planned);
  d->open_loop = pt_copy(graph->ctx, &opened, sizeof opened);
  graph->open_loop = loop;

  pt_storage *counter = pt_add_tensor_storage(d, PT_SPACE_STEP, loop->number);
  counter->offset = planned.counter;
  pt_drafter_set_place(d, loop->number, pt_dense_place(loop->number, counter, 0));
  if (planned.has_test)
    add_rule_layer(d, pt_tensor_create(graph, PT_BOOL, (pt_shape){0}),
                   loop->number->producer->value);
}

/* No kernel writes at an address that is not aligned, but an update picks its own. */
static void insert_slice(pt_drafter *d, const pt_node *collect) {
  pt_graph *graph = d->graph;
  int64_t count = pt_tensor_count(collect->input);
  pt_shape shape = PT_SHAPE(collect->loop->steps, count);
  pt_tensor *before = pt_tensor_create(graph, collect->input->type, shape);
  pt_tensor *after = pt_tensor_create(graph, before->type, shape);
  pt_expr *element = pt_axis(graph, 0, count);
  pt_update update = {.domain = PT_SHAPE(count), .target = PT_AT(slice_position(collect), element)};
  pt_update_tensor(after, before, update,
                   pt_load_stored(pt_view(collect->input, update.domain), PT_AT(element)));
  pt_place place = pt_place_within(after, collected_place(d, collect), 0);
  place.storage->is_rewritten = true;
  pt_drafter_set_place(d, after, place);
  pt_layer *layer =
      pt_drafter_add_layer(d, pt_update_in_place_kernel(d->plan->machine, after->producer));
  layer->patched_bytes = (pt_interval){0, pt_tensor_bytes(after)};
  layer->patched_content = place.content;
}

static void collect_slice(pt_drafter *d, pt_plan_loop *planned, const pt_node *collect) {
  const pt_place *whole = collected_place(d, collect), *slice = pt_drafter_place(d, collect->input);
  if (!has_aligned_slices(collect))
    insert_slice(d, collect);
  else if (slice->storage != whole->storage)
    pt_add_copy_between(d, d->graph->ctx->origin, collect->input,
                        slice_place(d, collect, collect->input), *slice);
  PT_PUSH(d->graph->ctx, planned->carried,
          (pt_carried_bytes){.place = *whole,
                             .bytes = pt_tensor_bytes(collect->output),
                             .next_content = whole->content,
                             .starts_undefined = !planned->has_test});
}

static const pt_place *carried_place(pt_drafter *d, const pt_node *exit) {
  return pt_drafter_place(d, exit->partner->output);
}

static bool is_in_place(pt_drafter *d, const pt_node *exit, const pt_place *next) {
  return next->storage == carried_place(d, exit)->storage;
}

static pt_place put_aside(pt_drafter *d, const pt_tensor *tensor, pt_place from) {
  pt_place to = pt_dense_place(tensor, pt_add_tensor_storage(d, PT_SPACE_ARENA, tensor), 0);
  pt_add_copy_between(d, d->graph->ctx->origin, tensor, to, from);
  return to;
}

/* Carried values change all at once, so one that becomes another is first put aside. */
static void carry_values(pt_drafter *d, pt_plan_loop *planned, pt_node_list exits) {
  pt_place *next = PT_NEW_ARRAY(d->graph->ctx, pt_place, exits.count);
  for (int i = 0; i < exits.count; i++) {
    pt_tensor *value = exits.items[i]->input;
    next[i] = *pt_drafter_place(d, value);
    for (int k = 0; k < exits.count && exits.items[i]->partner; k++)
      if (k != i && exits.items[k]->partner && is_in_place(d, exits.items[k], &next[i]))
        next[i] = put_aside(d, value, next[i]);
  }
  for (int i = 0; i < exits.count; i++) {
    const pt_node *exit = exits.items[i];
    if (!exit->partner)
      continue;
    if (!is_in_place(d, exit, &next[i])) {
      pt_place home = pt_place_over(d, exit->partner->output, exit->output);
      pt_add_copy_between(d, d->graph->ctx->origin, exit->output, home, next[i]);
      next[i] = home;
    }
    PT_PUSH(d->graph->ctx, planned->carried,
            (pt_carried_bytes){.place = *carried_place(d, exit),
                               .bytes = pt_tensor_bytes(exit->output),
                               .next_content = next[i].content,
                               .starts_undefined = !exit->partner->input});
  }
}

static void keep_through(pt_storage *storage, const pt_plan_loop *loop) {
  storage->first = (int)pt_min64(storage->first, loop->first);
  storage->last = (int)pt_max64(storage->last, loop->last);
  storage->kept_through = loop->last;
}

/* What the products of several steps are written to lasts from one such branch to the next. */
static void keep_hoisted(pt_plan *plan, const pt_plan_loop *loop, const pt_plan_loop *branch) {
  for (int index = branch->first; index <= branch->last; index++) {
    pt_storage *written = pt_written_by(plan, index);
    if (written->last > branch->last) {
      keep_through(written, loop);
      written->writers++;
    }
  }
}

static void extend_lifetimes(pt_plan *plan, const pt_plan_loop *loop) {
  for (int i = 0; i < loop->carried.count; i++)
    keep_through(loop->carried.items[i].place.storage, loop);
  if (loop->steps == 1)
    return;
  for (int index = loop->first; index <= loop->last; index++) {
    const pt_layer *layer = &plan->layers.items[index];
    for (int i = 0; i < layer->kernel->operands.count; i++) {
      pt_storage *storage = layer->places[i].home.storage;
      if (storage->first < loop->first || storage->writers == 0)
        keep_through(storage, loop);
    }
  }
  for (const pt_plan_loop *inner = loop + 1; inner < plan->loops.items + plan->loops.count; inner++)
    if (inner->period > 1 && inner->counter == loop->counter + 1)
      keep_hoisted(plan, loop, inner);
}

/* An observer is shown no layer of a loop. And a value that the caller reaches cannot be in L1. */
static bool needs_copy_after(const pt_drafter *d, const pt_node *exit) {
  const pt_terminal_list *outputs = &d->graph->outputs;
  bool is_output = false;
  for (int i = 0; i < outputs->count; i++)
    is_output |= pt_behind_views(outputs->items[i].tensor) == exit->output;
  bool should_stay_in_l1 = exit->partner && exit->loop->steps > 1 &&
                           pt_tensor_bytes(exit->output) < d->plan->machine->budgets.l1;
  return !exit->within && (d->plan->options.whole_layers || (is_output && should_stay_in_l1));
}

static void place_exit(pt_drafter *d, const pt_node *exit) {
  pt_tensor *result = exit->output;
  const pt_place *place = exit->partner ? carried_place(d, exit) : collected_place(d, exit);
  if (needs_copy_after(d, exit))
    result = pt_tensor_create(d->graph, result->type, result->shape);
  pt_drafter_set_place(d, result, pt_place_within(result, place, 0));
  if (result != exit->output)
    add_rule_layer(d, exit->output, pt_load_stored(result, pt_axes(d->graph, result->shape)));
}

static void end_loop(pt_drafter *d) {
  pt_plan *plan = d->plan;
  const pt_graph_loop *loop = d->open_loop->loop;
  pt_plan_loop *planned = &plan->loops.items[d->open_loop->index];
  d->graph->ctx->origin = loop->number->producer->origin;
  for (int i = 0; i < loop->exits.count; i++)
    if (loop->exits.items[i]->kind == PT_NODE_COLLECT)
      collect_slice(d, planned, loop->exits.items[i]);
  carry_values(d, planned, loop->exits);
  /* A loop that changes nothing still stands for its layer. */
  if (plan->layers.count == planned->first)
    add_rule_layer(d, pt_tensor_create(d->graph, PT_BOOL, (pt_shape){0}), pt_position(d->graph, 0));
  planned->last = plan->layers.count - 1;
  extend_lifetimes(plan, planned);
  d->open_loop = d->open_loop->outer;
  d->graph->open_loop = loop->within;
  for (int i = 0; i < loop->exits.count; i++)
    place_exit(d, loop->exits.items[i]);
}

bool pt_draft_border(pt_drafter *d, const pt_node *node, int position) {
  const pt_graph_loop *scope = node->loop ? node->loop->within : node->within;
  while (d->open_loop && d->open_loop->loop != scope)
    end_loop(d);
  d->graph->ctx->origin = node->origin;
  if (!node->loop)
    return false;
  if (node->kind == PT_NODE_CARRY_IN)
    place_carried(d, node, position);
  if (node->kind == PT_NODE_STEP)
    begin_loop(d, node->loop);
  return true;
}

void pt_mark_borders(pt_plan *plan) {
  for (int i = 0; i < plan->loops.count; i++) {
    const pt_plan_loop *loop = &plan->loops.items[i];
    int borders[] = {loop->first, loop->has_test ? loop->first + 1 : loop->first, loop->last + 1};
    for (int k = 0; k < PT_COUNT(borders); k++)
      if (borders[k] < plan->layers.count)
        plan->layers.items[borders[k]].follows_border = true;
  }
}
