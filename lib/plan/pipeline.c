/* Turns runs of tiled layers into pipelines, where that is faster; see packets.h. The tensors stay
 * where they are, and the ring takes the room of the layers' tile buffers. */
#include "plan/draft.h"
#include "plan/ring.h"
#include "plan/stages.h"
#include "plan/tiler.h"
#include "support/arithmetic.h"
#include "walker/walker.h"

enum { OUTPUT, INPUT, WEIGHTS, OPERAND_COUNT };
/* Fewer weights do not repay the start. More would hardly stay in the object, and take long to
 * pack; the budget cannot say, since the smallest plan must not depend on it. */
enum { LEAST_WEIGHT_BYTES = 8 << 10, MOST_WEIGHT_BYTES = 1 << 20 };

typedef struct {
  pt_tiler *t;
  pt_map *cache;
  int first, last;
  pt_interval room; /* in L1 */
} run;

typedef struct {
  const pt_packets *packets;
  pt_step *steps;
  int64_t ring_bytes, cycles, *layer_cycles;
} proposal;

static pt_layer *layer_at(const run *r, int index) { return &r->t->plan->layers.items[index]; }

static bool is_in_l1(const pt_layer *layer, int operand) {
  return layer->routes[operand].home.storage->space == PT_SPACE_L1;
}

static const pt_tensor *tensor_of(const pt_layer *layer, int operand) {
  return layer->kernel->operands.items[operand].tensor;
}

static bool may_join(const pt_layer *layer) {
  if (!layer->kernel->packetizer || layer->kernel->operands.count != OPERAND_COUNT ||
      layer->strip_rows || layer->routes[WEIGHTS].home.storage->space != PT_SPACE_CONSTANT)
    return false;
  for (int i = OUTPUT; i <= INPUT; i++) {
    const pt_place *home = &layer->routes[i].home;
    if (pt_is_external(home->storage) || !pt_place_is_dense(home, tensor_of(layer, i)))
      return false;
  }
  return true;
}

/* Only the first input and the last output are copied. */
static bool may_follow(const pt_layer *layer) {
  return may_join(layer) && layer->kernel->packetizer == layer[-1].kernel->packetizer &&
         is_in_l1(layer - 1, OUTPUT) && is_in_l1(layer, INPUT);
}

static int64_t weight_bytes(const run *r) {
  int64_t bytes = 0;
  for (int index = r->first; index <= r->last; index++)
    bytes += layer_at(r, index)->routes[WEIGHTS].home.storage->bytes;
  return bytes;
}

static bool is_worth_packing(const run *r) {
  return weight_bytes(r) >= LEAST_WEIGHT_BYTES && weight_bytes(r) <= MOST_WEIGHT_BYTES;
}

/* Where the answer for `key` is kept from plan to plan. It starts out unknown. */
typedef struct {
  bool is_known;
  const void *answer;
} memo;

static memo *memo_for(const run *r, const void *key, size_t key_bytes) {
  pt_context *ctx = r->t->ctx;
  memo *found = pt_map_get_bytes(r->cache, key, key_bytes);
  if (!found)
    pt_map_put_bytes(ctx, r->cache, pt_copy(ctx, key, key_bytes), key_bytes,
                     found = PT_NEW(ctx, memo));
  return found;
}

static const void *study_of(const run *r, int index) {
  const pt_kernel *kernel = layer_at(r, index)->kernel;
  memo *m = memo_for(r, &index, sizeof index);
  if (!m->is_known)
    *m = (memo){true, kernel->packetizer->analyze(kernel->node)};
  return m->answer;
}

static const pt_packets *packets_of(const run *r, int format, int64_t packet_bytes) {
  int64_t key[] = {r->first, r->last, format, packet_bytes};
  memo *m = memo_for(r, key, sizeof key);
  if (m->is_known)
    return m->answer;
  int count = r->last - r->first + 1;
  const void **studies = PT_NEW_ARRAY(r->t->ctx, const void *, count);
  for (int i = 0; i < count; i++)
    studies[i] = study_of(r, r->first + i);
  const pt_packetizer *packetizer = layer_at(r, r->first)->kernel->packetizer;
  *m = (memo){true,
              packetizer->packetize(r->t->plan->machine, studies, count, format, packet_bytes)};
  return m->answer;
}

/* The largest gap that the tensors in L1 leave. */
static pt_interval find_room(const run *r) {
  pt_gap_list gaps = pt_gaps_during(r->t, r->first, r->last);
  pt_interval room = {0};
  for (int i = 0; i < gaps.count; i++)
    if (gaps.items[i].end - gaps.items[i].begin > room.end - room.begin)
      room = gaps.items[i];
  pt_free(r->t->ctx, gaps.items);
  return room;
}

static int64_t aligned(const run *r, int64_t bytes) {
  return pt_round_up64(bytes, r->t->plan->alignment);
}

static int64_t relay_bytes(const run *r, int index, int operand) {
  const pt_layer *layer = layer_at(r, index);
  return is_in_l1(layer, operand) ? 0 : aligned(r, pt_tensor_bytes(tensor_of(layer, operand)));
}

static int64_t table_bytes(const run *r, const pt_packets *packets) {
  return aligned(r, packets->list.count * (int64_t)sizeof(pt_step_entry));
}

static int64_t scratch_bytes(const run *r, const pt_packets *packets) {
  return pt_scratch_bytes(r->t->plan, &(pt_kernel){.scratch_bytes = packets->scratch_bytes});
}

/* With the largest packets that leave room for everything else; none if the format has none. */
static proposal propose(const run *r, int format) {
  const pt_plan *plan = r->t->plan;
  int64_t room = r->room.end - r->room.begin - relay_bytes(r, r->first, INPUT) -
                 relay_bytes(r, r->last, OUTPUT);
  for (int64_t packet_bytes = room * 7 / 16; packet_bytes > room / 8;
       packet_bytes -= room / 16 + 1) {
    proposal p = {.packets = packets_of(r, format, packet_bytes)};
    if (!p.packets)
      break;
    int64_t wanted = pt_min64(2 * pt_least_ring_bytes(p.packets), (int64_t)p.packets->stream.size);
    p.ring_bytes = pt_min64(aligned(r, wanted),
                            room - table_bytes(r, p.packets) - scratch_bytes(r, p.packets));
    if (p.ring_bytes < pt_least_ring_bytes(p.packets))
      continue;
    p.steps = pt_schedule_ring(plan, p.packets, p.ring_bytes);
    p.layer_cycles = PT_NEW_ARRAY(r->t->ctx, int64_t, r->last - r->first + 1);
    p.cycles = pt_ring_cycles(plan->machine, p.packets, p.steps, p.layer_cycles);
    return p;
  }
  return (proposal){0};
}

/* It must take hardly more of L2 than the layers did, since the budget was shared out by that. */
static proposal best_proposal(const run *r) {
  enum { SPARE_BYTES = 1 << 10 };
  proposal best = {0};
  for (int index = r->first; index <= r->last; index++)
    best.cycles += layer_at(r, index)->estimated_cycles;
  for (int format = 0; format < layer_at(r, r->first)->kernel->packetizer->format_count; format++) {
    proposal p = propose(r, format);
    if (p.packets && p.cycles < best.cycles &&
        (int64_t)p.packets->stream.size <= weight_bytes(r) + SPARE_BYTES)
      best = p;
  }
  return best;
}

static bool is_read(const pt_plan *plan, const pt_storage *storage) {
  for (int index = 0; index < plan->layers.count; index++) {
    const pt_layer *layer = &plan->layers.items[index];
    for (int i = 1; i < layer->kernel->operands.count; i++)
      if (layer->routes[i].home.storage == storage)
        return true;
  }
  return false;
}

static void drop_buffers(pt_layer *layer) {
  if (layer->scratch)
    layer->scratch->bytes = 0;
  for (int i = 0; i < OPERAND_COUNT; i++) {
    pt_relay *relay = &layer->routes[i].in_l1;
    for (int slot = 0; slot < 2 && relay->slots[slot]; slot++)
      relay->slots[slot]->bytes = 0;
    *relay = (pt_relay){0};
  }
}

/* The layer now reads its packets in place of its kernel's weights. */
static void replace_weights(const run *r, int index, const pt_packets *packets,
                            pt_storage *stream) {
  pt_plan *plan = r->t->plan;
  pt_layer *layer = layer_at(r, index);
  pt_interval bytes = {INT64_MAX, 0};
  for (int i = 0; i < packets->list.count; i++) {
    const pt_packet *packet = &packets->list.items[i];
    if (r->first + packet->layer == index)
      bytes = (pt_interval){pt_min64(bytes.begin, packet->offset), packet->offset + packet->bytes};
  }
  pt_tensor *own =
      pt_tensor_create(stream->tensor->graph, PT_U8, PT_SHAPE(bytes.end - bytes.begin));
  own->is_constant = true;
  own->data = (void *)(packets->stream.data + bytes.begin);

  pt_kernel *kernel = pt_copy(r->t->ctx, layer->kernel, sizeof *kernel);
  kernel->name = packets->kernel_name;
  kernel->scratch_bytes = packets->scratch_bytes;
  kernel->operands.items =
      pt_copy(r->t->ctx, kernel->operands.items, sizeof(pt_operand) * OPERAND_COUNT);
  kernel->operands.items[WEIGHTS] = pt_whole_operand(own);
  layer->kernel = kernel;

  pt_storage *before = layer->routes[WEIGHTS].home.storage;
  layer->routes[WEIGHTS].home = pt_dense_place(own, stream, bytes.begin);
  if (!before->is_terminal && !is_read(plan, before))
    before->bytes = 0;
  layer->dma_bytes = bytes.end - bytes.begin;
  for (int axis = 0; axis < pt_layer_output(layer)->shape.rank; axis++)
    layer->tile[axis] = pt_layer_output(layer)->shape.dims[axis];
  layer->last_axis_outermost = false;
}

/* A pipeline fetches nothing for the layer after it. */
static void cancel_fetches(pt_layer *next, int index) {
  pt_cancel_early(next, index);
  for (int i = 1; i < next->kernel->operands.count; i++)
    next->routes[i].staged.early = false;
}

/* NULL for no bytes. */
static pt_storage *take_room(run *r, int64_t bytes) {
  if (bytes == 0)
    return NULL;
  pt_storage *storage = pt_add_storage(r->t->plan, PT_SPACE_L1, bytes, r->first, r->last);
  storage->offset = r->room.begin;
  r->room.begin += storage->bytes;
  return storage;
}

static const pt_pipeline *adopt(run *r, const proposal *p) {
  pt_plan *plan = r->t->plan;
  pt_storage *stream =
      pt_add_storage(plan, PT_SPACE_CONSTANT, (int64_t)p->packets->stream.size, r->first, r->last);
  stream->data = p->packets->stream;
  stream->tensor = layer_at(r, r->first)->kernel->node->conv.weights;
  pt_storage *scratch = take_room(r, scratch_bytes(r, p->packets));
  for (int index = r->first; index <= r->last; index++) {
    pt_layer *layer = layer_at(r, index);
    drop_buffers(layer);
    replace_weights(r, index, p->packets, stream);
    layer->scratch = scratch;
    layer->estimated_cycles = p->layer_cycles[index - r->first];
  }
  layer_at(r, r->first)->routes[INPUT].in_l1.slots[0] =
      take_room(r, relay_bytes(r, r->first, INPUT));
  layer_at(r, r->last)->routes[OUTPUT].in_l1.slots[0] =
      take_room(r, relay_bytes(r, r->last, OUTPUT));
  if (r->last + 1 < plan->layers.count)
    cancel_fetches(layer_at(r, r->last + 1), r->last + 1);
  pt_pipeline pipeline = {.packets = p->packets, .steps = p->steps, .stream = stream};
  pipeline.table = take_room(r, table_bytes(r, p->packets));
  pipeline.ring = take_room(r, p->ring_bytes);
  return pt_copy(r->t->ctx, &pipeline, sizeof pipeline);
}

/* The group that starts with the layer: a pipeline, or else the layer alone. */
static pt_group group_from(pt_tiler *t, pt_map *cache, int first) {
  run r = {t, cache, first, first, {0}};
  pt_group alone = {.first = first, .last = first};
  if (!may_join(layer_at(&r, first)))
    return alone;
  while (r.last + 1 < t->plan->layers.count && may_follow(layer_at(&r, r.last + 1)))
    r.last++;
  if (!is_worth_packing(&r))
    return alone;
  for (int index = first; index <= r.last; index++)
    if (!study_of(&r, index))
      r.last = index - 1;
  if (!is_worth_packing(&r))
    return alone;
  r.room = find_room(&r);
  proposal best = best_proposal(&r);
  return best.packets ? (pt_group){.first = first, .last = r.last, .pipeline = adopt(&r, &best)}
                      : alone;
}

void pt_form_pipelines(pt_tiler *t, pt_map *cache) {
  pt_plan *plan = t->plan;
  int kept = 0;
  for (int i = 0; i < plan->groups.count; i++) {
    pt_group group = plan->groups.items[i];
    if (group.strips.count == 0) {
      group = group_from(t, cache, group.first);
      i += group.last - group.first;
    }
    plan->groups.items[kept++] = group;
  }
  plan->groups.count = kept;
}
