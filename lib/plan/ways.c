#include "plan/ways.h"

#include "support/arithmetic.h"

typedef struct {
  pt_groupings *groupings;
  pt_schedule schedule;
  int64_t **strip_cycles; /* by layer and rows */
} finder;

static int64_t scratch_in_arena(const pt_plan *plan, int layer) {
  return plan->machine->budgets.l1 ? 0 : pt_scratch_bytes(plan, plan->layers.items[layer].kernel);
}

/* An input that dies in the layer, and each of whose elements is read just as it is replaced. */
static const pt_storage *in_place_input(const pt_plan *plan, int index) {
  const pt_layer *layer = &plan->layers.items[index];
  const pt_storage *output = pt_written_by(plan, index);
  /* Sharing with what the caller reaches would keep a tensor out of L1. */
  bool has_l1 = plan->machine->budgets.l1 > 0;
  if (output->space != PT_SPACE_ARENA || output->writers != 1 || (has_l1 && output->is_terminal))
    return NULL;
  for (int i = 1; i < layer->kernel->operands.count; i++) {
    const pt_storage *input = layer->routes[i].home.storage;
    bool is_free = input->space == PT_SPACE_ARENA && input->last == index &&
                   !(has_l1 && input->is_terminal) &&
                   pt_tensor_bytes(input->tensor) == pt_tensor_bytes(output->tensor);
    for (int k = 1; k < layer->kernel->operands.count && is_free; k++)
      is_free = layer->routes[k].home.storage != input || pt_reads_in_place(layer, k);
    if (is_free)
      return input;
  }
  return NULL;
}

/* On a machine with L1 a strip waits for its first copies, with its code out of the cache. */
static int64_t start_cycles(const pt_plan *plan, const pt_layer *layer) {
  enum { CALL_CYCLES = 50, COLD_CODE_CYCLES = 1500 };
  const pt_copy_cost *cost = &plan->machine->target.l1_copy;
  if (!plan->machine->budgets.l1)
    return CALL_CYCLES;
  int64_t bytes = 0;
  for (int i = 1; i < layer->kernel->operands.count; i++)
    if (layer->routes[i].home.storage->space == PT_SPACE_CONSTANT)
      bytes += layer->routes[i].home.storage->bytes;
  return PT_LAYER_CYCLES + (cost->blocking_bytes_per_cycle ? COLD_CODE_CYCLES : 0) +
         pt_exposed_cycles(cost, bytes);
}

static int64_t strip_cycles(finder *f, const pt_strip *strip) {
  const pt_plan *plan = f->groupings->draft;
  const pt_layer *layer = &plan->layers.items[strip->layer];
  pt_shape box = pt_layer_output(layer)->shape;
  int axis = pt_row_axis(pt_layer_output(layer));
  int64_t **known = &f->strip_cycles[strip->layer];
  if (!*known)
    *known = PT_NEW_ARRAY(plan->graph->ctx, int64_t, box.dims[axis] + 1);
  int64_t *cycles = &(*known)[box.dims[axis] = strip->end - strip->begin];
  if (!*cycles)
    *cycles =
        start_cycles(plan, layer) + layer->kernel->cycles(layer->kernel, plan->machine, box.dims);
  return *cycles;
}

/* An output that takes `held_bytes` is likely to stay in L1 if that is a small part of it.
 * Otherwise it goes out and comes back. */
static int64_t round_trip_cycles(const pt_plan *plan, int layer, int64_t held_bytes) {
  const pt_machine *machine = plan->machine;
  if (!machine->budgets.l1 || held_bytes <= machine->budgets.l1 / 3)
    return 0;
  int64_t bytes = pt_tensor_bytes(pt_layer_output(&plan->layers.items[layer]));
  return 2 * pt_exposed_cycles(&machine->target.l1_copy, bytes);
}

static void add_whole_layer(finder *f, int index) {
  const pt_plan *plan = f->groupings->draft;
  const pt_layer *layer = &plan->layers.items[index];
  pt_way w = {.first = index, .last = index, .work_bytes = scratch_in_arena(plan, index)};
  w.reused = in_place_input(plan, index);
  w.saved_bytes = w.reused ? pt_min64(w.reused->bytes, pt_written_by(plan, index)->bytes) : 0;
  w.cycles =
      start_cycles(plan, layer) +
      round_trip_cycles(plan, index, pt_written_by(plan, index)->bytes) +
      layer->kernel->cycles(layer->kernel, plan->machine, pt_layer_output(layer)->shape.dims);
  PT_PUSH(plan->graph->ctx, f->groupings->ways, w);
}

static void add_strips(finder *f, int first, int last, pt_pace pace) {
  const pt_plan *plan = f->groupings->draft;
  const pt_schedule *schedule = &f->schedule;
  if (!pt_schedule_strips(plan, first, last, pace, &f->schedule))
    return;
  pt_way w = {first, last, pace, .reused = schedule->overlapped,
              .saved_bytes = schedule->saved_bytes};
  for (int time = first; time <= last; time++) {
    int64_t bytes = scratch_in_arena(plan, time);
    for (int i = 0; i <= last - first; i++)
      if (schedule->windows[i].first <= time && time <= schedule->windows[i].last)
        bytes += schedule->windows[i].bytes;
    w.work_bytes = pt_max64(w.work_bytes, bytes);
    w.windows |= (uint32_t)(schedule->windows[time - first].bytes > 0) << (time - first);
  }
  if (!w.windows && (first < last || !w.reused))
    return;
  w.cycles = schedule->slid_bytes * 2 / 3 / plan->machine->cores;
  for (int layer = first; layer <= last; layer++) {
    int64_t window_bytes = schedule->windows[layer - first].bytes;
    w.cycles += round_trip_cycles(plan, layer,
                                  window_bytes ? window_bytes : pt_written_by(plan, layer)->bytes);
  }
  for (int i = 0; i < schedule->strips.count; i++)
    w.cycles += strip_cycles(f, &schedule->strips.items[i]);
  PT_PUSH(plan->graph->ctx, f->groupings->ways, w);
}

static void add_ways_from(finder *f, int first, int longest_chain) {
  const pt_plan *plan = f->groupings->draft;
  const pt_layer *layers = plan->layers.items;
  add_whole_layer(f, first);
  if (!pt_can_run_in_strips(&layers[first]))
    return;
  int64_t rows = pt_layer_rows(&layers[first]);
  if (!in_place_input(plan, first))
    for (int64_t strips = 2, before = 0; before != 1 && strips <= 256; strips += (strips + 2) / 3)
      if (pt_ceil_div64(rows, strips) != before)
        add_strips(f, first, first, (pt_pace){.rows = before = pt_ceil_div64(rows, strips)});
  /* Without it, an external input would be in the arena whole. */
  if (layers[first].gathers && longest_chain < 2)
    longest_chain = 2;
  for (int last = first + 1; last < first + longest_chain && last < plan->layers.count &&
                             pt_can_run_in_strips(&layers[last]);
       last++)
    for (int64_t strip = pt_ceil_div64(rows, 256); 2 * strip <= rows; strip *= 2) {
      add_strips(f, first, last, (pt_pace){.rows = strip});
      if (f->schedule.has_joins)
        add_strips(f, first, last, (pt_pace){.rows = strip, .earliest_first = true});
    }
}

pt_groupings *pt_find_groupings(const pt_plan *draft, bool with_chains) {
  enum { CHAINS_TO_TRY = 3072 };
  pt_context *ctx = draft->graph->ctx;
  int count = draft->layers.count;
  finder f = {.groupings = PT_NEW(ctx, pt_groupings)};
  f.groupings->draft = draft;
  f.strip_cycles = PT_NEW_ARRAY(ctx, int64_t *, count);
  int longest = (int)pt_clamp64(CHAINS_TO_TRY / (count + 1), 3, PT_WALKER_MAX_CHAIN);
  for (int first = 0; first < count; first++) {
    if (draft->options.whole_layers)
      add_whole_layer(&f, first);
    else
      add_ways_from(&f, first, with_chains ? longest : 1);
  }
  for (int i = 0; i < count; i++)
    pt_free(ctx, f.strip_cycles[i]);
  pt_free(ctx, f.strip_cycles);
  pt_free(ctx, f.schedule.strips.items);
  return f.groupings;
}
