/* --emit plan */
#include "plan/storage.h"

static const char *const space_names[] = {
    [PT_SPACE_ARENA] = "arena", [PT_SPACE_L1] = "l1",
    [PT_SPACE_STATE] = "state", [PT_SPACE_EXTERNAL_RAM] = "external",
    [PT_SPACE_IMAGE] = "image", [PT_SPACE_CONSTANT] = "constant",
    [PT_SPACE_INPUT] = "input", [PT_SPACE_OUTPUT] = "output",
    [PT_SPACE_STEP] = "step"};

static const char *const effect_names[] = {
    [PT_EFFECT_IN] = "reads", [PT_EFFECT_OUT] = "writes", [PT_EFFECT_IN_OUT] = "changes"};

/* A name from the model must not start a line of its own. */
static void print_name(const char *name, FILE *out) {
  for (const unsigned char *c = (const unsigned char *)(name ? name : ""); *c; c++)
    fputc(*c < ' ' || *c == 0x7F ? '?' : *c, out);
}

static void print_storage(const pt_storage *storage, int64_t offset, FILE *out) {
  if (storage->space == PT_SPACE_CONSTANT)
    fprintf(out, "constant%d", storage->id);
  else if (storage->space >= PT_SPACE_INPUT)
    fprintf(out, "%s%" PRId64, space_names[storage->space], storage->offset);
  else
    fprintf(out, "%s+%" PRId64, space_names[storage->space], storage->offset + offset);
}

static void print_tensor(const pt_tensor *tensor, const pt_place *place, FILE *out) {
  fprintf(out, "%s%s at ", pt_type_name(tensor->type),
          pt_shape_text(tensor->graph->ctx, tensor->shape));
  print_storage(place->storage, place->offset, out);
  if (pt_is_line_buffer(place->storage))
    fprintf(out, ", line buffer of %" PRId64, place->storage->bytes);
  if (place->storage->advance_bytes)
    fprintf(out, ", in a ring of %" PRId64 " with a period of %" PRId64, place->storage->bytes,
            place->storage->period);
  if (place->shift)
    fputs(", moving", out);
  if (!pt_place_is_dense(place, tensor))
    fputs(", strided", out);
}

static void print_buffers(const pt_tile_buffers *buffers, FILE *out) {
  if (!buffers->slots[0])
    return;
  fprintf(out, ", %" PRId64 " bytes through ", buffers->slots[0]->bytes);
  print_storage(buffers->slots[0], 0, out);
  if (buffers->slots[1]) {
    fputs(" and ", out);
    print_storage(buffers->slots[1], 0, out);
  }
  if (buffers->refills)
    fputs(" refilled", out);
  if (buffers->by_strip)
    fputs(" by strips", out);
  if (buffers->early)
    fputs(" early", out);
}

static void print_head(const pt_operand_places *places, FILE *out) {
  if (!places->head)
    return;
  fprintf(out, ", a head of %" PRId64 " at ", places->head_bytes);
  print_storage(places->head, 0, out);
}

static void print_head_read(const pt_head_read *read, FILE *out) {
  fprintf(out, "  fetches %" PRId64 " bytes of a head from ", read->bytes);
  print_storage(read->source, read->offset, out);
  fputs(" to ", out);
  print_storage(read->head, read->offset, out);
  if (read->piece_bytes < read->bytes)
    fprintf(out, ", in pieces of %" PRId64, read->piece_bytes);
  fputc('\n', out);
}

static void print_layer(const pt_plan *plan, int index, FILE *out) {
  const pt_layer *layer = &plan->layers.items[index];
  const pt_kernel *kernel = layer->kernel;
  fprintf(out, "layer %d: ", index);
  print_name(kernel->node->origin.op, out);
  fputs(" '", out);
  print_name(kernel->node->origin.name, out);
  fprintf(out, "', %s", kernel->name);
  if (layer->tile_count > 1) {
    pt_shape tile = pt_layer_output(layer)->shape;
    for (int axis = 0; axis < tile.rank; axis++)
      tile.dims[axis] = layer->tile[axis];
    fprintf(out, ", %" PRId64 " tiles of %s%s", layer->tile_count,
            pt_shape_text(plan->graph->ctx, tile),
            layer->last_axis_outermost ? " with the last axis outermost" : "");
  }
  fprintf(out, ", about %" PRId64 " cycles\n", layer->estimated_cycles);
  for (int i = 0; i < kernel->operands.count; i++) {
    fprintf(out, "  %s ", effect_names[kernel->operands.items[i].effect]);
    print_tensor(kernel->operands.items[i].tensor, &layer->places[i].home, out);
    print_head(&layer->places[i], out);
    print_buffers(&layer->places[i].staged, out);
    print_buffers(&layer->places[i].in_l1, out);
    fputc('\n', out);
  }
  for (int i = 0; i < layer->head_reads.count; i++)
    print_head_read(&layer->head_reads.items[i], out);
  if (layer->scratch) {
    fprintf(out, "  scratch of %" PRId64 " at ", layer->scratch->bytes);
    print_storage(layer->scratch, 0, out);
    fputc('\n', out);
  }
}

static void print_weight_stream(const pt_group *group, FILE *out) {
  const pt_weight_stream *stream = group->weight_stream;
  fprintf(out,
          "layers %d to %d from a weight stream of %d packets, through a ring of %" PRId64 " at ",
          group->first, group->last, stream->packets->list.count, stream->ring->bytes);
  print_storage(stream->ring, 0, out);
  fprintf(out, "\n  %" PRId64 " bytes of packets at ", stream->weights->bytes);
  print_storage(stream->home.storage, stream->home.offset, out);
  fputs(", with their table at ", out);
  print_storage(stream->table, 0, out);
  fputc('\n', out);
}

static void print_read_aheads(const pt_plan *plan, int index, FILE *out) {
  for (int i = 0; i < plan->read_aheads.count; i++) {
    const pt_read_ahead *read = &plan->read_aheads.items[i];
    if (read->start != index)
      continue;
    fprintf(out, "layers %d to %d while %" PRId64 " bytes are read ahead from ", read->start,
            read->end - 1, read->buffer->bytes);
    print_storage(read->source, 0, out);
    fputs(" to ", out);
    print_storage(read->buffer, 0, out);
    fputc('\n', out);
  }
}

static void print_loop(const pt_plan_loop *loop, FILE *out) {
  fprintf(out, "layers %d to %d ", loop->first, loop->last);
  if (loop->period > 1)
    fprintf(out, "once in %" PRId64 " steps\n", loop->period);
  else if (loop->steps == 1)
    fprintf(out, "in a branch, which layer %d decides\n", loop->first);
  else
    fprintf(out, "in a loop of %s%" PRId64 " steps\n", loop->has_test ? "at most " : "",
            loop->steps);
  for (int i = 0; i < loop->constants.count; i++) {
    const pt_storage *copy = loop->constants.items[i];
    fprintf(out, "  keeps %" PRId64 " bytes of constant%d at ", copy->bytes, copy->copy_of->id);
    print_storage(copy, 0, out);
    fputc('\n', out);
  }
}

static void print_terminals(const char *kind, const pt_terminal_list *terminals,
                            const pt_place *places, FILE *out) {
  for (int i = 0; i < terminals->count; i++) {
    fprintf(out, "%s '", kind);
    print_name(terminals->items[i].name, out);
    fputs("': ", out);
    print_tensor(terminals->items[i].tensor, &places[i], out);
    fputc('\n', out);
  }
}

void pt_plan_print(const pt_plan *plan, FILE *out) {
  fprintf(out,
          "plan for %s: arena %" PRId64 ", l1 %" PRId64 ", state %" PRId64 ", constants %" PRId64
          ", external %" PRId64 ", image %" PRId64 ", about %" PRId64 " cycles\n",
          plan->machine->target.name, plan->arena_bytes, plan->l1_bytes, plan->state_bytes,
          plan->const_bytes, plan->l3_ram_bytes, plan->l3_flash_bytes, plan->estimated_cycles);
  print_terminals("input", &plan->graph->inputs, plan->inputs, out);
  for (pt_plan_cursor at = {0}; at.group < plan->groups.count; at.group++) {
    const pt_group *group = &plan->groups.items[at.group];
    print_read_aheads(plan, group->first, out);
    for (const pt_plan_loop *loop = pt_enter_loop(plan, &at); loop; loop = pt_enter_loop(plan, &at))
      print_loop(loop, out);
    if (group->strips.count)
      fprintf(out, "layers %d to %d in %d strips%s\n", group->first, group->last,
              group->strips.count, group->strips.items[0].begin > 0 ? ", upwards" : "");
    if (group->weight_stream)
      print_weight_stream(group, out);
    for (int index = group->first; index <= group->last; index++)
      print_layer(plan, index, out);
  }
  print_terminals("output", &plan->graph->outputs, plan->outputs, out);
}
