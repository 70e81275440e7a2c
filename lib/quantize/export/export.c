#include "quantize/export/export.h"

#include "graph/traverse.h"
#include "support/arithmetic.h"

#include <math.h>
#include <string.h>

static bool is_dense(const pt_node *node) {
  const int64_t *filter = node->conv.weights->shape.dims;
  return filter[1] * filter[2] == 1 && node->conv.groups == 1 && node->input->shape.dims[1] == 1 &&
         node->output->shape.dims[1] == 1 && node->conv.stride[1] == 1 &&
         !pt_conv_has_padding(node);
}

/* From the graph's order, filter-row-column-channel, to ONNX's. */
static const char *write_filters(pt_exporter *exporter, const pt_node *node, pt_type type,
                                 const void *data) {
  const int64_t *dims = node->conv.weights->shape.dims;
  int64_t taps = dims[1] * dims[2], depth = dims[3], bytes = pt_type_bytes(type);
  char *reordered =
      PT_NEW_ARRAY(exporter->writer.ctx, char, pt_tensor_count(node->conv.weights) * bytes);
  const char *next = data;
  for (int64_t filter = 0; filter < dims[0]; filter++)
    for (int64_t tap = 0; tap < taps; tap++)
      for (int64_t channel = 0; channel < depth; channel++) {
        memcpy(reordered + ((filter * depth + channel) * taps + tap) * bytes, next, (size_t)bytes);
        next += bytes;
      }
  pt_shape shape =
      is_dense(node) ? PT_SHAPE(dims[0], depth) : PT_SHAPE(dims[0], depth, dims[1], dims[2]);
  const char *name = pt_write_constant(&exporter->writer, type, shape, reordered);
  pt_free(exporter->writer.ctx, reordered);
  return name;
}

static const char *dequantize_filters(pt_writer *writer, const char *values, pt_type type,
                                      const float *scales, int64_t filters) {
  const char *scale = pt_write_constant(writer, PT_F32, PT_SHAPE(filters), scales);
  const char *zero = pt_write_constant(writer, type, PT_SHAPE(filters),
                                       PT_NEW_ARRAY(writer->ctx, int32_t, filters));
  return PT_WRITE(writer, .op = "DequantizeLinear", .inputs = {values, scale, zero},
                  .attributes = {PT_INTEGER("axis", 0)});
}

/* Sets the weights and the bias, inputs 1 and 2 of `node`. */
static void write_parameters(pt_exporter *exporter, const pt_weighted_layer *layer,
                             pt_encoding input, pt_written_node *node) {
  pt_writer *writer = &exporter->writer;
  int64_t filters = layer->node->output->shape.dims[3];
  if (layer->weight_bits == PT_UNQUANTIZED_BITS) {
    node->inputs[1] = write_filters(exporter, layer->node, PT_F32, layer->weights);
    node->inputs[2] = pt_write_constant(writer, PT_F32, PT_SHAPE(filters), layer->bias);
    return;
  }
  pt_type type = layer->weight_bits == 4 ? PT_I4 : PT_I8;
  pt_rounded_weights rounded = pt_round_weights(exporter->quantizer, layer, input.scale);
  node->inputs[1] =
      dequantize_filters(writer, write_filters(exporter, layer->node, type, rounded.weights), type,
                         rounded.scales, filters);
  if (input.bits == 0) {
    node->inputs[2] = pt_write_constant(writer, PT_F32, PT_SHAPE(filters), rounded.bias);
    return;
  }
  int32_t *bias = PT_NEW_ARRAY(writer->ctx, int32_t, filters);
  for (int64_t i = 0; i < filters; i++) {
    rounded.scales[i] *= (float)input.scale;
    double steps =
        rounded.scales[i] > 0 ? nearbyint((double)rounded.bias[i] / rounded.scales[i]) : 0;
    bias[i] = (int32_t)fmin(fmax(steps, INT32_MIN), INT32_MAX);
  }
  node->inputs[2] =
      dequantize_filters(writer, pt_write_constant(writer, PT_I32, PT_SHAPE(filters), bias), PT_I32,
                         rounded.scales, filters);
}

static const char *write_clamp(pt_writer *writer, const pt_weighted_layer *layer,
                               const char *sums) {
  if (layer->low == -INFINITY && layer->high == INFINITY)
    return sums;
  if (layer->low == 0 && layer->high == INFINITY)
    return PT_WRITE(writer, .op = "Relu", .inputs = {sums});
  const char *low = pt_write_number(writer, PT_F32, layer->low),
             *high = pt_write_number(writer, PT_F32, layer->high);
  return PT_WRITE(writer, .op = "Clip", .inputs = {sums, low, high});
}

static pt_exported export_dense(pt_exporter *exporter, const pt_weighted_layer *layer) {
  const int64_t *in = layer->node->input->shape.dims, *out = layer->node->output->shape.dims;
  pt_exported input =
      pt_export_layout(exporter, pt_exported_of(exporter, layer->node->input), false);
  input = pt_export_reshape(exporter, input, PT_SHAPE(in[0] * in[2], in[3]));
  pt_written_node node = {.op = "Gemm",
                          .name = layer->node->origin.name,
                          .inputs = {pt_export_real(exporter, input)},
                          .attributes = {PT_INTEGER("transB", 1)}};
  write_parameters(exporter, layer, input.encoding, &node);
  return (pt_exported){
      .name = write_clamp(&exporter->writer, layer, pt_write_node(&exporter->writer, node)),
      .shape = PT_SHAPE(out[0] * out[2], out[3])};
}

static pt_exported export_convolution(pt_exporter *exporter, const pt_weighted_layer *layer) {
  const pt_conv *conv = &layer->node->conv;
  const int64_t *out = layer->node->output->shape.dims;
  pt_writer *writer = &exporter->writer;
  pt_exported input =
      pt_export_layout(exporter, pt_exported_of(exporter, layer->node->input), true);
  /* ONNX derives the output's size, so input that no window reaches may have to go. */
  int64_t pads[4], starts[2], ends[2];
  bool crops = false;
  for (int i = 0; i < 2; i++) {
    int64_t size = input.shape.dims[2 + i];
    int64_t reach = (out[1 + i] - 1) * conv->stride[i] - conv->pad[i] +
                    (conv->weights->shape.dims[1 + i] - 1) * conv->dilation[i] + 1;
    pads[i] = pt_max64(conv->pad[i], 0);
    pads[2 + i] = pt_max64(reach - size, 0);
    starts[i] = pt_max64(-conv->pad[i], 0);
    ends[i] = size - reach >= conv->stride[i] ? reach : size;
    crops |= starts[i] > 0 || ends[i] < size;
  }
  if (crops) {
    const char *first = pt_write_integers(writer, 2, starts),
               *last = pt_write_integers(writer, 2, ends);
    input.name = PT_WRITE(
        writer, .op = "Slice",
        .inputs = {input.name, first, last, pt_write_integers(writer, 2, (int64_t[]){2, 3})});
  }
  pt_written_node node = {
      .op = "Conv",
      .name = layer->node->origin.name,
      .inputs = {pt_export_real(exporter, input)},
      .attributes = {PT_INTEGERS("kernel_shape", 2, conv->weights->shape.dims + 1),
                     PT_INTEGERS("strides", 2, conv->stride),
                     PT_INTEGERS("dilations", 2, conv->dilation), PT_INTEGERS("pads", 4, pads),
                     PT_INTEGER("group", conv->groups)}};
  write_parameters(exporter, layer, input.encoding, &node);
  return (pt_exported){.name = write_clamp(writer, layer, pt_write_node(writer, node)),
                       .shape = PT_SHAPE(out[0], out[3], out[1], out[2]),
                       .channels_first = true};
}

/* Whether the node's role is one of ONNX's operators, which normalize only over the last axes. */
static bool is_one_operator(const pt_node *node) {
  uint32_t axes = node->role.axes, all = (UINT32_C(1) << node->output->shape.rank) - 1;
  bool is_trailing = axes != 0 && (axes | (axes - 1)) == all;
  return node->role.kind == PT_ROLE_SOFTMAX ||
         (node->role.kind == PT_ROLE_NORMALIZE && is_trailing);
}

static pt_exported export_role(pt_exporter *exporter, const pt_node *node) {
  pt_writer *writer = &exporter->writer;
  pt_shape shape = node->output->shape;
  int first = __builtin_ctz(node->role.axes);
  const char *input = pt_export_real(
      exporter, pt_export_layout(exporter, pt_exported_of(exporter, node->role.input), false));
  pt_written_node written = {.op = "Softmax",
                             .name = node->origin.name,
                             .inputs = {input},
                             .attributes = {PT_INTEGER("axis", first)}};
  if (node->role.kind == PT_ROLE_NORMALIZE) {
    pt_shape normalized = {0};
    for (int i = first; i < shape.rank; i++)
      normalized.dims[normalized.rank++] = shape.dims[i];
    written.op = "LayerNormalization";
    written.inputs[1] =
        pt_exported_of(exporter, pt_compute(PT_F32, normalized,
                                            pt_real(exporter->quantizer->graph, PT_F32, 1)))
            .name;
    written.attributes[1] = PT_REAL("epsilon", (float)node->role.epsilon);
  }
  return (pt_exported){.name = pt_write_node(writer, written), .shape = shape};
}

/* The one tensor whose elements the rule only chooses among, as a max pool or a ReLU does; or NULL.
 */
static const pt_exported *chosen_from(const pt_exporter *exporter, const pt_node *node) {
  if (node->kind != PT_NODE_COMPUTE || node->reads.count != 1)
    return NULL;
  pt_expr_list parts = pt_expr_parts(node->value);
  bool chooses = true;
  for (int i = 0; i < parts.count; i++) {
    const pt_expr *e = parts.items[i];
    chooses &= e->type != PT_F32 || e->op == PT_OP_LOAD || e->op == PT_OP_SELECT ||
               e->op == PT_OP_MAX || e->op == PT_OP_REDUCE_MAX || e->op == PT_OP_REDUCE_MIN ||
               pt_is_number(e, 0) || pt_is_number(e, -INFINITY);
  }
  pt_free(exporter->writer.ctx, parts.items);
  return chooses ? pt_map_get(&exporter->tensors, node->reads.items[0]) : NULL;
}

static pt_exported quantize(pt_exporter *exporter, const pt_tensor *tensor, pt_exported value) {
  const pt_activation *seen = pt_map_get(&exporter->quantizer->activations, tensor);
  if (!seen || seen->bits == PT_UNQUANTIZED_BITS || value.encoding.bits != 0)
    return value;
  const pt_exported *source = tensor->producer ? chosen_from(exporter, tensor->producer) : NULL;
  value.encoding = source && source->encoding.bits ? source->encoding
                                                   : pt_choose_encoding(seen, exporter->method);
  value.scale = pt_write_number(&exporter->writer, PT_F32, value.encoding.scale);
  value.zero = pt_write_number(&exporter->writer, value.encoding.bits == 8 ? PT_I8 : PT_I16,
                               (double)value.encoding.zero);
  value.name = PT_WRITE(&exporter->writer, .op = "QuantizeLinear",
                        .inputs = {value.name, value.scale, value.zero});
  return value;
}

static pt_exported export_node(pt_exporter *exporter, const pt_node *node) {
  const pt_weighted_layer *layer = pt_map_get(&exporter->quantizer->layers, node);
  if (node->kind == PT_NODE_VIEW)
    return pt_export_reshape(
        exporter, pt_export_layout(exporter, pt_exported_of(exporter, node->input), false),
        node->output->shape);
  if (layer && is_dense(node))
    return pt_export_reshape(exporter,
                             quantize(exporter, node->output, export_dense(exporter, layer)),
                             node->output->shape);
  if (layer)
    return quantize(exporter, node->output, export_convolution(exporter, layer));
  if (node->kind == PT_NODE_UPDATE)
    pt_fail(exporter->writer.ctx,
            "it cannot be written as QDQ; end the model before it, with --outputs");
  return quantize(exporter, node->output,
                  is_one_operator(node) ? export_role(exporter, node)
                                        : pt_export_compute(exporter, node));
}

/* A node that is one operator needs only its input, not the steps that led to it. */
const bool *pt_find_exported(const pt_graph *graph) {
  bool *needed = PT_NEW_ARRAY(graph->ctx, bool, graph->tensor_count);
  for (int i = 0; i < graph->outputs.count; i++)
    needed[graph->outputs.items[i].tensor->id] = true;
  for (int i = graph->nodes.count - 1; i >= 0; i--) {
    const pt_node *node = graph->nodes.items[i];
    if (!needed[node->output->id])
      continue;
    for (int k = 0; k < node->reads.count; k++)
      if (!is_one_operator(node) || node->reads.items[k] == node->role.input)
        needed[node->reads.items[k]->id] = true;
  }
  return needed;
}

static void keep(pt_exporter *exporter, const pt_tensor *tensor, pt_exported value) {
  pt_map_put(exporter->writer.ctx, &exporter->tensors, tensor,
             pt_copy(exporter->writer.ctx, &value, sizeof value));
}

pt_bytes pt_export_quantized(const pt_quantizer *q, pt_range_method method) {
  pt_graph *graph = q->graph;
  pt_exporter exporter = {.quantizer = q, .method = method, .writer = pt_writer_create(graph->ctx)};
  const bool *needed = pt_find_exported(graph);
  for (int i = 0; i < graph->outputs.count; i++)
    pt_writer_name(&exporter.writer, graph->outputs.items[i].name);
  for (int i = 0; i < graph->inputs.count; i++)
    pt_writer_name(&exporter.writer, graph->inputs.items[i].name);
  for (int i = 0; i < graph->inputs.count; i++) {
    const pt_terminal *input = &graph->inputs.items[i];
    exporter.writer.prefix = input->name;
    pt_write_input(&exporter.writer, input);
    keep(&exporter, input->tensor,
         quantize(&exporter, input->tensor,
                  (pt_exported){.name = input->name, .shape = input->tensor->shape}));
  }
  for (int i = 0, count = graph->nodes.count; i < count; i++) {
    const pt_node *node = graph->nodes.items[i];
    if (node->output->is_constant || !needed[node->output->id])
      continue;
    graph->ctx->origin = node->origin;
    exporter.writer.prefix = node->origin.name ? node->origin.name : "layer";
    keep(&exporter, node->output, export_node(&exporter, node));
  }
  graph->ctx->origin = (pt_origin){0};
  for (int i = 0; i < graph->outputs.count; i++) {
    const pt_terminal *output = &graph->outputs.items[i];
    pt_exported value =
        pt_export_layout(&exporter, pt_exported_of(&exporter, output->tensor), false);
    pt_write_output(&exporter.writer, output, pt_export_real(&exporter, value));
  }
  return pt_writer_finish(&exporter.writer, graph->name);
}
