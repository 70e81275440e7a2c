/* The planes' kernel reaches rows and columns through strides alone. So it can run on a twin of the
 * node in which the two have changed places. */
#include "pulp/depthwise/depthwise.h"

#include "codegen/kernels/skeleton.h"
#include "graph/traverse.h"

#include <string.h>

#define EXCHANGE(pair)                                                                             \
  do {                                                                                             \
    __typeof__((pair)[0]) first = (pair)[0];                                                       \
    (pair)[0] = (pair)[1];                                                                         \
    (pair)[1] = first;                                                                             \
  } while (0)

static pt_tensor *turned(const pt_tensor *tensor) {
  pt_tensor *twin = pt_copy(tensor->graph->ctx, tensor, sizeof *tensor);
  EXCHANGE(twin->shape.dims + 1);
  return twin;
}

static pt_filters twin_filters(const pt_filters *filters) {
  pt_context *ctx = filters->node->output->graph->ctx;
  pt_node *node = pt_copy(ctx, filters->node, sizeof *node);
  node->input = turned(node->input);
  node->output = turned(node->output);
  node->conv.weights = turned(node->conv.weights);
  EXCHANGE(node->conv.stride);
  EXCHANGE(node->conv.dilation);
  EXCHANGE(node->conv.pad);
  int64_t size = pt_filter_size(filters);
  size_t bytes = (size_t)pt_type_bytes(node->conv.weights->type);
  uint8_t *data = pt_alloc(ctx, (size_t)(filters->count * size), bytes);
  for (int64_t i = 0; i < filters->count * size; i++) {
    int64_t tap = i % size, to = tap % filters->width * filters->height + tap / filters->width;
    memcpy(data + (i - tap + to) * bytes, (const uint8_t *)filters->data + i * bytes, bytes);
  }
  pt_filters twin = *filters;
  twin.node = node;
  twin.height = filters->width;
  twin.width = filters->height;
  twin.data = data;
  return twin;
}

static int64_t cycles(const pt_kernel *kernel, const pt_machine *machine, const int64_t *extents) {
  const pt_kernel *twin = kernel->detail;
  return twin->cycles(twin, machine, (int64_t[]){extents[0], extents[2], extents[1], extents[3]});
}

static void emit(pt_frame *frame) {
  const pt_kernel *twin = frame->kernel->detail;
  frame->kernel = twin;
  EXCHANGE(frame->begin + 1);
  EXCHANGE(frame->end + 1);
  EXCHANGE(frame->extents + 1);
  for (int i = PT_OPERAND_OUTPUT; i <= PT_OPERAND_INPUT; i++) {
    frame->operands[i].tensor = twin->operands.items[i].tensor;
    EXCHANGE(frame->operands[i].layout.strides + 1);
  }
  twin->emit(frame);
}

pt_kernel *pt_depthwise_columns(const pt_machine *machine, const pt_filters *filters,
                                const pt_requantizer *requantizer) {
  const pt_node *node = filters->node;
  if (pt_varies_with_pixel(node->value) || !pt_loads_only_constants(node->value))
    return NULL;
  pt_filters turned_filters = twin_filters(filters);
  const pt_kernel *twin = pt_depthwise_planes(machine, &turned_filters, requantizer);
  if (!twin)
    return NULL;
  pt_kernel *kernel = pt_kernel_over_twin(node, twin);
  kernel->name = "depthwise columns";
  kernel->cycles = cycles;
  kernel->emit = emit;
  EXCHANGE(kernel->step + 1);
  for (int i = PT_OPERAND_OUTPUT; i <= PT_OPERAND_INPUT; i++) {
    pt_access *access = kernel->operands.items[i].access;
    EXCHANGE(access + 1);
    for (int axis = 1; axis <= 2; axis++)
      if (access[axis].axis >= 0)
        access[axis].axis = axis;
  }
  return kernel;
}
