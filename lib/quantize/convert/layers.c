/* A node as ONNX operators: a convolution, a dense layer, a softmax or a normalization as one. */
#include "quantize/convert/converter.h"

#include "support/arithmetic.h"

#include <math.h>
#include <string.h>

static bool is_dense(const pt_node *node) {
  const int64_t *filter = node->conv.weights->shape.dims;
  return filter[1] * filter[2] == 1 && node->conv.groups == 1 && node->input->shape.dims[1] == 1 &&
         node->output->shape.dims[1] == 1 && node->conv.stride[1] == 1 &&
         !pt_conv_has_padding(node);
}

/* The steps of an unrolled recurrence have the same weights. Takes the values over. */
static const char *write_once(pt_exporter *exporter, pt_shape shape, float *values) {
  pt_context *ctx = exporter->writer.ctx;
  for (int i = 0; i < exporter->filters.count; i++) {
    const pt_written_filters *known = &exporter->filters.items[i];
    if (pt_shape_equal(known->shape, shape) &&
        memcmp(known->values, values, (size_t)pt_shape_count(shape) * sizeof *values) == 0) {
      pt_free(ctx, values);
      return known->name;
    }
  }
  const char *name = pt_write_constant(&exporter->writer, PT_F32, shape, values);
  PT_PUSH(ctx, exporter->filters,
          (pt_written_filters){.name = name, .shape = shape, .values = values});
  return name;
}

/* From the graph's order, filter-row-column-channel, to ONNX's. */
static const char *write_filters(pt_exporter *exporter, const pt_plain_layer *layer) {
  const pt_tensor *weights = layer->node->conv.weights;
  const int64_t *dims = weights->shape.dims;
  int64_t taps = dims[1] * dims[2], depth = dims[3];
  float *reordered = PT_NEW_ARRAY(exporter->writer.ctx, float, pt_tensor_count(weights));
  const float *next = layer->weights;
  for (int64_t filter = 0; filter < dims[0]; filter++)
    for (int64_t tap = 0; tap < taps; tap++)
      for (int64_t channel = 0; channel < depth; channel++)
        reordered[(filter * depth + channel) * taps + tap] = *next++;
  pt_shape shape =
      is_dense(layer->node) ? PT_SHAPE(dims[0], depth) : PT_SHAPE(dims[0], depth, dims[1], dims[2]);
  return write_once(exporter, shape, reordered);
}

/* Sets the weights and the bias, inputs 1 and 2 of `node`. */
static void write_parameters(pt_exporter *exporter, const pt_plain_layer *layer,
                             pt_written_node *node) {
  node->inputs[1] = write_filters(exporter, layer);
  node->inputs[2] = pt_write_constant(&exporter->writer, PT_F32,
                                      PT_SHAPE(layer->node->output->shape.dims[3]), layer->bias);
}

static const char *write_clamp(pt_writer *writer, const pt_plain_layer *layer, const char *sums) {
  if (layer->low == -INFINITY && layer->high == INFINITY)
    return sums;
  if (layer->low == 0 && layer->high == INFINITY)
    return PT_WRITE(writer, .op = "Relu", .inputs = {sums});
  const char *low = pt_write_number(writer, PT_F32, layer->low),
             *high = pt_write_number(writer, PT_F32, layer->high);
  return PT_WRITE(writer, .op = "Clip", .inputs = {sums, low, high});
}

static pt_exported export_dense(pt_exporter *exporter, const pt_plain_layer *layer) {
  const int64_t *in = layer->node->input->shape.dims, *out = layer->node->output->shape.dims;
  pt_exported input =
      pt_export_layout(exporter, pt_exported_of(exporter, layer->node->input), false);
  input = pt_export_reshape(exporter, input, PT_SHAPE(in[0] * in[2], in[3]));
  pt_written_node node = {.op = "Gemm",
                          .name = layer->node->origin.name,
                          .inputs = {input.name},
                          .attributes = {PT_INTEGER("transB", 1)}};
  write_parameters(exporter, layer, &node);
  pt_exported result = {
      .name = write_clamp(&exporter->writer, layer, pt_write_node(&exporter->writer, node)),
      .shape = PT_SHAPE(out[0] * out[2], out[3])};
  /* `verify` would not find the name after a Reshape, which compiles to nothing. */
  pt_shape named = layer->node->output->source.shape;
  if (named.rank >= 2 && pt_shape_equal(result.shape, PT_SHAPE(named.dims[named.rank - 2],
                                                               named.dims[named.rank - 1])))
    return pt_with_source_name(&exporter->writer, layer->node->output, result);
  return result;
}

static pt_exported export_convolution(pt_exporter *exporter, const pt_plain_layer *layer) {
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
      .inputs = {input.name},
      .attributes = {PT_INTEGERS("kernel_shape", 2, conv->weights->shape.dims + 1),
                     PT_INTEGERS("strides", 2, conv->stride),
                     PT_INTEGERS("dilations", 2, conv->dilation), PT_INTEGERS("pads", 4, pads),
                     PT_INTEGER("group", conv->groups)}};
  write_parameters(exporter, layer, &node);
  return (pt_exported){.name = write_clamp(writer, layer, pt_write_node(writer, node)),
                       .shape = PT_SHAPE(out[0], out[3], out[1], out[2]),
                       .channels_first = true};
}

bool pt_is_one_operator(const pt_node *node) {
  uint32_t axes = node->role.axes, all = (UINT32_C(1) << node->output->shape.rank) - 1;
  bool is_trailing = axes != 0 && (axes | (axes - 1)) == all;
  return node->role.kind == PT_ROLE_SOFTMAX ||
         (node->role.kind == PT_ROLE_NORMALIZE && is_trailing);
}

static pt_exported export_role(pt_exporter *exporter, const pt_node *node) {
  pt_writer *writer = &exporter->writer;
  pt_shape shape = node->output->shape;
  int first = __builtin_ctz(node->role.axes);
  const char *input =
      pt_export_layout(exporter, pt_exported_of(exporter, node->role.input), false).name;
  pt_written_node written = {.op = "Softmax",
                             .name = node->origin.name,
                             .inputs = {input},
                             .attributes = {PT_INTEGER("axis", first)}};
  if (node->role.kind == PT_ROLE_NORMALIZE) {
    pt_shape normalized = {0};
    for (int i = first; i < shape.rank; i++)
      normalized.dims[normalized.rank++] = shape.dims[i];
    written.op = "LayerNormalization";
    written.inputs[1] = pt_exported_of(exporter, pt_compute(PT_F32, normalized,
                                                            pt_real(exporter->graph, PT_F32, 1)))
                            .name;
    written.attributes[1] = PT_REAL("epsilon", (float)node->role.epsilon);
  }
  return (pt_exported){.name = pt_write_node(writer, written), .shape = shape};
}

pt_exported pt_export_node(pt_exporter *exporter, const pt_node *node) {
  const pt_plain_layer *layer = pt_map_get(&exporter->layers, node);
  if (node->kind == PT_NODE_VIEW)
    return pt_export_reshape(
        exporter, pt_export_layout(exporter, pt_exported_of(exporter, node->input), false),
        node->output->shape);
  if (layer && is_dense(node))
    return pt_export_reshape(exporter, export_dense(exporter, layer), node->output->shape);
  if (layer)
    return export_convolution(exporter, layer);
  if (node->kind == PT_NODE_UPDATE)
    return pt_export_update(exporter, node);
  return pt_is_one_operator(node) ? export_role(exporter, node) : pt_export_compute(exporter, node);
}
