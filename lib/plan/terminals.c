/* Where inputs, outputs and states lie, and the layers that copy those which cannot lie there. */
#include "plan/draft.h"

#include "support/arithmetic.h"

int64_t pt_terminal_row_bytes(const pt_terminal *terminal) {
  const pt_shape *shape = &terminal->tensor->shape;
  if (shape->rank == 0)
    return pt_tensor_bytes(terminal->tensor);
  int64_t last = shape->dims[shape->rank - 1];
  /* Where the model does not say, an image's few colours give its layout away. */
  bool has_pixels = terminal->layout == PT_LAYOUT_UNKNOWN
                        ? shape->rank >= 4 && last <= 4
                        : shape->rank >= 3 && terminal->layout == PT_LAYOUT_CHANNELS_LAST;
  return (has_pixels ? shape->dims[shape->rank - 2] : 1) * last *
         pt_type_bytes(terminal->tensor->type);
}

static int64_t gather_cycles(const pt_kernel *kernel, const pt_machine *machine,
                             const int64_t *extents) {
  (void)kernel;
  enum { ROW_CYCLES = 30, BYTES_PER_CYCLE = 2 };
  return pt_ceil_div64(extents[0], machine->cores) * (ROW_CYCLES + extents[1] / BYTES_PER_CYCLE);
}

static const pt_kernel *gather_kernel(const pt_machine *machine, const pt_node *copy) {
  pt_kernel *kernel = pt_generic_kernel(machine, copy);
  kernel->name = "gather rows";
  kernel->cycles = gather_cycles;
  kernel->step[0] = 1;
  kernel->step[1] = PT_ALIGNMENT;
  return kernel;
}

/* A layer that copies between two dense places, seen as a tensor of this type and shape. */
static void add_copy(pt_drafter *d, const char *name, pt_place to, pt_place from, pt_type type,
                     pt_shape shape) {
  if (pt_shape_count(shape) == 0)
    return;
  d->graph->ctx->origin = (pt_origin){.op = "Copy", .name = name};
  pt_tensor *source = pt_tensor_create(d->graph, type, shape);
  pt_tensor *copy = pt_compute(type, shape, pt_load(source, pt_axes(d->graph, shape)));
  pt_drafter_set_place(d, source, pt_dense_place(source, from.storage, from.offset));
  pt_drafter_set_place(d, copy, pt_dense_place(copy, to.storage, to.offset));
  bool gathers = from.storage->space == PT_SPACE_INPUT;
  pt_drafter_add_layer(d, gathers ? gather_kernel(d->plan->machine, copy->producer)
                                  : pt_drafter_kernel(d, copy->producer));
  d->plan->layers.items[d->plan->layers.count - 1].gathers = gathers;
}

static pt_place copy_to(pt_drafter *d, const char *name, const pt_tensor *tensor,
                        pt_storage *storage, pt_place from) {
  int64_t bytes = pt_tensor_bytes(tensor);
  pt_place to = pt_dense_place(tensor, storage, 0);
  if (bytes % 4 == 0)
    add_copy(d, name, to, from, PT_U32, PT_SHAPE(bytes / 4));
  else
    add_copy(d, name, to, from, PT_U8, PT_SHAPE(bytes));
  return to;
}

static pt_storage *storage_for(pt_drafter *d, pt_space space, const pt_tensor *tensor) {
  pt_storage *storage = pt_add_storage(d->plan, space, pt_tensor_bytes(tensor), 0, 0);
  storage->tensor = tensor;
  return storage;
}

static void draft_input(pt_drafter *d, int index) {
  const pt_terminal *input = &d->graph->inputs.items[index];
  pt_place *place = &d->plan->inputs[index];
  if (!d->plan->options.external_io) {
    *place = *pt_drafter_place(d, input->tensor);
    place->storage->is_terminal = true;
    return;
  }
  *place = pt_dense_place(input->tensor, storage_for(d, PT_SPACE_INPUT, input->tensor), 0);
  place->storage->offset = index;
  int64_t row_bytes = pt_terminal_row_bytes(input);
  if (input->tensor->use_count > 0 && row_bytes > 0)
    add_copy(d, input->name, *pt_drafter_place(d, input->tensor), *place, PT_U8,
             PT_SHAPE(pt_tensor_bytes(input->tensor) / row_bytes, row_bytes));
}

static bool is_all_zeros(pt_bytes bytes) {
  for (size_t i = 0; i < bytes.size; i++)
    if (bytes.data[i])
      return false;
  return true;
}

void pt_draft_inputs(pt_drafter *d) {
  const pt_graph *graph = d->graph;
  pt_plan *plan = d->plan;
  plan->inputs = PT_NEW_ARRAY(graph->ctx, pt_place, graph->inputs.count);
  plan->states = PT_NEW_ARRAY(graph->ctx, pt_place, graph->states.count);
  plan->initial_states = PT_NEW_ARRAY(graph->ctx, pt_place, graph->states.count);
  for (int i = 0; i < graph->inputs.count; i++)
    draft_input(d, i);
  for (int i = 0; i < graph->states.count; i++) {
    const pt_state *state = &graph->states.items[i];
    plan->states[i] =
        pt_dense_place(state->current, storage_for(d, PT_SPACE_STATE, state->current), 0);
    pt_drafter_set_place(d, state->current, plan->states[i]);
    if (!is_all_zeros(pt_device_bytes(state->initial))) {
      plan->initial_states[i] = *pt_drafter_place(d, state->initial);
      plan->initial_states[i].storage->is_terminal = true;
    }
  }
}

/* Whether the one layer that writes it could write the caller's buffer instead. */
static bool is_only_written(const pt_place *place, const pt_tensor *tensor) {
  const pt_storage *storage = place->storage;
  return storage->space == PT_SPACE_ARENA && storage->writers == 1 &&
         storage->first == storage->last && !storage->is_terminal &&
         pt_tensor_bytes(storage->tensor) == pt_tensor_bytes(tensor) && tensor->use_count == 1 &&
         storage->tensor->use_count == 1;
}

static void draft_output(pt_drafter *d, int index) {
  const pt_terminal *output = &d->graph->outputs.items[index];
  pt_tensor *tensor = output->tensor;
  pt_place *place = &d->plan->outputs[index];
  *place = *pt_drafter_place(d, tensor);
  if (d->plan->options.external_io) {
    if (!is_only_written(place, tensor))
      *place = copy_to(d, output->name, tensor, storage_for(d, PT_SPACE_OUTPUT, tensor), *place);
    place->storage->space = PT_SPACE_OUTPUT;
    place->storage->offset = index;
  } else if (place->storage->space != PT_SPACE_ARENA) {
    *place = copy_to(d, output->name, tensor, storage_for(d, PT_SPACE_ARENA, tensor), *place);
  }
  place->storage->is_terminal = true;
}

/* States change all at once, so one that becomes another is first put aside. */
static void draft_next_states(pt_drafter *d) {
  const pt_graph *graph = d->graph;
  pt_place *next = PT_NEW_ARRAY(graph->ctx, pt_place, graph->states.count);
  for (int i = 0; i < graph->states.count; i++) {
    pt_tensor *tensor = graph->states.items[i].next;
    next[i] = *pt_drafter_place(d, tensor);
    if (next[i].storage->space == PT_SPACE_STATE && next[i].storage != d->plan->states[i].storage)
      next[i] = copy_to(d, "state", tensor, storage_for(d, PT_SPACE_ARENA, tensor), next[i]);
  }
  for (int i = 0; i < graph->states.count; i++)
    if (next[i].storage != d->plan->states[i].storage)
      copy_to(d, "state", graph->states.items[i].next, d->plan->states[i].storage, next[i]);
}

static bool shares_earlier_storage(const pt_place *places, int index) {
  for (int i = 0; i < index; i++)
    if (places[i].storage == places[index].storage)
      return true;
  return false;
}

/* Of the places that lie in the arena: their bytes, and the largest storage, if *largest is no
 * larger. */
static int64_t arena_bytes_of(const pt_place *places, int count, pt_storage **largest) {
  int64_t bytes = 0;
  for (int i = 0; i < count; i++) {
    pt_storage *storage = places[i].storage;
    if (storage->space != PT_SPACE_ARENA || shares_earlier_storage(places, i))
      continue;
    bytes += pt_tensor_bytes(storage->tensor);
    if (!*largest || storage->bytes > (*largest)->bytes)
      *largest = storage;
  }
  return bytes;
}

/* Inputs, or outputs, that together leave no room in the chip's L2 for anything else go to external
 * RAM. This changes the interface, so it depends on the chip and not on a budget. */
static void move_oversized(const pt_plan *plan, const pt_place *places, int count) {
  const pt_machine *machine = plan->machine;
  while (machine->target.sizes.l2 && machine->budgets.l3_ram) {
    pt_storage *largest = NULL;
    int64_t bytes = arena_bytes_of(places, count, &largest);
    if (!largest || bytes <= machine->target.sizes.l2 / 8 * 7)
      return;
    largest->space = PT_SPACE_EXTERNAL_RAM;
  }
}

int64_t pt_spill_terminals(pt_plan *draft, int64_t wanted_bytes) {
  int64_t moved_bytes = 0;
  while (moved_bytes < wanted_bytes) {
    pt_storage *largest = NULL;
    arena_bytes_of(draft->inputs, draft->graph->inputs.count, &largest);
    arena_bytes_of(draft->outputs, draft->graph->outputs.count, &largest);
    if (!largest)
      break;
    largest->space = PT_SPACE_EXTERNAL_RAM;
    moved_bytes += largest->bytes;
  }
  return moved_bytes;
}

void pt_draft_outputs(pt_drafter *d) {
  const pt_graph *graph = d->graph;
  pt_plan *plan = d->plan;
  plan->outputs = PT_NEW_ARRAY(graph->ctx, pt_place, graph->outputs.count);
  for (int i = 0; i < graph->outputs.count; i++)
    draft_output(d, i);
  draft_next_states(d);
  for (int i = 0; i < graph->outputs.count; i++)
    plan->outputs[i].storage->last = plan->layers.count;
  move_oversized(plan, plan->inputs, graph->inputs.count);
  move_oversized(plan, plan->outputs, graph->outputs.count);
}
