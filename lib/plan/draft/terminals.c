/* Where inputs and outputs lie: in the arena, or in the caller's own buffers. */
#include "plan/draft/drafter.h"

/* Whether the last dimension holds the colours of one pixel. */
static bool has_pixels(const pt_terminal *terminal) {
  enum { MOST_COLOURS = 4 };
  const pt_shape *shape = &terminal->tensor->shape;
  /* Where the model does not say, an image's few colours give its layout away. */
  if (terminal->layout == PT_LAYOUT_UNKNOWN)
    return shape->rank >= 4 && shape->dims[shape->rank - 1] <= MOST_COLOURS;
  return shape->rank >= 3 && terminal->layout == PT_LAYOUT_CHANNELS_LAST;
}

int64_t pt_terminal_row_bytes(const pt_terminal *terminal) {
  const pt_shape *shape = &terminal->tensor->shape;
  if (shape->rank == 0)
    return pt_tensor_bytes(terminal->tensor);
  int64_t row_bytes = shape->dims[shape->rank - 1] * pt_type_bytes(terminal->tensor->type);
  return has_pixels(terminal) ? row_bytes * shape->dims[shape->rank - 2] : row_bytes;
}

static void draft_input(pt_drafter *d, int index) {
  const pt_terminal *input = &d->graph->inputs.items[index];
  pt_place *place = &d->plan->inputs[index];
  if (!d->plan->options.external_io) {
    *place = *pt_drafter_place(d, input->tensor);
    place->storage->is_terminal = true;
    return;
  }
  *place =
      pt_dense_place(input->tensor, pt_add_tensor_storage(d, PT_SPACE_INPUT, input->tensor), 0);
  place->storage->offset = index;
  int64_t row_bytes = pt_terminal_row_bytes(input);
  if (input->tensor->use_count > 0 && row_bytes > 0)
    pt_add_gather_layer(d, input, *place, row_bytes);
}

void pt_draft_inputs(pt_drafter *d) {
  d->plan->inputs = PT_NEW_ARRAY(d->graph->ctx, pt_place, d->graph->inputs.count);
  for (int i = 0; i < d->graph->inputs.count; i++)
    draft_input(d, i);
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
      *place = pt_add_copy_layer(d, output->name, tensor,
                                 pt_add_tensor_storage(d, PT_SPACE_OUTPUT, tensor), *place);
    place->storage->space = PT_SPACE_OUTPUT;
    place->storage->offset = index;
  } else if (place->storage->space != PT_SPACE_ARENA) {
    *place = pt_add_copy_layer(d, output->name, tensor,
                               pt_add_tensor_storage(d, PT_SPACE_ARENA, tensor), *place);
  }
  place->storage->is_terminal = true;
}

void pt_draft_outputs(pt_drafter *d) {
  d->plan->outputs = PT_NEW_ARRAY(d->graph->ctx, pt_place, d->graph->outputs.count);
  for (int i = 0; i < d->graph->outputs.count; i++)
    draft_output(d, i);
}
