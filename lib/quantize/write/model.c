/* Writes the user's nodes again, with quantizers between them. A tensor keeps its name where it is
 * made, and its readers get another:
 *
 *   Relu -- y -- QuantizeLinear -- y_quantized -- DequantizeLinear -- y_dequantized -- Conv
 *
 * An output of the model has to keep its name at the end, so there the first of them is y_float. */
#include "quantize/write/model_writer.h"

#include "import/states.h"

const char *pt_name_after(pt_model_writer *w, const char *stem, const char *suffix) {
  return pt_writer_name(&w->writer, pt_format(w->q->ctx, "%s_%s", stem, suffix));
}

static bool has_quantizer(const pt_model_writer *w, const pt_activation *activation) {
  if (!activation || !activation->group)
    return false;
  if (w->form == PT_FILE_PROBE)
    return activation->is_rounded;
  return w->form == PT_FILE_QUANTIZED && activation->group->bits < PT_UNQUANTIZED_BITS;
}

/* The name that the tensor has where it is made. */
static const char *first_name(pt_model_writer *w, const pt_file_tensor *tensor) {
  bool ends_in_quantizer = tensor->is_output && has_quantizer(w, pt_activation_of(w->q, tensor));
  return ends_in_quantizer ? pt_name_after(w, tensor->name, "float") : tensor->name;
}

static void follow_with_quantizers(pt_model_writer *w, const pt_file_tensor *tensor,
                                   const char *value) {
  const pt_activation *activation = pt_activation_of(w->q, tensor);
  const char *output = value == tensor->name ? NULL : tensor->name;
  w->writer.prefix = tensor->name;
  if (has_quantizer(w, activation))
    value = w->form == PT_FILE_PROBE ? pt_write_probe(w, value, output)
                                     : pt_write_quantizers(w, activation, value, output);
  w->names[tensor->id] = w->operand_names[tensor->id] = value;
  if (!activation)
    return;
  if (w->form == PT_FILE_PROBE && activation->group && activation->is_multiplied)
    w->operand_names[tensor->id] = pt_write_operand_probe(w, activation, value);
  if (w->form != PT_FILE_QUANTIZED)
    return;
  pt_write_activation_note(w, activation, tensor->name, activation->gains);
  if (pt_has_operand_quantizer(activation))
    w->operand_names[tensor->id] = pt_write_operand_quantizers(w, activation, value);
}

static const char *name_to_read(pt_model_writer *w, const pt_file_tensor *tensor) {
  if (!w->names[tensor->id])
    w->names[tensor->id] =
        pt_is_stored_constant(w, tensor) ? pt_write_stored_constant(w, tensor) : tensor->name;
  return w->names[tensor->id];
}

static const char *input_name(pt_model_writer *w, const pt_file_node *node,
                              const pt_file_tensor *input) {
  if (!input)
    return "";
  if (pt_is_float_data(input) && pt_multiplies(w->q, node, input))
    return w->operand_names[input->id];
  return name_to_read(w, input);
}

static const char *output_name(pt_model_writer *w, const pt_file_tensor *output) {
  if (!output)
    return "";
  return pt_is_stored_constant(w, output) ? pt_name_after(w, output->name, "float")
                                          : first_name(w, output);
}

static void write_node(pt_model_writer *w, const pt_file_node *node) {
  pt_context *ctx = w->q->ctx;
  pt_text_list inputs = {0}, outputs = {0};
  for (int i = 0; i < node->captures.count; i++)
    name_to_read(w, node->captures.items[i]);
  for (int i = 0; i < node->inputs.count; i++)
    PT_PUSH(ctx, inputs, input_name(w, node, node->inputs.items[i]));
  for (int i = 0; i < node->outputs.count; i++)
    PT_PUSH(ctx, outputs, output_name(w, node->outputs.items[i]));
  /* A node without a name goes by that of its result. */
  const char *name = node->proto->name;
  if (!name[0] && node->outputs.items[0] && outputs.items[0] != node->outputs.items[0]->name)
    name = node->origin.name;
  pt_copy_node(&w->writer, node->proto, name, inputs, outputs);
  for (int i = 0; i < outputs.count; i++)
    if (node->outputs.items[i] && !pt_is_stored_constant(w, node->outputs.items[i]))
      follow_with_quantizers(w, node->outputs.items[i], outputs.items[i]);
}

static bool is_needed(const pt_model_writer *w, const pt_file_node *node) {
  for (int i = 0; i < node->outputs.count; i++) {
    const pt_file_tensor *output = node->outputs.items[i];
    if (output && w->is_needed[output->id] && !pt_is_stored_constant(w, output))
      return true;
  }
  return false;
}

/* Only the nodes that made the stored constants are left out. */
static void find_needed(pt_model_writer *w) {
  const pt_file_model *model = w->q->model;
  for (int i = 0; i < model->outputs.count; i++)
    w->is_needed[model->outputs.items[i]->id] = true;
  for (int i = model->nodes.count - 1; i >= 0; i--) {
    const pt_file_node *node = model->nodes.items[i];
    if (!is_needed(w, node))
      continue;
    for (int k = 0; k < node->inputs.count; k++)
      if (node->inputs.items[k])
        w->is_needed[node->inputs.items[k]->id] = true;
    for (int k = 0; k < node->captures.count; k++)
      w->is_needed[node->captures.items[k]->id] = true;
  }
}

static void write_output(pt_model_writer *w, const pt_file_tensor *tensor) {
  const char *name = name_to_read(w, tensor);
  pt_shape shape = tensor->imported->shape;
  pt_terminal_list declared = w->q->model->graph->outputs;
  for (int i = 0; i < declared.count; i++)
    if (declared.items[i].tensor == tensor->imported && declared.items[i].count_output)
      shape.dims[declared.items[i].count_axis] = -1;
  pt_write_output(&w->writer, tensor->is_output ? tensor->name : name, tensor->imported->type,
                  shape);
}

/* Other outputs than the model's own are followed by the ends of its states. */
static void write_outputs(pt_model_writer *w, pt_file_tensors outputs) {
  const pt_file_model *model = w->q->model;
  for (int i = 0; i < outputs.count; i++)
    write_output(w, outputs.items[i]);
  for (int i = 0; i < model->states.count; i++) {
    pt_file_state state = model->states.items[i];
    if (!state.is_stated)
      continue;
    if (outputs.items != model->outputs.items)
      write_output(w, state.output);
    pt_write_metadata(&w->writer, pt_format(w->q->ctx, PT_STATE_KEY_PREFIX "%s", state.input->name),
                      state.output->name);
  }
}

pt_bytes pt_write_model(const pt_quantizer *q, pt_file_form form, pt_file_tensors outputs) {
  const pt_file_model *model = q->model;
  int count = model->tensors.count;
  pt_model_writer w = {.q = q,
                       .form = form,
                       .writer = pt_writer_create(q->ctx, model->proto),
                       .is_needed = PT_NEW_ARRAY(q->ctx, bool, count),
                       .names = PT_NEW_ARRAY(q->ctx, const char *, count),
                       .operand_names = PT_NEW_ARRAY(q->ctx, const char *, count),
                       .weights = PT_NEW_ARRAY(q->ctx, const pt_weights *, count),
                       .biased = PT_NEW_ARRAY(q->ctx, const pt_weighted_layer *, count)};
  pt_drop_metadata(&w.writer, PT_STATE_KEY_PREFIX);
  for (int i = 0; i < count; i++)
    pt_writer_name(&w.writer, model->tensors.items[i]->name);
  if (form != PT_FILE_FLOAT)
    pt_find_stored_constants(&w);
  find_needed(&w);
  w.settings = pt_writer_name(&w.writer, "settings");
  for (int i = 0; i < model->inputs.count; i++) {
    const pt_file_tensor *input = model->inputs.items[i];
    pt_write_input(&w.writer, input->name, input->imported->type, input->imported->shape);
    follow_with_quantizers(&w, input, input->name);
  }
  for (int i = 0; i < model->nodes.count; i++)
    if (is_needed(&w, model->nodes.items[i]))
      write_node(&w, model->nodes.items[i]);
  for (int i = 0; form == PT_FILE_SWITCHED_WEIGHTS && i < q->weights.count; i++)
    w.settings_used += q->weights.items[i]->alternative != NULL;
  if (form == PT_FILE_PROBE || form == PT_FILE_SWITCHED_WEIGHTS)
    pt_write_input(&w.writer, w.settings, PT_F32, PT_SHAPE(w.settings_used));
  write_outputs(&w, outputs);
  return pt_writer_finish(&w.writer, model->name);
}

void pt_load_model(const pt_quantizer *q, pt_file_form form, pt_file_tensors outputs,
                   const char *subject) {
  pt_bytes file = pt_write_model(q, form, outputs);
  q->runner.load(q->runner.user, file, subject);
  pt_free(q->ctx, file.data);
}
