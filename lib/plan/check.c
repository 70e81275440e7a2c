/* The plan's proof. It trusts no lifetime and no permission to overlap: it runs every strip on
 * paper, keeping track of whose bytes lie at each address, and checks each read against that. */
#include "plan/stages.h"
#include "support/arithmetic.h"

/* Address a holds byte a - origin of `content`. Tile buffers and scratch have a negative one. */
typedef struct {
  pt_space space;
  int64_t begin, end, origin;
  int content;
} extent;

typedef PT_LIST(extent) extent_list;

typedef struct {
  const pt_plan *plan;
  extent_list held, spare;
  int64_t *window_starts; /* by storage */
} checker;

static _Noreturn void refute(const checker *c, const char *what, extent e) {
  pt_fail(c->plan->graph->ctx,
          "internal error: the memory plan is wrong: %s, at bytes %" PRId64 " to %" PRId64, what,
          e.begin, e.end);
}

static int64_t space_bytes(const pt_plan *plan, pt_space space) {
  return space == PT_SPACE_ARENA ? plan->arena_bytes
         : space == PT_SPACE_L1  ? plan->l1_bytes
                                 : plan->l3_ram_bytes;
}

static bool is_reused(pt_space space) {
  return space == PT_SPACE_ARENA || space == PT_SPACE_L1 || space == PT_SPACE_EXTERNAL_RAM;
}

static void write_extent(checker *c, extent e) {
  pt_context *ctx = c->plan->graph->ctx;
  if (!is_reused(e.space) || e.begin >= e.end)
    return;
  if (e.begin < 0 || e.end > space_bytes(c->plan, e.space))
    refute(c, "a write leaves its memory", e);
  c->spare.count = 0;
  extent grown = e;
  for (int i = 0; i < c->held.count; i++) {
    extent old = c->held.items[i], below = old, above = old;
    if (old.space != e.space || old.end < e.begin || old.begin > e.end) {
      PT_PUSH(ctx, c->spare, old);
    } else if (old.content == e.content && old.origin == e.origin) {
      grown.begin = pt_min64(grown.begin, old.begin), grown.end = pt_max64(grown.end, old.end);
    } else {
      below.end = e.begin, above.begin = e.end;
      if (below.begin < below.end)
        PT_PUSH(ctx, c->spare, below);
      if (above.begin < above.end)
        PT_PUSH(ctx, c->spare, above);
    }
  }
  PT_PUSH(ctx, c->spare, grown);
  extent_list before = c->held;
  c->held = c->spare, c->spare = before;
}

static void read_extent(const checker *c, extent e) {
  if (!is_reused(e.space) || e.begin >= e.end)
    return;
  for (int i = 0; i < c->held.count; i++) {
    const extent *held = &c->held.items[i];
    if (held->space == e.space && held->content == e.content && held->origin == e.origin &&
        held->begin <= e.begin && e.end <= held->end)
      return;
  }
  refute(c, "live bytes are overwritten or missing", e);
}

static extent locate(const checker *c, const pt_place *place, pt_interval bytes) {
  const pt_storage *storage = place->storage;
  int64_t origin = storage->offset - c->window_starts[storage->id];
  extent e = {storage->space, origin + bytes.begin, origin + bytes.end, origin, place->content};
  if (!is_reused(e.space) && e.begin < e.end && (bytes.begin < 0 || bytes.end > storage->bytes))
    refute(c, "an access leaves its storage", e);
  return e;
}

static extent whole_tensor(const checker *c, const pt_place *place, const pt_tensor *tensor) {
  return locate(c, place, (pt_interval){place->offset, place->offset + pt_tensor_bytes(tensor)});
}

static extent buffer_extent(const pt_storage *storage) {
  return (extent){storage->space, storage->offset, storage->offset + storage->bytes, 0,
                  -1 - storage->id};
}

typedef enum { FILL_EARLY, FILL_REST, USE } buffer_action;

static void visit_relay(checker *c, const pt_relay *relay, int early_slots, buffer_action action) {
  for (int slot = 0; slot < 2 && relay->slots[slot]; slot++) {
    bool is_early = relay->early && slot < early_slots;
    if (action == USE)
      read_extent(c, buffer_extent(relay->slots[slot]));
    else if (is_early == (action == FILL_EARLY))
      write_extent(c, buffer_extent(relay->slots[slot]));
  }
}

static void visit_buffers(checker *c, const pt_layer *layer, buffer_action action) {
  visit_relay(c, &(pt_relay){.slots = {layer->scratch}}, 0, action);
  for (int i = 0; i < layer->kernel->operands.count; i++) {
    const pt_route *route = &layer->routes[i];
    const pt_relay *nearest = pt_nearest_relay(route);
    if (!nearest)
      continue;
    pt_footprint footprint = pt_layer_footprint(layer, i);
    if (footprint.bytes > nearest->slots[0]->bytes)
      refute(c, "a tile is larger than its buffer", buffer_extent(nearest->slots[0]));
    bool two_ahead = route->in_l1.slots[1] && pt_tiles_per_part(layer, footprint.axes) == 1;
    visit_relay(c, &route->staged, 1 + two_ahead, action);
    visit_relay(c, &route->in_l1, 1, action);
  }
}

static void slide(checker *c, const pt_layer *layer, const pt_strip *strip) {
  const pt_place *home = &layer->routes[0].home;
  int64_t row_bytes = home->strides[pt_row_axis(pt_layer_output(layer))];
  int64_t start = pt_window_start(layer, strip->keep);
  pt_interval kept = {strip->keep * row_bytes, strip->begin * row_bytes};
  read_extent(c, locate(c, home, kept));
  c->window_starts[home->storage->id] = start;
  write_extent(c, locate(c, home, (pt_interval){start, kept.end}));
}

/* Tiles and cores run in no particular order, so all that a strip writes comes before its reads. */
static void run_strip(checker *c, const pt_strip *strip, bool fetches_next) {
  const pt_layer *layer = &c->plan->layers.items[strip->layer];
  const pt_layer *next =
      fetches_next && strip->layer + 1 < c->plan->layers.count ? layer + 1 : NULL;
  const pt_place *output = &layer->routes[0].home;
  c->plan->graph->ctx->origin = layer->kernel->node->origin;
  if (output->storage->window_of >= 0)
    slide(c, layer, strip);
  extent written = locate(c, output, pt_strip_bytes(layer, 0, strip->begin, strip->end));
  for (int after_writing = 0; after_writing < 2; after_writing++) {
    if (after_writing) {
      write_extent(c, written);
      visit_buffers(c, layer, FILL_REST);
      if (next)
        visit_buffers(c, next, FILL_EARLY);
    }
    for (int i = 1; i < layer->kernel->operands.count; i++) {
      extent read =
          locate(c, &layer->routes[i].home, pt_strip_bytes(layer, i, strip->begin, strip->end));
      bool is_replaced =
          pt_reads_in_place(layer, i) && read.space == written.space && read.begin == written.begin;
      if (is_replaced != after_writing)
        read_extent(c, read);
    }
  }
  read_extent(c, written);
  visit_buffers(c, layer, USE);
}

static void run_whole_layer(checker *c, int index, bool fetches_next) {
  run_strip(c, &(pt_strip){index, 0, pt_layer_rows(&c->plan->layers.items[index]), 0},
            fetches_next);
}

/* The stream's bytes from `offset` on, at a place in the ring. */
static extent in_ring(const checker *c, const pt_pipeline *pipeline, int64_t offset, int64_t place,
                      int64_t bytes) {
  int64_t begin = pipeline->ring->offset + place;
  extent e = {PT_SPACE_L1, begin, begin + bytes, begin - offset, pipeline->stream->id};
  if (place < 0 || place + bytes > pipeline->ring->bytes)
    refute(c, "a packet leaves its ring", e);
  return e;
}

/* A packet must be there before its step starts a copy, and still after the step's writes. */
static void run_pipeline(checker *c, const pt_group *group) {
  const pt_pipeline *pipeline = group->pipeline;
  const pt_packet *packets = pipeline->packets->list.items;
  write_extent(c, buffer_extent(pipeline->table));
  write_extent(c, in_ring(c, pipeline, 0, 0, packets[0].bytes));
  for (int i = 0; i < pipeline->packets->list.count; i++) {
    const pt_step *step = &pipeline->steps[i];
    extent packet = in_ring(c, pipeline, packets[i].offset, step->place, packets[i].bytes);
    read_extent(c, packet);
    write_extent(c,
                 in_ring(c, pipeline, step->fetched_from, step->fetched_to, step->fetched_bytes));
    run_whole_layer(c, group->first + packets[i].layer, false);
    read_extent(c, packet);
    read_extent(c, buffer_extent(pipeline->table));
  }
}

void pt_check_plan(const pt_plan *plan) {
  const pt_graph *graph = plan->graph;
  checker c = {.plan = plan,
               .window_starts = PT_NEW_ARRAY(graph->ctx, int64_t, plan->storages.count)};
  for (int i = 0; i < graph->inputs.count; i++)
    write_extent(&c, whole_tensor(&c, &plan->inputs[i], graph->inputs.items[i].tensor));
  if (plan->stamp)
    write_extent(&c, buffer_extent(plan->stamp));
  for (int i = 0; i < plan->groups.count; i++) {
    const pt_group *group = &plan->groups.items[i];
    if (group->pipeline)
      run_pipeline(&c, group);
    else if (group->strips.count == 0)
      run_whole_layer(&c, group->first, true);
    for (int k = 0; k < group->strips.count; k++)
      run_strip(&c, &group->strips.items[k], true);
  }
  graph->ctx->origin = (pt_origin){0};
  for (int i = 0; i < graph->outputs.count; i++)
    read_extent(&c, whole_tensor(&c, &plan->outputs[i], graph->outputs.items[i].tensor));
}
