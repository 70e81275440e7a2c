/* Runs prepared bodies: gives each node its inputs, and has its operator build the Graph. */
#include "import/onnx/bounded.h"
#include "import/onnx/model.h"

#include <string.h>

pt_onnx_value *pt_onnx_wrap(pt_tensor *tensor) {
  pt_onnx_value *value = PT_NEW(tensor->graph->ctx, pt_onnx_value);
  value->tensor = tensor;
  return value;
}

static pt_onnx_value *read_initializer(pt_onnx_model *model, pt_onnx_initializer *initializer) {
  if (!initializer->value) {
    pt_array array = initializer->sparse ? pt_onnx_read_sparse(&model->storage, initializer->sparse)
                                         : pt_onnx_read_tensor(&model->storage, initializer->dense);
    initializer->value =
        pt_onnx_wrap(pt_constant(model->graph, array.type, array.shape, array.data));
    pt_tensor_name(initializer->value->tensor, array.name);
  }
  return initializer->value;
}

pt_onnx_value *pt_onnx_lookup(pt_onnx_scope *scope, const char *name) {
  for (; scope; scope = scope->outer) {
    pt_onnx_value *value = pt_map_get_text(&scope->values, name);
    if (value)
      return value;
    pt_onnx_initializer *initializer = pt_map_get_text(&scope->body->initializers, name);
    if (initializer)
      return read_initializer(scope->model, initializer);
  }
  return NULL;
}

static pt_onnx_value *require(pt_onnx_scope *scope, const char *name) {
  pt_onnx_value *value = pt_onnx_lookup(scope, name);
  if (!value)
    pt_fail(scope->model->ctx, "it reads tensor '%s', which no node, input or initializer defines",
            name);
  return value;
}

static int count_named(char *const *names, size_t count) {
  while (count > 0 && !names[count - 1][0])
    count--;
  return (int)count;
}

static void call_function(pt_onnx_node *node, const pt_onnx_body *function) {
  if (node->output_count > function->outputs.count)
    pt_fail(node->ctx, "it has %d outputs, but the function has %d", node->output_count,
            function->outputs.count);
  node->outputs = pt_onnx_call(node, function, node->inputs, node->input_count);
}

static void call_operator(pt_onnx_node *node, const pt_onnx_operator *row) {
  if (node->input_count > row->max_inputs)
    pt_fail(node->ctx, "it has %d inputs; the operator takes at most %d", node->input_count,
            row->max_inputs);
  int first_new = node->graph->nodes.count;
  node->variant = row->variant;
  pt_onnx_check_arrival(node);
  row->import(node);
  pt_onnx_follow_bounds(node, first_new);
}

static void count_step(pt_onnx_model *model) {
  if (++model->steps_run > PT_MAX_NODES)
    pt_fail(model->ctx, "with loops and functions unrolled the model has more than %d nodes",
            PT_MAX_NODES);
}

/* Each call of a function has nodes of its own, named CALL/NODE. A loop repeats the same ones, and
 * origins are told apart by their pointers, so each name is kept once. */
static pt_origin origin_in(const pt_onnx_scope *scope, pt_origin origin) {
  if (!scope->call)
    return origin;
  pt_context *ctx = scope->model->ctx;
  char *name = pt_format(ctx, "%s/%s", scope->call_name, origin.name);
  origin.name = pt_map_get_text(&scope->model->inner_names, name);
  if (origin.name) {
    pt_free(ctx, name);
    return origin;
  }
  pt_map_put_text(ctx, &scope->model->inner_names, name, name);
  origin.name = name;
  return origin;
}

static void run_step(pt_onnx_scope *scope, const pt_onnx_step *step) {
  pt_context *ctx = scope->model->ctx;
  const Onnx__Node *proto = step->proto;
  ctx->origin = origin_in(scope, step->origin);
  if (!step->row && !step->function) {
    pt_onnx_report_unsupported(ctx, proto);
    pt_abandon(ctx);
  }
  count_step(scope->model);
  pt_onnx_node node = {.ctx = ctx,
                       .graph = scope->model->graph,
                       .opset = step->row ? pt_onnx_opset_of(scope->model, step) : 1,
                       .input_count = count_named(proto->inputs, proto->n_inputs),
                       .output_count = count_named(proto->outputs, proto->n_outputs),
                       .proto = proto,
                       .scope = scope};
  node.inputs = PT_NEW_ARRAY(ctx, pt_onnx_value *, node.input_count);
  node.outputs = PT_NEW_ARRAY(ctx, pt_onnx_value *, node.output_count);
  for (int i = 0; i < node.input_count; i++)
    node.inputs[i] = proto->inputs[i][0] ? require(scope, proto->inputs[i]) : NULL;
  if (step->function)
    call_function(&node, step->function);
  else
    call_operator(&node, step->row);

  for (int i = 0; i < node.output_count; i++) {
    const char *name = proto->outputs[i];
    if (!name[0])
      continue;
    if (!node.outputs[i] && pt_map_get_text(&scope->body->needed, name))
      pt_fail(ctx, "output %d, '%s', is not supported", i, name);
    if (!node.outputs[i])
      continue;
    if (scope->depth == 0 && node.outputs[i]->tensor)
      pt_tensor_name(node.outputs[i]->tensor, name);
    pt_map_put_text(ctx, &scope->values, name, node.outputs[i]);
  }
}

const pt_onnx_body *pt_onnx_subgraph(const pt_onnx_node *node, const char *attribute) {
  for (size_t i = 0; i < node->proto->n_attributes; i++) {
    const Onnx__Attribute *found = node->proto->attributes[i];
    if (found->has_graph && strcmp(found->name, attribute) == 0)
      return pt_map_get(&node->scope->model->subgraphs, found);
  }
  pt_fail(node->ctx, "attribute '%s' must be given, as a graph", attribute);
}

pt_onnx_value **pt_onnx_call(const pt_onnx_node *node, const pt_onnx_body *body,
                             pt_onnx_value *const *inputs, int input_count) {
  pt_context *ctx = node->ctx;
  pt_origin origin = ctx->origin;
  pt_onnx_scope *caller = node->scope;
  pt_onnx_scope scope = {.model = caller->model, .body = body, .depth = caller->depth + 1};
  if (body->function) {
    scope.call = node;
    scope.call_name = origin.name;
    scope.function = body->function;
  } else {
    scope.outer = caller;
    scope.call = caller->call;
    scope.call_name = caller->call_name;
    scope.function = caller->function;
  }
  if (scope.depth > PT_MAX_NESTING)
    pt_fail(ctx, "subgraphs and functions nest more than %d deep", PT_MAX_NESTING);
  count_step(scope.model);
  if (input_count > body->inputs.count)
    pt_fail(ctx, "its body takes %d inputs, but is given %d", body->inputs.count, input_count);
  for (int i = 0; i < body->inputs.count; i++) {
    const char *name = body->inputs.items[i];
    if (i < input_count && inputs[i])
      pt_map_put_text(ctx, &scope.values, name, inputs[i]);
    else if (!pt_map_get_text(&body->initializers, name))
      pt_map_put_text(ctx, &scope.values, name, PT_NEW(ctx, pt_onnx_value));
  }
  for (int i = 0; i < body->steps.count; i++)
    run_step(&scope, body->steps.items[i]);

  ctx->origin = origin;
  pt_onnx_value **outputs = PT_NEW_ARRAY(ctx, pt_onnx_value *, body->outputs.count);
  for (int i = 0; i < body->outputs.count; i++)
    outputs[i] = require(&scope, body->outputs.items[i]);
  pt_map_clear(ctx, &scope.values);
  return outputs;
}

typedef struct {
  pt_onnx_scope *scope;
  const pt_onnx_step *step;
} step_job;

static void run_job(void *argument) {
  const step_job *work = argument;
  run_step(work->scope, work->step);
}

void pt_onnx_run_main(pt_onnx_scope *scope) {
  pt_onnx_model *model = scope->model;
  pt_context *ctx = model->ctx;
  pt_map missing = {0};
  int failures = 0;
  for (int i = 0; i < scope->body->steps.count; i++) {
    const pt_onnx_step *step = scope->body->steps.items[i];
    bool possible = step->row || step->function;
    for (int k = 0; k < step->reads.count; k++)
      possible &= !pt_map_get_text(&missing, step->reads.items[k]);
    if (possible && pt_attempt(ctx, run_job, &(step_job){scope, step}))
      continue;
    if (possible)
      failures++;
    if (failures == PT_MAX_FAILED_NODES || model->steps_run > PT_MAX_NODES ||
        model->graph->nodes.count >= PT_MAX_NODES)
      break;
    for (size_t k = 0; k < step->proto->n_outputs; k++)
      pt_map_put_text(ctx, &missing, step->proto->outputs[k], scope);
  }
  ctx->origin = (pt_origin){0};
}
