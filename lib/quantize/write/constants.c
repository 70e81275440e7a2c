/* Weights, biases and the other constants that the file stores. */
#include "quantize/write/model_writer.h"

#include "import/onnx/tensor.h"
#include "interpret/interpret.h"

#include <float.h>
#include <math.h>

/* The constant `name`, or else the alternative if the weights' switch is on. */
static const char *write_switch(pt_model_writer *w, const pt_weights *weights, const char *name,
                                pt_shape shape, const float *alternative) {
  pt_writer *writer = &w->writer;
  const char *is_on =
      PT_WRITE(writer, .op = "Cast", .inputs = {pt_write_setting(w, weights->switch_index)},
               .attributes = {PT_INTEGER("to", pt_onnx_element_number(PT_BOOL))});
  return PT_WRITE(writer, .op = "Where",
                  .inputs = {is_on, pt_write_constant(writer, PT_F32, shape, alternative), name});
}

static const char *write_float_weights(pt_model_writer *w, const pt_weights *weights) {
  pt_context *ctx = w->q->ctx;
  const char *name = weights->tensor->name;
  pt_shape shape = weights->tensor->imported->shape;
  float *matrix = pt_weights_as_floats(w->q, weights);
  void *values = pt_in_file_order(ctx, weights, matrix, sizeof *matrix);
  pt_free(ctx, matrix);
  pt_write_initializer(&w->writer, name, PT_F32, shape, values);
  pt_free(ctx, values);
  if (w->form != PT_FILE_SWITCHED_WEIGHTS || !weights->alternative)
    return name;
  values = pt_in_file_order(ctx, weights, weights->alternative, sizeof *matrix);
  name = write_switch(w, weights, name, shape, values);
  pt_free(ctx, values);
  return name;
}

static const char *write_weights(pt_model_writer *w, const pt_weights *weights) {
  pt_context *ctx = w->q->ctx;
  const char *name = weights->tensor->name;
  pt_shape shape = weights->tensor->imported->shape;
  if (w->form != PT_FILE_QUANTIZED || weights->bits == PT_UNQUANTIZED_BITS)
    return write_float_weights(w, weights);
  void *integers = pt_in_file_order(ctx, weights, weights->rounded, 1);
  pt_integer_constant constant = {.data = integers,
                                  .shape = shape,
                                  .bits = weights->bits,
                                  .scales = weights->scales,
                                  .scale_count = weights->rows,
                                  .axis = weights->axis};
  name = pt_write_integer_constant(w, name, constant);
  pt_free(ctx, integers);
  return name;
}

/* Other tools expect a bias as integers, at the scale of the sums. With 16-bit inputs that scale
 * may be too fine for it. */
static const char *write_bias(pt_model_writer *w, const pt_file_tensor *tensor,
                              const pt_weighted_layer *layer) {
  const pt_weights *weights = layer->weights;
  const float *bias = layer->corrected_bias ? layer->corrected_bias : tensor->changed;
  pt_shape shape = tensor->imported->shape;
  pt_encoding input = pt_operand_encoding(pt_activation_of(w->q, layer->input));
  if (w->form == PT_FILE_SWITCHED_WEIGHTS && layer->alternative_bias)
    return write_switch(w, weights,
                        pt_write_initializer(&w->writer, tensor->name, PT_F32, shape, bias), shape,
                        layer->alternative_bias);
  if (w->form != PT_FILE_QUANTIZED || input.bits == 0 || weights->bits == PT_UNQUANTIZED_BITS)
    return pt_write_initializer(&w->writer, tensor->name, PT_F32, shape, bias);
  float *scales = PT_NEW_ARRAY(w->q->ctx, float, weights->rows);
  int32_t *integers = PT_NEW_ARRAY(w->q->ctx, int32_t, weights->rows);
  for (int64_t i = 0; i < weights->rows; i++) {
    scales[i] = fmaxf(weights->scales[i] * (float)input.scale, FLT_MIN);
    while (fabsf(bias[i]) > scales[i] * 0x1p30F)
      scales[i] *= 2;
    integers[i] = (int32_t)nearbyint((double)bias[i] / scales[i]);
  }
  int axis = shape.rank - 1;
  while (shape.dims[axis] != weights->rows)
    axis--;
  pt_integer_constant constant = {.data = integers,
                                  .shape = shape,
                                  .bits = 32,
                                  .scales = scales,
                                  .scale_count = weights->rows,
                                  .axis = axis};
  return pt_write_integer_constant(w, tensor->name, constant);
}

bool pt_is_stored_constant(const pt_model_writer *w, const pt_file_tensor *tensor) {
  return tensor->imported && tensor->imported->is_constant &&
         (!tensor->producer || tensor->changed || w->weights[tensor->id]);
}

const char *pt_write_stored_constant(pt_model_writer *w, const pt_file_tensor *tensor) {
  if (w->weights[tensor->id])
    return write_weights(w, w->weights[tensor->id]);
  if (w->biased[tensor->id])
    return write_bias(w, tensor, w->biased[tensor->id]);
  return pt_write_initializer(&w->writer, tensor->name, tensor->imported->type,
                              tensor->imported->shape,
                              tensor->changed ? tensor->changed : pt_data(tensor->imported));
}

void pt_find_stored_constants(pt_model_writer *w) {
  const pt_quantizer *q = w->q;
  for (int i = 0; i < q->weights.count; i++)
    w->weights[q->weights.items[i]->tensor->id] = q->weights.items[i];
  for (int i = 0; i < q->layers.count; i++) {
    const pt_weighted_layer *layer = q->layers.items[i];
    const pt_file_tensor *bias = pt_bias_of(layer);
    if (bias)
      w->biased[bias->id] = layer;
  }
}
