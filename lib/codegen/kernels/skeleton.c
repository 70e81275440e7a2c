#include "codegen/kernels/skeleton.h"

#include "codegen/kernels/stage/stage.h"
#include "graph/traverse.h"
#include "support/arithmetic.h"
#include "support/file.h"

int64_t pt_filter_reach(const pt_conv *conv, int axis) {
  return (conv->weights->shape.dims[axis + 1] - 1) * conv->dilation[axis];
}

int64_t pt_padding_before(const pt_node *node, int axis) {
  return pt_max64(node->conv.pad[axis], 0);
}

int64_t pt_padding_after(const pt_node *node, int axis) {
  const pt_conv *conv = &node->conv;
  int64_t last =
      (node->output->shape.dims[axis + 1] - 1) * conv->stride[axis] + pt_filter_reach(conv, axis);
  return pt_max64(last - conv->pad[axis] + 1 - node->input->shape.dims[axis + 1], 0);
}

pt_kernel *pt_unpacked_kernel(const pt_node *node, int64_t panels, int64_t panel_bytes) {
  pt_graph *graph = node->output->graph;
  const pt_conv *conv = &node->conv;
  pt_kernel *kernel = PT_NEW(graph->ctx, pt_kernel);
  *kernel = (pt_kernel){.node = node, .step = {1, 1, 1, 1}};
  PT_PUSH(graph->ctx, kernel->operands, pt_output_operand(node->output));

  pt_operand input = pt_whole_operand(node->input);
  input.slack_bytes = PT_STAGE_SLACK;
  input.access[0] = kernel->operands.items[0].access[0];
  for (int axis = 0; axis < 2; axis++)
    input.access[axis + 1] = (pt_access){.axis = axis + 1,
                                         .divisor = 1,
                                         .scale = conv->stride[axis],
                                         .low = -conv->pad[axis],
                                         .high = pt_filter_reach(conv, axis) - conv->pad[axis]};
  PT_PUSH(graph->ctx, kernel->operands, input);

  pt_shape shape = PT_SHAPE(panels, panel_bytes);
  pt_shape_check(graph->ctx, shape, PT_U8);
  pt_tensor *packed = pt_tensor_create(graph, PT_U8, shape);
  packed->is_constant = true;
  kernel->packing.tensor = packed;
  PT_PUSH(graph->ctx, kernel->operands, pt_whole_operand(packed));
  return kernel;
}

pt_kernel *pt_skeleton_kernel(const pt_node *node, int64_t panels, int64_t panel_bytes,
                              uint8_t **panel_data) {
  pt_kernel *kernel = pt_unpacked_kernel(node, panels, panel_bytes);
  pt_tensor *packed = kernel->packing.tensor;
  *panel_data = pt_alloc_bulk(packed->graph->ctx, (size_t)pt_tensor_bytes(packed));
  packed->data = *panel_data;
  return kernel;
}

void pt_skeleton_add_rule(pt_kernel *kernel, pt_expr *rule) {
  pt_context *ctx = rule->graph->ctx;
  pt_expr_list parts = pt_expr_parts(rule);
  for (int i = 0; i < parts.count; i++) {
    pt_expr *load = parts.items[i];
    if (load->op != PT_OP_LOAD)
      continue;
    int at = 0;
    while (at < kernel->operands.count && kernel->operands.items[at].tensor != load->tensor)
      at++;
    if (at == kernel->operands.count)
      PT_PUSH(ctx, kernel->operands, (pt_operand){0});
    pt_operand_add_load(&kernel->operands.items[at], load);
    kernel->in_place |= at != PT_OPERAND_INPUT && !load->tensor->is_constant;
  }
  pt_free(ctx, parts.items);
}

static int64_t cycles_of_twin(const pt_kernel *kernel, const pt_machine *machine,
                              const int64_t *extents) {
  const pt_kernel *twin = kernel->detail;
  return twin->cycles(twin, machine, extents);
}

pt_kernel *pt_kernel_over_twin(const pt_node *node, const pt_kernel *twin) {
  pt_context *ctx = node->output->graph->ctx;
  pt_kernel *kernel = pt_copy(ctx, twin, sizeof *twin);
  kernel->node = node;
  kernel->detail = twin;
  kernel->cycles = cycles_of_twin;
  kernel->operands.items =
      pt_copy(ctx, twin->operands.items, (size_t)twin->operands.count * sizeof(pt_operand));
  kernel->operands.capacity = twin->operands.count;
  kernel->operands.items[PT_OPERAND_OUTPUT].tensor = node->output;
  kernel->operands.items[PT_OPERAND_INPUT].tensor = node->input;
  return kernel;
}

pt_kernel *pt_faster_kernel(const pt_machine *machine, pt_kernel *first, pt_kernel *second) {
  if (!first || !second)
    return first ? first : second;
  const int64_t *dims = first->node->output->shape.dims;
  bool is_faster = second->cycles(second, machine, dims) < first->cycles(first, machine, dims);
  return is_faster ? second : first;
}

int64_t pt_whole_byte_channels(const pt_node *node, int64_t channels) {
  int64_t per_byte = node->output->packed_bits ? 8 / node->output->packed_bits : 1;
  return channels * per_byte / pt_gcd64(channels, per_byte);
}

int pt_pixel_alignment(const pt_buffer *buffer, int64_t channel_step) {
  const pt_tensor *tensor = buffer->tensor;
  if (tensor->packed_bits)
    return 1;
  int64_t alignment = pt_max64(buffer->layout.alignment, 1);
  for (int dim = 0; dim < 3; dim++)
    if (tensor->shape.dims[dim] > 1)
      alignment = pt_gcd64(alignment, buffer->layout.strides[dim]);
  return (int)pt_gcd64(alignment, channel_step * pt_type_bytes(tensor->type));
}
