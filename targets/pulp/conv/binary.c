/* Inputs of 0 and 1 under weights of -1 and +1. With a set bit for each negative weight, the sum is
 * the number of ones in input ^ weights, less the number of negative weights. The convolution is
 * run on a twin of the node whose elements are bytes of eight channels. */
#include "codegen/kernels/skeleton.h"
#include "pulp/kernels.h"

static pt_tensor *in_bytes(const pt_tensor *tensor) {
  pt_shape shape = tensor->shape;
  shape.dims[3] /= 8;
  return pt_tensor_create(tensor->graph, PT_U8, shape);
}

static pt_filters twin_filters(const pt_filters *filters) {
  pt_context *ctx = filters->node->output->graph->ctx;
  pt_node *node = pt_copy(ctx, filters->node, sizeof *node);
  node->input = in_bytes(node->input);
  node->conv.weights = in_bytes(node->conv.weights);
  node->conv.pad_value *= UINT8_MAX;
  int64_t size = pt_filter_size(filters);
  uint8_t *signs = pt_alloc(ctx, (size_t)filters->count, (size_t)size / 8);
  for (int64_t filter = 0; filter < filters->count; filter++)
    for (int64_t i = 0; i < size; i++)
      pt_pack_bits(signs, filter * size + i, 1, pt_filter_weight(filters, filter, i).i < 0);
  pt_filters twin = *filters;
  twin.node = node;
  twin.depth /= 8;
  twin.bits = 8;
  twin.input_type = PT_U8;
  twin.data = signs;
  return twin;
}

static void emit(pt_frame *frame) {
  const pt_kernel *twin = frame->kernel->detail;
  frame->kernel = twin;
  frame->operands[PT_OPERAND_INPUT].tensor = twin->node->input;
  twin->emit(frame);
}

pt_kernel *pt_pulp_binary_convolution(const pt_machine *machine, const pt_filters *filters,
                                      const pt_requantizer *requantizer) {
  const pt_node *node = filters->node;
  /* A word that is not full would count whatever lies behind the run. */
  if (filters->bits != 1 || node->input->packed_bits != 1 || node->input->range.low < 0 ||
      node->conv.pad_value >> 1 != 0 || node->conv.groups != 1 || filters->depth % 32 != 0)
    return NULL;
  pt_filters bytes = twin_filters(filters);
  const pt_kernel *twin = pt_pulp_convolution(machine, &bytes, requantizer, true);
  if (!twin)
    return NULL;
  pt_kernel *kernel = pt_kernel_over_twin(node, twin);
  kernel->emit = emit;
  kernel->operands.items[PT_OPERAND_INPUT].access[3] = pt_whole_operand(node->input).access[3];
  return kernel;
}
