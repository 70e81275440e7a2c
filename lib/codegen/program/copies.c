/* The copies that bring a tile's operands near, and take its output home. */
#include "codegen/program/emitter.h"

/* One of the at most two copies between an operand's home and its nearest buffer. */
typedef struct {
  int operand;
  const pt_relay *relay; /* the nearer end */
  bool is_external;
  int lead; /* turn t copies for tile t + lead */
} hop;

/* Dimensions that one call of the port cannot cover, outermost first, then its rows. */
typedef struct {
  int loop_count;
  struct {
    LLVMValueRef count;
    int64_t near_stride, far_stride;
  } loops[PT_MAX_RANK];
  LLVMValueRef row_bytes, rows;
  int64_t stride;
} transfer;

static bool find_hop(const pt_layer *layer, int operand, bool external, hop *found) {
  const pt_route *route = &layer->routes[operand];
  int distance = external + (route->in_l1.slots[0] && !route->in_l1.refills);
  *found = (hop){operand, external ? &route->staged : &route->in_l1, external,
                 operand == 0 ? -distance : distance};
  return found->relay->slots[0];
}

int pt_fill_turns(const pt_layer *layer) {
  int turns = 0;
  hop h;
  for (int i = 1; i < layer->kernel->operands.count; i++)
    for (int external = 0; external < 2; external++)
      if (find_hop(layer, i, external, &h) && !h.relay->early && h.lead > turns)
        turns = h.lead;
  return turns;
}

int pt_drain_turns(const pt_layer *layer) {
  hop h;
  /* The next layer awaits a copy out of L1, but not one to external memory. */
  if (find_hop(layer, 0, true, &h))
    return 1 - h.lead;
  return find_hop(layer, 0, false, &h);
}

static LLVMValueRef index_count(pt_builder *b, const pt_footprint *footprint, const pt_box *part,
                                int dim) {
  const pt_span *span = &footprint->spans[dim];
  return span->is_full ? pt_i32(b, span->extent)
                       : pt_build_sub(b, part->end[dim], part->begin[dim]);
}

static transfer shape_transfer(pt_builder *b, const pt_footprint *footprint, const pt_box *part,
                               const int64_t *far_strides) {
  pt_copy_shape shape = pt_footprint_copy_shape(footprint, far_strides);
  transfer t = {.row_bytes = pt_i32(b, footprint->element_bytes),
                .rows = pt_i32(b, 1),
                .stride = shape.stride};
  for (int dim = 0; dim < footprint->rank; dim++) {
    if (footprint->spans[dim].extent == 1)
      continue;
    LLVMValueRef count = index_count(b, footprint, part, dim);
    if (dim >= shape.first_byte_dim) {
      t.row_bytes = LLVMBuildMul(b->ir, t.row_bytes, count, "");
    } else if (dim >= shape.first_row_dim) {
      t.rows = LLVMBuildMul(b->ir, t.rows, count, "");
    } else {
      t.loops[t.loop_count].count = count;
      t.loops[t.loop_count].near_stride = footprint->spans[dim].stride;
      t.loops[t.loop_count++].far_stride = far_strides[dim];
    }
  }
  return t;
}

static const char *engine(const pt_layer *layer, const hop *h) {
  if (!h->is_external)
    return h->operand == 0 ? "copy_out" : "copy_in";
  if (h->operand == 0)
    return "write_ram";
  return layer->routes[h->operand].home.storage->space == PT_SPACE_IMAGE ? "read_image"
                                                                         : "read_ram";
}

static void emit_hop(pt_emitter *e, const pt_walk *walk, const hop *h, LLVMValueRef tile) {
  pt_builder *b = e->b;
  const pt_route *route = &walk->layer->routes[h->operand];
  pt_footprint footprint = pt_layer_footprint(walk->layer, h->operand);
  pt_box box = pt_emit_tile_box(e, walk, tile), part = pt_emit_part(e, &footprint, &box);
  LLVMValueRef near = pt_emit_slot(e, walk, h->relay, footprint.axes, tile), far;
  transfer t;
  if (!h->is_external && route->staged.slots[0]) {
    far = pt_emit_slot(e, walk, &route->staged, footprint.axes, tile);
    t = (transfer){.row_bytes = pt_i32(b, footprint.bytes), .rows = pt_i32(b, 1)};
  } else {
    far = pt_emit_home(e, &route->home);
    for (int dim = 0; dim < footprint.rank; dim++)
      far =
          pt_build_offset(b, far, pt_build_affine(b, part.begin[dim], route->home.strides[dim], 0));
    t = shape_transfer(b, &footprint, &part, route->home.strides);
  }

  pt_loop loops[PT_MAX_RANK];
  for (int i = 0; i < t.loop_count; i++) {
    loops[i] = pt_loop_begin(b, "copy", pt_i32(b, 0), t.loops[i].count, 1);
    near = pt_build_offset(b, near, pt_build_affine(b, loops[i].index, t.loops[i].near_stride, 0));
    far = pt_build_offset(b, far, pt_build_affine(b, loops[i].index, t.loops[i].far_stride, 0));
  }
  pt_walker_call(e, engine(walk->layer, h),
                 PT_VALUES(e->team, near, far, t.row_bytes, t.rows, pt_i32(b, t.stride)));
  if (!h->is_external && b->machine->blocking_dma)
    pt_walker_call(e, "await_batch", PT_VALUES(e->team));
  for (int i = t.loop_count - 1; i >= 0; i--)
    pt_loop_end(b, &loops[i]);
}

static bool has_one_part(const pt_relay *relay) { return !relay->slots[1] && !relay->refills; }

static int early_tiles(const hop *h) { return h->lead > 1 ? h->lead : 1; }

/* Whether `tile` exists, is the first to need its part, and was not fetched early. */
static LLVMValueRef is_due(pt_emitter *e, const pt_walk *walk, const hop *h, LLVMValueRef tile) {
  pt_builder *b = e->b;
  if (has_one_part(h->relay))
    return LLVMBuildICmp(b->ir, LLVMIntEQ, tile, pt_i32(b, 0), "");
  uint32_t axes = pt_layer_footprint(walk->layer, h->operand).axes;
  LLVMValueRef rest = LLVMBuildURem(b->ir, tile, pt_emit_tiles_per_part(e, walk, axes), "");
  LLVMValueRef is_first = LLVMBuildICmp(b->ir, LLVMIntEQ, rest, pt_i32(b, 0), "");
  LLVMValueRef exists =
      LLVMBuildICmp(b->ir, LLVMIntULT, tile, pt_emit_tiles_per_part(e, walk, 0), "");
  LLVMValueRef due = LLVMBuildAnd(b->ir, exists, is_first, "");
  if (!h->relay->early)
    return due;
  return LLVMBuildAnd(b->ir, due, pt_build_less(b, pt_i32(b, early_tiles(h) - 1), tile), "");
}

void pt_emit_turn_copies(pt_emitter *e, const pt_walk *walk, LLVMValueRef turn) {
  /* The slow bus goes first, and within a memory the output, whose copy is the oldest debt. */
  for (int external = 1; external >= 0; external--) {
    for (int i = 0; i < walk->layer->kernel->operands.count; i++) {
      hop h;
      if (!find_hop(walk->layer, i, external, &h) || h.relay->refills ||
          (h.relay->early && has_one_part(h.relay)))
        continue;
      LLVMValueRef tile = pt_build_affine(e->b, turn, 1, h.lead);
      pt_branch branch = pt_if(e->b, is_due(e, walk, &h, tile));
      emit_hop(e, walk, &h, tile);
      pt_end_if(e->b, &branch);
    }
  }
}

void pt_emit_refills(pt_emitter *e, const pt_walk *walk, LLVMValueRef tile) {
  for (int i = 1; i < walk->layer->kernel->operands.count; i++) {
    hop h;
    if (!find_hop(walk->layer, i, false, &h) || !h.relay->refills)
      continue;
    pt_branch due = pt_if(e->b, is_due(e, walk, &h, tile));
    pt_branch leads = pt_if_leading(e);
    emit_hop(e, walk, &h, tile);
    pt_end_if(e->b, &leads);
    pt_emit_meeting(e);
    pt_end_if(e->b, &due);
  }
}

bool pt_has_early_copies(const pt_layer *layer, bool external) {
  hop h;
  for (int i = 1; i < layer->kernel->operands.count; i++)
    if (find_hop(layer, i, external, &h) && h.relay->early)
      return true;
  return false;
}

void pt_emit_early_copies(pt_emitter *e, const pt_layer *layer, bool external) {
  assert(layer->strip_rows == 0);
  pt_walk walk = {.layer = layer};
  for (int i = 1; i < layer->kernel->operands.count; i++) {
    hop h;
    if (!find_hop(layer, i, external, &h) || !h.relay->early)
      continue;
    int64_t pitch = pt_tiles_per_part(layer, pt_layer_footprint(layer, i).axes);
    for (int64_t tile = 0; tile < early_tiles(&h) && tile < pt_tiles_per_part(layer, 0);
         tile += pitch)
      emit_hop(e, &walk, &h, pt_i32(e->b, tile));
  }
}
