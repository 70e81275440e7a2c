/* Each layer makes rows only when a later one asks for them, so that as few as possible wait. */
#include "plan/strips.h"

#include "support/arithmetic.h"

enum { MOST_STRIPS = 256 }; /* for one layer, which bounds the table in the object */

typedef struct {
  int layer, operand;
} reader;

typedef struct {
  const pt_layer *layer;
  int64_t rows, row_bytes, step, strip_rows;
  int64_t done, keep;
  int64_t first_needed; /* the first of its output's bytes that a reader still wants */
  bool is_window;
  int reader_count;
  reader readers[8];
} stage;

typedef struct {
  const pt_plan *plan;
  pt_schedule *schedule;
  int count;
  bool earliest_first;
  stage stages[PT_WALKER_MAX_CHAIN];
} scheduler;

bool pt_can_run_in_strips(const pt_layer *layer) {
  const pt_tensor *output = pt_layer_output(layer);
  int axis = pt_row_axis(output);
  if (axis < 0 || (output->packed_bits && axis == output->shape.rank - 1))
    return false;
  /* A state must not change until every other layer is done with it. */
  return layer->kernel->step[axis] < output->shape.dims[axis] &&
         output->shape.dims[axis] <= UINT16_MAX &&
         layer->routes[0].home.storage->space != PT_SPACE_STATE;
}

/* The stage before `before` that writes the storage; -1 for none. */
static int writer_of(const scheduler *s, const pt_storage *storage, int before) {
  if (storage->writers == 1) {
    int writer = storage->first - s->schedule->first;
    return writer >= 0 && writer < before ? writer : -1;
  }
  for (int i = 0; i < before && storage->writers > 1; i++)
    if (s->stages[i].layer->routes[0].home.storage == storage)
      return i;
  return -1;
}

static bool link_stage(scheduler *s, int index, int64_t strip_rows) {
  const pt_layer *layer = &s->plan->layers.items[s->schedule->first + index];
  const pt_tensor *output = pt_layer_output(layer);
  const pt_storage *written = layer->routes[0].home.storage;
  int axis = pt_row_axis(output);
  int64_t rows = output->shape.dims[axis], step = layer->kernel->step[axis];
  s->stages[index] = (stage){
      .layer = layer,
      .rows = rows,
      .row_bytes = layer->routes[0].home.strides[axis],
      .step = step,
      .strip_rows = pt_round_up64(pt_max64(strip_rows, pt_ceil_div64(rows, MOST_STRIPS)), step),
      .is_window = written->space == PT_SPACE_ARENA && written->writers == 1 &&
                   !written->is_terminal && written->last <= s->schedule->last &&
                   written->last > written->first};
  for (int i = 1, sources = 0; i < layer->kernel->operands.count; i++) {
    const pt_storage *read = layer->routes[i].home.storage;
    int writer = writer_of(s, read, index);
    if (writer < 0)
      continue;
    s->schedule->has_joins |= ++sources > 1;
    stage *source = &s->stages[writer];
    if (read->writers > 1 || source->reader_count == PT_COUNT(source->readers))
      return false;
    source->readers[source->reader_count++] = (reader){index, i};
  }
  return true;
}

static int64_t first_needed_byte(const scheduler *s, const stage *source) {
  int64_t first = INT64_MAX;
  for (int i = 0; i < source->reader_count; i++) {
    const stage *user = &s->stages[source->readers[i].layer];
    if (user->done < user->rows)
      first = pt_min64(
          first, pt_strip_bytes(user->layer, source->readers[i].operand, user->done, user->done + 1)
                     .begin);
  }
  return first;
}

static void add_strip(scheduler *s, int index, int64_t end) {
  pt_schedule *schedule = s->schedule;
  stage *st = &s->stages[index];
  if (st->is_window) {
    int64_t keep = pt_min64(st->first_needed / st->row_bytes, st->done);
    int64_t start = pt_window_start(st->layer, keep);
    if (keep != st->keep)
      schedule->slid_bytes += st->done * st->row_bytes - start;
    st->keep = keep;
    schedule->windows[index].bytes =
        pt_max64(schedule->windows[index].bytes, end * st->row_bytes - start);
  }
  int layer = schedule->first + index;
  PT_PUSH(s->plan->graph->ctx, schedule->strips, (pt_strip){layer, st->done, end, st->keep});
  st->done = end;
  for (int i = 0; i < s->count; i++) {
    stage *source = &s->stages[i];
    pt_window_need *window = &schedule->windows[i];
    if (!source->is_window ||
        (i != index && source->first_needed >= source->done * source->row_bytes))
      continue;
    window->first = (int)pt_min64(window->first, layer);
    window->last = (int)pt_max64(window->last, layer);
  }
  for (int i = 1; i < st->layer->kernel->operands.count; i++) {
    int writer = writer_of(s, st->layer->routes[i].home.storage, index);
    if (writer >= 0)
      s->stages[writer].first_needed = first_needed_byte(s, &s->stages[writer]);
  }
}

static void make_rows(scheduler *s, int index, int64_t rows) {
  stage *st = &s->stages[index];
  rows = pt_min64(pt_round_up64(rows, st->step), st->rows);
  while (st->done < rows) {
    int64_t end = pt_min64(st->done + st->strip_rows, rows);
    for (int turn = 0; turn < index; turn++) {
      int writer = s->earliest_first ? turn : index - 1 - turn;
      const stage *source = &s->stages[writer];
      for (int i = 0; i < source->reader_count; i++) {
        if (source->readers[i].layer != index)
          continue;
        pt_interval bytes = pt_strip_bytes(st->layer, source->readers[i].operand, st->done, end);
        make_rows(s, writer, pt_ceil_div64(bytes.end, source->row_bytes));
      }
    }
    add_strip(s, index, end);
  }
}

/* Room for what readers may read beyond their rows. */
static int64_t slack_of(const scheduler *s, const stage *source) {
  int64_t slack = source->layer->kernel->operands.items[0].slack_bytes;
  for (int i = 0; i < source->reader_count; i++) {
    const pt_kernel *kernel = s->stages[source->readers[i].layer].layer->kernel;
    slack = pt_max64(slack, kernel->operands.items[source->readers[i].operand].slack_bytes);
  }
  return slack;
}

/* All that a strip reads of `storage`; inverted if that is nothing. */
static pt_interval bytes_read(const pt_plan *plan, const pt_strip *strip,
                              const pt_storage *storage) {
  const pt_layer *layer = &plan->layers.items[strip->layer];
  pt_interval all = {INT32_MAX, 0};
  for (int i = 1; i < layer->kernel->operands.count; i++) {
    if (layer->routes[i].home.storage != storage)
      continue;
    pt_interval bytes = pt_strip_bytes(layer, i, strip->begin, strip->end);
    all = (pt_interval){pt_min64(all.begin, bytes.begin), pt_max64(all.end, bytes.end)};
  }
  return all;
}

/* No strip may write what it or a later one reads. Only a single layer can also run upwards. */
static void try_overlap(const pt_plan *plan, pt_schedule *schedule, const pt_storage *input) {
  const pt_layer *last = &plan->layers.items[schedule->last];
  const pt_storage *output = last->routes[0].home.storage;
  int64_t below = 0, above = 0, lowest_read = INT32_MAX;
  for (int i = schedule->strips.count - 1; i >= 0; i--) {
    const pt_strip *strip = &schedule->strips.items[i];
    pt_interval read = bytes_read(plan, strip, input);
    lowest_read = pt_min64(lowest_read, read.begin);
    if (strip->layer != schedule->last)
      continue;
    pt_interval written = pt_strip_bytes(last, 0, strip->begin, strip->end);
    below = pt_max64(below, written.end - lowest_read);
    above = pt_max64(above, read.end - written.begin);
  }
  below = pt_round_up64(below, plan->alignment);
  above = pt_round_up64(above, plan->alignment);
  int64_t span = pt_max64(output->bytes, below + input->bytes);
  if (schedule->first == schedule->last)
    span = pt_max64(span, above + output->bytes);
  else
    above = input->bytes;
  int64_t saved = input->bytes + output->bytes - span;
  if (saved > schedule->saved_bytes) {
    schedule->overlapped = input;
    schedule->below = below, schedule->above = above, schedule->saved_bytes = saved;
  }
}

static void find_overlap(const scheduler *s) {
  pt_schedule *schedule = s->schedule;
  const pt_storage *output = s->stages[s->count - 1].layer->routes[0].home.storage;
  if (output->space != PT_SPACE_ARENA || output->writers != 1)
    return;
  for (int index = 0; index < s->count; index++) {
    const pt_layer *layer = s->stages[index].layer;
    for (int i = 1; i < layer->kernel->operands.count; i++) {
      const pt_storage *input = layer->routes[i].home.storage;
      if (input->space == PT_SPACE_ARENA && input->last == schedule->first + index &&
          writer_of(s, input, index) < 0)
        try_overlap(s->plan, schedule, input);
    }
  }
}

bool pt_schedule_strips(const pt_plan *draft, int first, int last, pt_pace pace,
                        pt_schedule *schedule) {
  *schedule = (pt_schedule){.first = first, .last = last, .strips = schedule->strips};
  schedule->strips.count = 0;
  scheduler s = {.plan = draft,
                 .schedule = schedule,
                 .count = last - first + 1,
                 .earliest_first = pace.earliest_first};
  for (int i = 0; i < s.count; i++) {
    if (!link_stage(&s, i, pace.rows))
      return false;
    schedule->windows[i].first = schedule->windows[i].last = first + i;
  }
  for (int i = 0; i < s.count; i++)
    s.stages[i].first_needed = first_needed_byte(&s, &s.stages[i]);

  /* Outputs that leave the group advance together, so that none makes a line buffer wait. */
  assert(s.stages[s.count - 1].strip_rows > 0);
  int64_t rounds = pt_ceil_div64(s.stages[s.count - 1].rows, s.stages[s.count - 1].strip_rows);
  for (int64_t round = 1; round <= rounds; round++) {
    const stage *leader = &s.stages[s.count - 1];
    make_rows(&s, s.count - 1, round * leader->strip_rows);
    for (int i = s.count - 2; i >= 0; i--)
      if (!s.stages[i].is_window)
        make_rows(&s, i, s.stages[i].rows * leader->done / leader->rows);
  }
  for (int i = 0; i < s.count; i++) {
    pt_window_need *window = &schedule->windows[i];
    if (window->bytes)
      window->bytes = pt_round_up64(window->bytes + slack_of(&s, &s.stages[i]), draft->alignment);
  }
  find_overlap(&s);
  return true;
}
