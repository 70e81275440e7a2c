/* Decodes the tables that describe tensors. */
#include "import/tflite/model.h"
#include "import/import.h"
#include "import/tflite/constants/encoded.h"
#include "support/arithmetic.h"

#include <math.h>
#include <string.h>

enum {
  MODEL_VERSION,
  MODEL_CODES,
  MODEL_SUBGRAPHS,
  MODEL_BUFFERS = 4,
  MODEL_METADATA = 6,
  MODEL_SIGNATURES
};
enum { METADATA_NAME, METADATA_BUFFER };
/* Before TFLite Micro had an operator to decode tensors, its metadata listed them. */
enum { COMPRESSION_VERSION, COMPRESSION_SUBGRAPHS };
enum { PALETTE_TENSOR, PALETTE_VALUES, PALETTE_INDEX_BITS };
enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS };
enum { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE };
enum {
  TENSOR_SHAPE,
  TENSOR_TYPE,
  TENSOR_BUFFER,
  TENSOR_NAME,
  TENSOR_QUANTIZATION,
  TENSOR_IS_VARIABLE,
  TENSOR_SPARSITY,
  TENSOR_SIGNATURE,
  TENSOR_EXTERNAL_BUFFER = 10
};
enum {
  QUANTIZATION_SCALES = 2,
  QUANTIZATION_ZEROS,
  QUANTIZATION_KIND,
  QUANTIZATION_DETAILS,
  QUANTIZATION_AXIS
};
enum { KIND_PLAIN, KIND_BLOCKWISE = 2 };
enum { BLOCKS_SCALES, BLOCKS_ZEROS, BLOCKS_SIZE, BLOCKS_SHAPE };
enum { SCHEMA_VERSION = 3, TYPE_COMPLEX64 = 8, TYPE_RESOURCE = 13 };

/* By their codes. Those with a name here have no counterpart. */
static const struct {
  pt_type type;
  const char *unsupported;
} types[] = {{.type = PT_F32},  {.type = PT_F16},        {.type = PT_I32},
             {.type = PT_U8},   {.type = PT_I64},        {.unsupported = "STRING"},
             {.type = PT_BOOL}, {.type = PT_I16},        {.type = PT_F32},
             {.type = PT_I8},   {.type = PT_F64},        {.unsupported = "COMPLEX128"},
             {.type = PT_U64},  {.type = PT_I32},        {.unsupported = "VARIANT"},
             {.type = PT_U32},  {.type = PT_U16},        {.type = PT_I4},
             {.type = PT_BF16}, {.unsupported = "INT2"}, {.type = PT_U4}};

static pt_bytes read_buffer(const pt_tflite_model *model, int64_t index) {
  if (index == 0)
    return (pt_bytes){0};
  pt_flat_table buffer = pt_flat_table_at(model->buffers, index);
  /* Large models keep their data behind the FlatBuffer. An offset of 1 is a placeholder. */
  uint64_t offset = (uint64_t)pt_flat_integer(buffer, BUFFER_OFFSET, PT_U64, 0);
  uint64_t size = (uint64_t)pt_flat_integer(buffer, BUFFER_SIZE, PT_U64, 0);
  if (offset > 1)
    return (pt_bytes){pt_flat_span(&model->file, offset, size), size};
  pt_flat_vector data = pt_flat_array(buffer, BUFFER_DATA, PT_U8);
  return (pt_bytes){data.data, (size_t)data.count};
}

static pt_bytes find_metadata(const pt_tflite_model *model, pt_flat_table root, const char *name) {
  pt_flat_vector entries = pt_flat_array(root, MODEL_METADATA, PT_U32);
  for (int i = 0; i < entries.count; i++) {
    pt_flat_table entry = pt_flat_table_at(entries, i);
    if (strcmp(pt_flat_text(entry, METADATA_NAME), name) == 0)
      return read_buffer(model, pt_flat_integer(entry, METADATA_BUFFER, PT_U32, 0));
  }
  return (pt_bytes){0};
}

pt_tflite_model *pt_tflite_open(pt_graph *graph, pt_bytes bytes) {
  pt_context *ctx = graph->ctx;
  pt_tflite_model *model = PT_NEW(ctx, pt_tflite_model);
  *model = (pt_tflite_model){.ctx = ctx,
                             .graph = graph,
                             .file = {ctx, bytes},
                             .running = pt_integer(graph, PT_BOOL, true)};
  pt_flat_table root = pt_flat_root(&model->file);
  int64_t version = pt_flat_integer(root, MODEL_VERSION, PT_U32, 0);
  if (version != SCHEMA_VERSION)
    pt_fail(ctx, "the file has version %" PRId64 " of the TFLite schema; only %d exists", version,
            SCHEMA_VERSION);
  model->codes = pt_flat_array(root, MODEL_CODES, PT_U32);
  model->buffers = pt_flat_array(root, MODEL_BUFFERS, PT_U32);
  model->subgraph_tables = pt_flat_array(root, MODEL_SUBGRAPHS, PT_U32);
  model->subgraphs = PT_NEW_ARRAY(ctx, pt_tflite_subgraph *, model->subgraph_tables.count);
  model->signatures = pt_flat_array(root, MODEL_SIGNATURES, PT_U32);
  model->compression = (pt_flat_buffer){ctx, find_metadata(model, root, "COMPRESSION_METADATA")};
  return model;
}

static pt_flat_table *read_palettes(const pt_tflite_model *model, int64_t subgraph,
                                    pt_flat_vector tensors) {
  pt_flat_table *palettes = PT_NEW_ARRAY(model->ctx, pt_flat_table, tensors.count);
  if (model->compression.bytes.size == 0)
    return palettes;
  pt_flat_table root = pt_flat_root(&model->compression);
  int64_t version = pt_flat_integer(root, COMPRESSION_VERSION, PT_U32, 1);
  if (version != 1)
    pt_fail(model->ctx,
            "the file's compression metadata has version %" PRId64 "; only 1 is supported",
            version);
  pt_flat_vector subgraphs = pt_flat_array(root, COMPRESSION_SUBGRAPHS, PT_U32);
  if (subgraph >= subgraphs.count)
    return palettes;
  pt_flat_vector listed = pt_flat_array(pt_flat_table_at(subgraphs, subgraph), 0, PT_U32);
  for (int i = 0; i < listed.count; i++) {
    pt_flat_table palette = pt_flat_table_at(listed, i);
    int64_t tensor = pt_flat_integer(palette, PALETTE_TENSOR, PT_I32, 0);
    pt_flat_item(tensors, tensor); /* fails unless it exists */
    palettes[tensor] = palette;
  }
  return palettes;
}

pt_tflite_subgraph *pt_tflite_subgraph_at(pt_tflite_model *model, int64_t index) {
  pt_flat_table table = pt_flat_table_at(model->subgraph_tables, index);
  if (!model->subgraphs[index]) {
    pt_tflite_subgraph subgraph = {.tensors = pt_flat_array(table, SUBGRAPH_TENSORS, PT_U32),
                                   .inputs = pt_flat_array(table, SUBGRAPH_INPUTS, PT_I32),
                                   .outputs = pt_flat_array(table, SUBGRAPH_OUTPUTS, PT_I32),
                                   .operators = pt_flat_array(table, SUBGRAPH_OPERATORS, PT_U32)};
    subgraph.declared = PT_NEW_ARRAY(model->ctx, pt_tflite_tensor *, subgraph.tensors.count);
    subgraph.operator_names = PT_NEW_ARRAY(model->ctx, const char *, subgraph.operators.count);
    subgraph.palettes = read_palettes(model, index, subgraph.tensors);
    model->subgraphs[index] = pt_copy(model->ctx, &subgraph, sizeof subgraph);
  }
  return model->subgraphs[index];
}

/* Files made for microcontrollers often have their names stripped. */
const char *pt_tflite_tensor_name(const pt_tflite_subgraph *subgraph, int64_t index) {
  const char *name = pt_flat_text(pt_flat_table_at(subgraph->tensors, index), TENSOR_NAME);
  return *name ? name : pt_format(subgraph->tensors.buffer->ctx, "tensor_%" PRId64, index);
}

const char *pt_tflite_short_name(const pt_tflite_subgraph *subgraph, int64_t index) {
  const char *name = pt_tflite_tensor_name(subgraph, index), *end = strchr(name + 1, ';');
  return end ? pt_format(subgraph->tensors.buffer->ctx, "%.*s", (int)(end - name), name) : name;
}

pt_flat_vector pt_tflite_shape_signature(const pt_tflite_subgraph *subgraph, int64_t index) {
  return pt_flat_array(pt_flat_table_at(subgraph->tensors, index), TENSOR_SIGNATURE, PT_I32);
}

static void read_type(pt_context *ctx, pt_flat_table table, pt_tflite_tensor *tensor) {
  int64_t code = pt_flat_integer(table, TENSOR_TYPE, PT_U8, 0);
  if (code >= PT_COUNT(types))
    pt_fail(ctx, "tensor '%s' has type code %" PRId64 ", which is not supported", tensor->name,
            code);
  if (types[code].unsupported)
    pt_fail(ctx, "tensor '%s' has type %s, which is not supported", tensor->name,
            types[code].unsupported);
  tensor->type = types[code].type;
  tensor->is_resource = code == TYPE_RESOURCE;
  pt_flat_vector signature = pt_flat_array(table, TENSOR_SIGNATURE, PT_I32);
  for (int i = 1; i < signature.count && i < PT_MAX_RANK; i++)
    tensor->is_dynamic |= pt_flat_item(signature, i).i < 0;
  pt_flat_vector dims = pt_flat_array(table, TENSOR_SHAPE, PT_I32);
  for (int i = 0; i < dims.count; i++)
    pt_shape_append(ctx, &tensor->shape, pt_flat_item(dims, i).i);
  tensor->is_complex = code == TYPE_COMPLEX64;
  if (tensor->is_complex) {
    tensor->is_dynamic |= dims.count == 0; /* files also write so a shape that they do not know */
    pt_shape_append(ctx, &tensor->shape, 2);
  }
}

static void read_quantization(pt_context *ctx, pt_flat_table table, pt_tflite_tensor *tensor) {
  pt_flat_vector stored_scales = pt_flat_array(table, QUANTIZATION_SCALES, PT_F32);
  pt_flat_vector stored_zeros = pt_flat_array(table, QUANTIZATION_ZEROS, PT_I64);
  int count = stored_scales.count;
  if (count == 0 || pt_type_is_float(tensor->type) ||
      (count == 1 && pt_flat_item(stored_scales, 0).f == 0))
    return;
  /* Some published files give a bias the axis of its filter. */
  int64_t axis = count > 1 && tensor->shape.rank > 1
                     ? pt_flat_integer(table, QUANTIZATION_AXIS, PT_I32, 0)
                     : 0;
  if (count > 1 && (axis < 0 || axis >= tensor->shape.rank || tensor->shape.dims[axis] != count))
    pt_fail(ctx, "tensor '%s' has %d scales, which do not suit axis %" PRId64 " of its shape %s",
            tensor->name, count, axis, pt_shape_text(ctx, tensor->shape));
  double *scales = PT_NEW_ARRAY(ctx, double, count);
  int64_t *zeros = PT_NEW_ARRAY(ctx, int64_t, count);
  for (int i = 0; i < count; i++) {
    scales[i] = pt_flat_item(stored_scales, i).f;
    if (stored_zeros.count > 0)
      zeros[i] = pt_flat_item(stored_zeros, stored_zeros.count > 1 ? i : 0).i;
    if (!isfinite(scales[i]) || scales[i] < 0 ||
        !pt_range_fits(pt_integer_range(zeros[i], zeros[i]), tensor->type))
      pt_fail(ctx, "tensor '%s' has scale %g and zero point %" PRId64 ", which do not suit %s",
              tensor->name, scales[i], zeros[i], pt_type_name(tensor->type));
  }
  tensor->quantization =
      (pt_quantization){.count = count, .axis = (int)axis, .scales = scales, .zeros = zeros};
}

pt_bytes pt_tflite_stored_bytes(const pt_tflite_model *model, const pt_tflite_subgraph *subgraph,
                                int64_t index) {
  pt_flat_table table = pt_flat_table_at(subgraph->tensors, index);
  return read_buffer(model, pt_flat_integer(table, TENSOR_BUFFER, PT_U32, 0));
}

/* NULL if the file has no data for the tensor. */
static pt_tensor *read_elements(pt_tflite_model *model, const pt_tflite_tensor *tensor,
                                pt_bytes bytes) {
  pt_context *ctx = model->ctx;
  int64_t count = pt_shape_count(tensor->shape);
  if (bytes.size == 0 && count > 0)
    return NULL;
  int64_t needed = pt_bytes_in_file(tensor->type, count);
  if (bytes.size < (size_t)needed)
    pt_fail(ctx, "tensor '%s' is %s%s and needs %" PRId64 " bytes, but has %zu", tensor->name,
            pt_type_name(tensor->type), pt_shape_text(ctx, tensor->shape), needed, bytes.size);
  return pt_constant(model->graph, tensor->type, tensor->shape,
                     pt_unpack_elements(ctx, tensor->type, bytes.data, count));
}

static pt_tensor *read_through_palette(pt_tflite_model *model, const pt_tflite_tensor *tensor,
                                       pt_flat_table table, pt_bytes indices) {
  pt_tflite_palette palette = {
      .indices = indices,
      .values = read_buffer(model, pt_flat_integer(table, PALETTE_VALUES, PT_U32, 0)),
      .index_bits = pt_flat_integer(table, PALETTE_INDEX_BITS, PT_U8, 0)};
  palette.table_length = (int64_t)palette.values.size / pt_type_bytes(tensor->type) /
                         pt_max64(tensor->quantization.count, 1);
  return pt_tflite_look_up_palette(model->graph, tensor, palette);
}

static pt_tensor *read_constant(pt_tflite_model *model, const pt_tflite_subgraph *subgraph,
                                int64_t index, const pt_tflite_tensor *tensor) {
  pt_context *ctx = model->ctx;
  pt_flat_table table = pt_flat_table_at(subgraph->tensors, index);
  if (pt_flat_integer(table, TENSOR_EXTERNAL_BUFFER, PT_U32, 0))
    pt_fail(ctx, "tensor '%s' has its data in another file, which is not supported", tensor->name);
  pt_bytes bytes = pt_tflite_stored_bytes(model, subgraph, index);
  pt_shape_check(ctx, tensor->shape, tensor->type);
  if (tensor->is_resource)
    return NULL;
  pt_charge(ctx, bytes.size); /* tensors may share a buffer */
  pt_flat_table sparsity = pt_flat_child(table, TENSOR_SPARSITY);
  pt_tensor *constant;
  if (sparsity.position)
    constant = pt_tflite_densify(model->graph, tensor, sparsity, bytes);
  else if (subgraph->palettes[index].position)
    constant = read_through_palette(model, tensor, subgraph->palettes[index], bytes);
  else
    constant = read_elements(model, tensor, bytes);
  if (constant) {
    constant->quantization = tensor->quantization;
    pt_tensor_name(constant, tensor->name);
  }
  return constant;
}

/* The scales or zero points of blocks are a tensor of their own. */
static pt_tensor *read_block_entries(pt_tflite_model *model, const pt_tflite_subgraph *subgraph,
                                     int64_t index, pt_shape shape, bool are_floats) {
  pt_flat_table table = pt_flat_table_at(subgraph->tensors, index);
  pt_tflite_tensor entries = {.name = pt_tflite_tensor_name(subgraph, index)};
  read_type(model->ctx, table, &entries);
  pt_tensor *value = read_constant(model, subgraph, index, &entries);
  if (!value || pt_tensor_count(value) != pt_shape_count(shape) ||
      pt_type_is_float(value->type) != are_floats)
    pt_fail(model->ctx, "tensor '%s' must hold constant %s, one for each block of %s", entries.name,
            are_floats ? "scales" : "zero points", pt_shape_text(model->ctx, shape));
  return pt_view(value, shape);
}

static void read_blocks(pt_tflite_model *model, const pt_tflite_subgraph *subgraph,
                        pt_flat_table table, pt_tflite_tensor *tensor) {
  int64_t block = pt_flat_integer(table, BLOCKS_SIZE, PT_I32, 0);
  const int64_t *dims = tensor->shape.dims;
  if (!tensor->value || !tensor->value->is_constant || tensor->shape.rank != 2 ||
      (tensor->type != PT_I4 && tensor->type != PT_I8) || block < 1 || dims[1] % block != 0 ||
      pt_tensor_count(tensor->value) == 0 || pt_flat_array(table, BLOCKS_SHAPE, PT_I32).count > 0)
    pt_fail(model->ctx,
            "tensor '%s' is quantized in blocks of %" PRId64
            ", which must divide the rows of a constant int4 or int8 matrix",
            tensor->name, block);
  pt_shape shape = PT_SHAPE(dims[0], dims[1] / block);
  int64_t scales = pt_flat_integer(table, BLOCKS_SCALES, PT_I32, 0);
  int64_t zeros = pt_flat_integer(table, BLOCKS_ZEROS, PT_I32, 0);
  /* Writers say "no zero points" by -1, or by leaving the field out. */
  tensor->blocks = (pt_block_weights){
      .values = tensor->value,
      .scales = read_block_entries(model, subgraph, scales, shape, true),
      .zeros = zeros > 0 ? read_block_entries(model, subgraph, zeros, shape, false) : NULL,
      .block = block};
}

pt_tflite_tensor *pt_tflite_declared(pt_tflite_model *model, pt_tflite_subgraph *subgraph,
                                     int64_t index) {
  pt_flat_table table = pt_flat_table_at(subgraph->tensors, index);
  if (subgraph->declared[index])
    return subgraph->declared[index];
  pt_tflite_tensor *tensor = PT_NEW(model->ctx, pt_tflite_tensor);
  tensor->name = pt_tflite_tensor_name(subgraph, index);
  read_type(model->ctx, table, tensor);
  pt_flat_table quantization = pt_flat_child(table, TENSOR_QUANTIZATION);
  int64_t kind = pt_flat_integer(quantization, QUANTIZATION_KIND, PT_U8, KIND_PLAIN);
  if (kind == KIND_PLAIN)
    read_quantization(model->ctx, quantization, tensor);
  else if (kind != KIND_BLOCKWISE)
    pt_fail(model->ctx, "tensor '%s' has a custom quantization, which is not supported",
            tensor->name);
  if (pt_flat_integer(table, TENSOR_IS_VARIABLE, PT_U8, 0))
    tensor->variable =
        pt_tflite_create_variable(model, pt_tflite_zeros(model->graph, tensor, tensor->shape));
  else
    tensor->value = read_constant(model, subgraph, index, tensor);
  if (kind == KIND_BLOCKWISE)
    read_blocks(model, subgraph, pt_flat_child(quantization, QUANTIZATION_DETAILS), tensor);
  subgraph->declared[index] = tensor;
  return tensor;
}
