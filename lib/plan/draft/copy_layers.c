/* Layers that only copy, for inputs, outputs and states that cannot lie where they are wanted. */
#include "plan/copy_cost.h"
#include "plan/draft/drafter.h"

/* A node that copies between two dense places, seen as a tensor of this type and shape. */
static const pt_node *copy_node(pt_drafter *d, pt_origin origin, pt_place to, pt_place from,
                                pt_type type, pt_shape shape) {
  d->graph->ctx->origin = origin;
  pt_tensor *source = pt_tensor_create(d->graph, type, shape);
  pt_tensor *copy = pt_compute(type, shape, pt_load(source, pt_axes(d->graph, shape)));
  pt_drafter_set_place(d, source, pt_place_within(source, &from, 0));
  pt_drafter_set_place(d, copy, pt_place_within(copy, &to, 0));
  return copy->producer;
}

static int64_t gather_cycles(const pt_kernel *kernel, const pt_machine *machine,
                             const int64_t *extents) {
  (void)kernel;
  return pt_gather_cycles(machine, extents[0], extents[1]);
}

void pt_add_gather_layer(pt_drafter *d, const pt_terminal *input, pt_place from,
                         int64_t row_bytes) {
  pt_place to = *pt_drafter_place(d, input->tensor);
  int64_t rows = pt_tensor_bytes(input->tensor) / row_bytes;
  if (rows == 0)
    return;
  const pt_node *node =
      copy_node(d, pt_copy_origin(input->name), to, from, PT_U8, PT_SHAPE(rows, row_bytes));
  pt_kernel *kernel = pt_generic_kernel(d->plan->machine, node);
  kernel->name = "gather rows";
  kernel->cycles = gather_cycles;
  kernel->step[0] = 1;
  kernel->step[1] = PT_ALIGNMENT;
  pt_drafter_add_layer(d, kernel)->gathers = true;
}

void pt_add_copy_between(pt_drafter *d, pt_origin origin, const pt_tensor *tensor, pt_place to,
                         pt_place from) {
  int64_t bytes = pt_tensor_bytes(tensor);
  if (bytes == 0)
    return;
  pt_type unit = pt_copy_unit(bytes);
  const pt_node *node = copy_node(d, origin, to, from, unit, PT_SHAPE(bytes / pt_type_bytes(unit)));
  pt_drafter_add_layer(d, pt_preferred_kernel(d, node));
}

pt_place pt_add_copy_layer(pt_drafter *d, const char *name, const pt_tensor *tensor,
                           pt_storage *storage, pt_place from) {
  pt_place to = pt_dense_place(tensor, storage, 0);
  pt_add_copy_between(d, pt_copy_origin(name), tensor, to, from);
  return to;
}
