/* Gradient, by reverse-mode differentiation. The attributes `xs` and `zs` name the variables, and
 * the node's inputs give their values. The outputs are the gradients of the sum of `y`, with
 * respect to each of `xs`.
 *
 * The nodes between the variables and `y` are imported once more, with those values. They are then
 * visited from last to first, and each hands the gradient of its output on to its inputs. */
#include "import/onnx/operators/gradient/derivatives.h"
#include "import/onnx/operators/subgraphs.h"

/* The maps are by the name of a tensor. */
typedef struct {
  pt_onnx_node *node;
  const char *y;
  pt_onnx_body path; /* from the variables to y */
  pt_map variables;  /* a set */
  pt_map active;     /* a set: those whose values follow from a variable whose gradient is wanted */
  pt_map values, gradients;
} differentiation;

static void add_name(const differentiation *d, pt_map *set, const char *name) {
  if (name[0])
    pt_map_put_text(d->node->ctx, set, name, set);
}

static void add_outputs(const differentiation *d, pt_map *set, const pt_onnx_step *step) {
  for (size_t i = 0; i < step->proto->n_outputs; i++)
    add_name(d, set, step->proto->outputs[i]);
}

static bool reads_any(const pt_onnx_step *step, const pt_map *set) {
  for (int i = 0; i < step->reads.count; i++)
    if (pt_map_get_text(set, step->reads.items[i]))
      return true;
  return false;
}

static bool writes_any(const pt_onnx_step *step, const pt_map *set) {
  for (size_t i = 0; i < step->proto->n_outputs; i++)
    if (pt_map_get_text(set, step->proto->outputs[i]))
      return true;
  return false;
}

static void add_variables(differentiation *d, const char *attribute) {
  const Onnx__Attribute *names = pt_onnx_attribute(d->node, attribute);
  for (size_t i = 0; names && i < names->n_texts; i++) {
    if (pt_map_get_text(&d->variables, names->texts[i]))
      pt_fail(d->node->ctx, "'%s' is listed twice as a variable", names->texts[i]);
    add_name(d, &d->variables, names->texts[i]);
    PT_PUSH(d->node->ctx, d->path.inputs, names->texts[i]);
  }
}

/* The set of tensors that y is computed from, back to the variables but without them. */
static pt_map sources_of_y(const differentiation *d) {
  const pt_onnx_body *body = d->node->scope->body;
  pt_map sources = {0};
  if (!pt_map_get_text(&d->variables, d->y))
    add_name(d, &sources, d->y);
  for (int i = body->steps.count - 1; i >= 0; i--) {
    const pt_onnx_step *step = body->steps.items[i];
    if (!writes_any(step, &sources))
      continue;
    for (int k = 0; k < step->reads.count; k++)
      if (!pt_map_get_text(&d->variables, step->reads.items[k]))
        add_name(d, &sources, step->reads.items[k]);
  }
  return sources;
}

static void add_to_path(differentiation *d, pt_onnx_step *step) {
  pt_context *ctx = d->node->ctx;
  if (writes_any(step, &d->variables))
    pt_fail(ctx, "the variables are not independent: %s '%s' computes one from another",
            step->proto->op, step->origin.name);
  PT_PUSH(ctx, d->path.steps, step);
  for (int i = 0; i < step->reads.count; i++)
    PT_PUSH(ctx, d->path.outputs, step->reads.items[i]);
  bool reads_only_shape = step->row && pt_onnx_find_word("Shape Size", step->proto->op) >= 0;
  if (!reads_only_shape && reads_any(step, &d->active))
    add_outputs(d, &d->active, step);
}

/* The path's outputs are y and all that its steps read. */
static void find_path(differentiation *d) {
  pt_context *ctx = d->node->ctx;
  const pt_onnx_body *body = d->node->scope->body;
  pt_map sources = sources_of_y(d), varying = {0};
  d->path.needed = body->needed;
  PT_PUSH(ctx, d->path.outputs, d->y);
  for (int i = 0; i < body->steps.count; i++) {
    pt_onnx_step *step = body->steps.items[i];
    if (writes_any(step, &sources) &&
        (reads_any(step, &d->variables) || reads_any(step, &varying))) {
      add_outputs(d, &varying, step);
      add_to_path(d, step);
    }
  }
  pt_map_clear(ctx, &sources);
  pt_map_clear(ctx, &varying);
}

static void run_forward(differentiation *d) {
  const pt_onnx_node *node = d->node;
  pt_onnx_value **values = pt_onnx_call(node, &d->path, node->inputs, node->input_count);
  for (int i = 0; i < d->path.outputs.count; i++) {
    const char *name = d->path.outputs.items[i];
    if (pt_onnx_bound_of(node->scope->model, values[i]->tensor))
      pt_fail(node->ctx, "the size of '%s' depends on the data", name);
    pt_map_put_text(node->ctx, &d->values, name, values[i]);
  }
}

static pt_tensor *value_of(const differentiation *d, const char *name) {
  return pt_onnx_as_tensor(d->node, pt_map_get_text(&d->values, name));
}

static void add_gradient(differentiation *d, const char *name, pt_tensor *term) {
  pt_tensor *total = pt_map_get_text(&d->gradients, name);
  if (total)
    term = pt_compute(term->type, term->shape, pt_add(pt_element(total), pt_element(term)));
  pt_map_put_text(d->node->ctx, &d->gradients, name, term);
}

static void step_back(differentiation *d, const pt_onnx_step *step) {
  pt_context *ctx = d->node->ctx;
  const Onnx__Node *proto = step->proto;
  pt_onnx_expect_derivative(ctx, step);
  pt_onnx_node forward = {.ctx = ctx,
                          .graph = d->node->graph,
                          .input_count = (int)proto->n_inputs,
                          .proto = proto,
                          .scope = d->node->scope,
                          .inputs = PT_NEW_ARRAY(ctx, pt_onnx_value *, proto->n_inputs)};
  for (int i = 0; i < forward.input_count; i++)
    forward.inputs[i] = pt_map_get_text(&d->values, proto->inputs[i]);
  pt_onnx_chain_link link = {.node = &forward,
                             .output = value_of(d, proto->outputs[0]),
                             .gradient = pt_map_get_text(&d->gradients, proto->outputs[0])};
  for (int i = 0; i < forward.input_count; i++) {
    if (!pt_map_get_text(&d->active, proto->inputs[i]))
      continue;
    pt_tensor *gradient = pt_onnx_input_gradient(&link, i);
    if (gradient)
      add_gradient(d, proto->inputs[i], gradient);
  }
}

static void run_backward(differentiation *d) {
  if (!pt_map_get_text(&d->active, d->y))
    return;
  pt_tensor *y = value_of(d, d->y);
  if (!pt_type_is_float(y->type))
    pt_fail(d->node->ctx, "'%s' must be a float, not %s", d->y, pt_type_name(y->type));
  add_gradient(d, d->y, pt_compute(y->type, y->shape, pt_real(y->graph, PT_F32, 1)));
  for (int i = d->path.steps.count - 1; i >= 0; i--)
    if (writes_any(d->path.steps.items[i], &d->gradients))
      step_back(d, d->path.steps.items[i]);
}

static void import_gradient(pt_onnx_node *node) {
  pt_context *ctx = node->ctx;
  if (node->scope->depth > 0)
    pt_fail(ctx, "it is supported only in the main graph, and not for a second derivative");
  differentiation d = {.node = node, .y = pt_onnx_string(node, "y", NULL)};
  if (!d.y)
    pt_fail(ctx, "attribute 'y' is missing");
  add_variables(&d, "xs");
  int x_count = d.path.inputs.count;
  add_variables(&d, "zs");
  if (node->input_count != d.path.inputs.count || node->output_count > x_count)
    pt_fail(ctx, "it has %d inputs and %d outputs, but %d names in 'xs' and %d in 'zs'",
            node->input_count, node->output_count, x_count, d.path.inputs.count - x_count);
  for (int i = 0; i < x_count; i++)
    if (pt_onnx_wants(node, i))
      add_name(&d, &d.active, d.path.inputs.items[i]);

  find_path(&d);
  run_forward(&d);
  run_backward(&d);
  for (int i = 0; i < x_count; i++) {
    if (!pt_onnx_wants(node, i))
      continue;
    pt_tensor *gradient = pt_map_get_text(&d.gradients, d.path.inputs.items[i]);
    if (!gradient)
      pt_fail(ctx, "'%s' does not depend on '%s'", d.y, d.path.inputs.items[i]);
    pt_onnx_output(node, i, gradient);
  }
}

static const pt_onnx_operator operators[] = {
    {"Gradient", import_gradient, PT_ONNX_VARIADIC, "xs y zs", 0},
};

PT_ONNX_FAMILY(pt_onnx_gradient, "Training", "ai.onnx.preview.training", operators);
