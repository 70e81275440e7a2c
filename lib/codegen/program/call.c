/* The call of a layer's kernel on one tile. */
#include "codegen/frame.h"
#include "codegen/program/emitter.h"

/* That of the buffer which the kernel reads, which may hold more than the tile needs. */
static pt_footprint nearest_footprint(const pt_layer *layer, int index) {
  const pt_tile_buffers *buffers = pt_nearest_buffers(&layer->places[index]);
  pt_layer holder = buffers && buffers->by_strip ? pt_strip_as_tile(layer) : *layer;
  return pt_layer_footprint(&holder, index);
}

static pt_operand_layout operand_layout(const pt_layer *layer, int index) {
  const pt_operand_places *places = &layer->places[index];
  const pt_tensor *tensor = layer->kernel->operands.items[index].tensor;
  pt_footprint footprint = nearest_footprint(layer, index);
  bool is_buffered = pt_nearest_buffers(places);
  pt_operand_layout layout = {.alignment = is_buffered ? footprint.alignment : PT_ALIGNMENT};
  for (int dim = 0; dim < tensor->shape.rank; dim++)
    layout.strides[dim] = is_buffered ? footprint.spans[dim].stride : places->home.strides[dim];
  if (tensor->packed_bits)
    layout.strides[tensor->shape.rank - 1] = 0;
  return layout;
}

static LLVMValueRef operand_base(pt_emitter *e, const pt_walk *walk, int index, LLVMValueRef tile,
                                 const pt_box *box) {
  pt_builder *b = e->b;
  const pt_operand_places *places = &walk->layer->places[index];
  const pt_tile_buffers *buffers = pt_nearest_buffers(places);
  if (!buffers)
    return pt_emit_home(e, &places->home);
  pt_footprint footprint = nearest_footprint(walk->layer, index);
  pt_box part = pt_emit_part(e, &footprint, box);
  LLVMValueRef shift = pt_i32(b, 0);
  for (int dim = 0; dim < footprint.rank; dim++)
    shift =
        pt_build_sub(b, shift, pt_build_affine(b, part.begin[dim], footprint.spans[dim].stride, 0));
  if (buffers == &places->staged)
    return pt_build_offset(b, pt_emit_staged(e, walk, index, &part, tile), shift);
  return pt_build_offset(b, pt_emit_slot(e, walk, buffers, footprint.axes, tile), shift);
}

/* The values as an array on the stack, in room that the function's calls share. */
static LLVMValueRef stack_array(pt_emitter *e, pt_call_room *room, LLVMValueRef *values,
                                int count) {
  pt_builder *b = e->b;
  assert(count > 0);
  LLVMTypeRef item = LLVMTypeOf(values[0]);
  LLVMBasicBlockRef block = LLVMGetInsertBlock(b->ir);
  LLVMValueRef function = LLVMGetBasicBlockParent(block);
  if (room->function != function) {
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(function);
    LLVMPositionBuilder(b->ir, entry, LLVMGetFirstInstruction(entry));
    *room = (pt_call_room){.function = function,
                           .array = LLVMBuildArrayAlloca(b->ir, item, pt_i32(b, 1), ""),
                           .count = 1};
    LLVMPositionBuilderAtEnd(b->ir, block);
  }
  if (count > room->count) {
    room->count = count;
    LLVMSetOperand(room->array, 0, pt_i32(b, count));
  }
  for (int i = 0; i < count; i++) {
    LLVMValueRef index = pt_i32(b, i);
    LLVMBuildStore(b->ir, values[i], LLVMBuildGEP2(b->ir, item, room->array, &index, 1, ""));
  }
  return room->array;
}

static LLVMValueRef box_array(pt_emitter *e, const pt_box *box, int rank) {
  LLVMValueRef bounds[2 * PT_MAX_RANK] = {0};
  for (int axis = 0; axis < rank; axis++) {
    bounds[2 * axis] = box->begin[axis];
    bounds[2 * axis + 1] = box->end[axis];
  }
  return stack_array(e, &e->bounds, bounds, 2 * rank);
}

static void emit_gather(pt_emitter *e, const pt_walk *walk, LLVMValueRef tile, const pt_box *box) {
  pt_builder *b = e->b;
  const pt_layer *layer = walk->layer;
  LLVMValueRef base = operand_base(e, walk, 0, tile, box);
  LLVMValueRef bounds = box_array(e, box, 2);
  pt_walker_call(e, "gather",
                 PT_VALUES(e->team, pt_i32(b, layer->places[1].home.storage->offset),
                           pt_i32(b, pt_layer_output(layer)->shape.dims[1]), base,
                           pt_i32(b, operand_layout(layer, 0).strides[0]), bounds,
                           pt_i32(b, b->machine->cores)));
}

static LLVMValueRef kernel_function(pt_emitter *e, const pt_layer *layer) {
  int count = layer->kernel->operands.count;
  pt_operand_layout *layouts = PT_NEW_ARRAY(e->b->ctx, pt_operand_layout, count);
  pt_kernel_layout layout = {.operands = layouts};
  for (int i = 0; i < count; i++)
    layouts[i] = operand_layout(layer, i);
  for (int axis = 0; axis < PT_MAX_RANK; axis++)
    layout.extents[axis] = layer->tile[axis];
  return pt_emit_kernel(e->b, layer->kernel, &layout);
}

void pt_emit_compute(pt_emitter *e, const pt_walk *walk, LLVMValueRef tile) {
  pt_builder *b = e->b;
  const pt_layer *layer = walk->layer;
  pt_emit_refills(e, walk, tile);
  pt_box box = pt_emit_tile_box(e, walk, tile);
  if (layer->gathers) {
    emit_gather(e, walk, tile, &box);
    return;
  }
  int count = layer->kernel->operands.count, cores = b->machine->cores;
  LLVMValueRef *bases = PT_NEW_ARRAY(b->ctx, LLVMValueRef, count);
  for (int i = 0; i < count; i++)
    bases[i] = operand_base(e, walk, i, tile, &box);
  LLVMValueRef core = cores > 1 ? pt_walker_call(e, "core", PT_VALUES(e->team)) : pt_i32(b, 0);
  LLVMValueRef scratch = LLVMConstNull(b->ptr), bounds = scratch;
  if (layer->scratch)
    scratch = pt_build_offset(b, pt_emit_storage(e, layer->scratch),
                              pt_build_affine(b, core, pt_scratch_stride(layer->kernel, cores), 0));
  if (layer->strip_rows || pt_tiles_per_part(layer, 0) > 1)
    bounds = box_array(e, &box, pt_layer_output(layer)->shape.rank);
  LLVMValueRef kernel = kernel_function(e, layer);
  LLVMValueRef arguments[] = {stack_array(e, &e->bases, bases, count), bounds, scratch, core};
  LLVMBuildCall2(b->ir, LLVMGlobalGetValueType(kernel), kernel, arguments, PT_COUNT(arguments), "");
}
