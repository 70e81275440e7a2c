/* Prepares graphs and functions: finds the nodes that are needed, orders them, and matches each
 * with its operator. */
#include "import/onnx/model.h"

#include "import/names.h"

#include <string.h>

typedef struct {
  pt_onnx_step step;
  enum { UNSEEN, OPEN, PLACED } state;
  bool needed;
  int next_read;
} listed_node;

typedef struct {
  pt_onnx_model *model;
  pt_onnx_body *body;
  const Onnx__Function *function; /* the innermost around the body, for its opsets */
  int depth;
  pt_map producers, given;
} preparation;

static void prepare_nodes(preparation *stage, Onnx__Node *const *nodes, size_t count);

static preparation nested(const preparation *outer, pt_onnx_body *body) {
  if (outer->depth >= PT_MAX_NESTING)
    pt_fail(outer->model->ctx, "subgraphs and functions nest more than %d deep", PT_MAX_NESTING);
  return (preparation){.model = outer->model,
                       .body = body,
                       .function = body->function ? body->function : outer->function,
                       .depth = outer->depth + 1};
}

static void add_initializer(preparation *stage, pt_bytes bytes, const Onnx__SparseTensor *sparse) {
  pt_context *ctx = stage->model->ctx;
  pt_onnx_initializer *initializer = PT_NEW(ctx, pt_onnx_initializer);
  *initializer =
      (pt_onnx_initializer){.dense = pt_onnx_unpack_tensor(ctx, bytes), .sparse = sparse};
  const char *name = initializer->dense.proto->name;
  pt_map_put_text(ctx, &stage->body->initializers, name, initializer);
  pt_map_put_text(ctx, &stage->given, name, initializer);
}

static void prepare_graph(preparation *stage, pt_bytes bytes) {
  pt_context *ctx = stage->model->ctx;
  pt_span_list tensors = {0};
  const Onnx__Graph *graph = stage->body->graph =
      pt_onnx_unpack(ctx, &onnx__graph__descriptor, bytes, "initializers", &tensors);
  if (!graph)
    pt_fail(ctx, "the file is damaged: a graph is not a valid ONNX GraphProto");
  for (int i = 0; i < tensors.count; i++)
    add_initializer(stage, tensors.items[i], NULL);
  for (size_t i = 0; i < graph->n_sparse_initializers; i++)
    add_initializer(stage, pt_onnx_bytes(graph->sparse_initializers[i]->values),
                    graph->sparse_initializers[i]);
  for (size_t i = 0; i < graph->n_inputs; i++)
    PT_PUSH(ctx, stage->body->inputs, graph->inputs[i]->name);
  if (stage->body->outputs.count == 0)
    for (size_t i = 0; i < graph->n_outputs; i++)
      PT_PUSH(ctx, stage->body->outputs, graph->outputs[i]->name);
  prepare_nodes(stage, graph->nodes, graph->n_nodes);
}

static const char *function_key(pt_context *ctx, const char *domain, const char *name,
                                const char *overload) {
  domain = pt_onnx_domain(domain);
  return pt_format(ctx, "%zu %zu %s%s%s", strlen(domain), strlen(name), domain, name, overload);
}

static void prepare_function(const preparation *caller, pt_onnx_body *body) {
  pt_context *ctx = caller->model->ctx;
  const Onnx__Function *function = body->function;
  if (body->prepared)
    return;
  if (body->outputs.count > 0)
    pt_fail(ctx, "function '%s' calls itself", function->name);
  if (function->n_outputs == 0)
    pt_fail(ctx, "function '%s' has no outputs", function->name);
  for (size_t i = 0; i < function->n_inputs; i++)
    PT_PUSH(ctx, body->inputs, function->inputs[i]);
  for (size_t i = 0; i < function->n_outputs; i++)
    PT_PUSH(ctx, body->outputs, function->outputs[i]);
  preparation inner = nested(caller, body);
  prepare_nodes(&inner, function->nodes, function->n_nodes);
}

static bool function_takes(const Onnx__Function *function, const char *attribute) {
  bool takes = false;
  for (size_t i = 0; i < function->n_attributes; i++)
    takes |= strcmp(function->attributes[i], attribute) == 0;
  for (size_t i = 0; i < function->n_defaults; i++)
    takes |= strcmp(function->defaults[i]->name, attribute) == 0;
  return takes;
}

int64_t pt_onnx_find_opset(Onnx__Opset *const *opsets, size_t count, const char *domain,
                           int64_t absent) {
  for (size_t i = 0; i < count; i++)
    if (strcmp(pt_onnx_domain(opsets[i]->domain), pt_onnx_domain(domain)) == 0)
      return opsets[i]->version;
  return absent;
}

static void match_operator(const preparation *stage, pt_onnx_step *step) {
  pt_context *ctx = stage->model->ctx;
  const Onnx__Node *node = step->proto;
  step->opset = pt_onnx_find_opset(stage->model->proto->opsets, stage->model->proto->n_opsets,
                                   node->domain, 0);
  if (stage->function)
    step->opset = pt_onnx_find_opset(stage->function->opsets, stage->function->n_opsets,
                                     node->domain, step->opset);
  if (stage->model->functions.count > 0)
    step->function = pt_map_get_text(&stage->model->functions,
                                     function_key(ctx, node->domain, node->op, node->overload));
  if (!step->function) {
    step->row = pt_onnx_find_operator(node);
    /* A nested body may never run, as the dead branch of an If does not. */
    if (!step->row && stage->depth == 0)
      pt_onnx_report_unsupported(ctx, node);
    return;
  }
  for (size_t i = 0; i < node->n_attributes; i++)
    if (!function_takes(step->function->function, node->attributes[i]->name))
      pt_error(ctx, "unknown attribute '%s': the function does not declare it",
               node->attributes[i]->name);
  prepare_function(stage, step->function);
}

/* Gradient names the tensor that it differentiates in an attribute. */
static bool names_a_tensor(const Onnx__Node *node, const Onnx__Attribute *attribute) {
  return strcmp(node->op, "Gradient") == 0 && strcmp(attribute->name, "y") == 0 && attribute->text;
}

static void find_reads(const preparation *stage, pt_onnx_step *step) {
  pt_context *ctx = stage->model->ctx;
  const Onnx__Node *node = step->proto;
  for (size_t i = 0; i < node->n_inputs; i++)
    if (node->inputs[i][0])
      PT_PUSH(ctx, step->reads, node->inputs[i]);
  for (size_t i = 0; i < node->n_attributes; i++) {
    if (names_a_tensor(node, node->attributes[i]))
      PT_PUSH(ctx, step->reads, node->attributes[i]->text);
    if (!node->attributes[i]->has_graph)
      continue;
    preparation inner = nested(stage, PT_NEW(ctx, pt_onnx_body));
    prepare_graph(&inner, pt_onnx_bytes(node->attributes[i]->graph));
    pt_map_put(ctx, &stage->model->subgraphs, node->attributes[i], inner.body);
    for (int k = 0; k < inner.body->captures.count; k++)
      PT_PUSH(ctx, step->reads, inner.body->captures.items[k]);
  }
}

static pt_origin origin_of(const Onnx__Node *node) {
  const char *name = node->name;
  for (size_t i = 0; i < node->n_outputs && !name[0]; i++)
    name = node->outputs[i];
  return (pt_origin){.op = node->op, .name = name};
}

/* The initializer that is a node's second input, as it is or dequantized; else NULL. */
static const char *weights_of(const preparation *stage, const Onnx__Node *node) {
  if (node->n_inputs < 2)
    return NULL;
  const char *name = node->inputs[1];
  const listed_node *producer = pt_map_get_text(&stage->producers, name);
  const Onnx__Node *source = producer ? producer->step.proto : NULL;
  if (source && strcmp(source->op, "DequantizeLinear") == 0 && source->n_inputs > 0)
    name = source->inputs[0];
  return pt_map_get_text(&stage->body->initializers, name) ? name : NULL;
}

static void name_after_weights(const preparation *stage, pt_onnx_step *step) {
  const char *weights = weights_of(stage, step->proto);
  if (pt_names_a_wrapper(step->origin.name) && weights && pt_names_a_layer(weights))
    step->origin.name = weights;
}

static void index_outputs(preparation *stage, listed_node *producer) {
  pt_context *ctx = stage->model->ctx;
  const Onnx__Node *node = producer->step.proto;
  ctx->origin = producer->step.origin;
  for (size_t i = 0; i < node->n_outputs; i++) {
    const char *name = node->outputs[i];
    if (!name[0])
      continue;
    if (pt_map_get_text(&stage->producers, name) || pt_map_get_text(&stage->given, name))
      pt_fail(ctx, "it writes tensor '%s', which is already defined; rename one of the two", name);
    pt_map_put_text(ctx, &stage->producers, name, producer);
  }
}

/* Follows the outputs back. Only nodes that they need have to be supported. */
static void mark_needed(preparation *stage) {
  pt_context *ctx = stage->model->ctx;
  pt_onnx_names pending = {0};
  for (int i = 0; i < stage->body->outputs.count; i++)
    PT_PUSH(ctx, pending, stage->body->outputs.items[i]);
  while (pending.count > 0) {
    const char *name = pending.items[--pending.count];
    if (pt_map_get_text(&stage->body->needed, name))
      continue;
    pt_map_put_text(ctx, &stage->body->needed, name, stage->body);
    listed_node *producer = pt_map_get_text(&stage->producers, name);
    if (!producer && !pt_map_get_text(&stage->given, name))
      PT_PUSH(ctx, stage->body->captures, name);
    if (!producer || producer->needed)
      continue;
    producer->needed = true;
    ctx->origin = producer->step.origin;
    find_reads(stage, &producer->step);
    for (int i = 0; i < producer->step.reads.count; i++)
      PT_PUSH(ctx, pending, producer->step.reads.items[i]);
  }
  pt_free(ctx, pending.items);
}

/* Places a node after all that it reads, so that a file in order stays as it is. A chain can be
 * longer than the stack is deep. */
static void place(preparation *stage, listed_node *first) {
  pt_context *ctx = stage->model->ctx;
  PT_LIST(listed_node *) path = {0};
  PT_PUSH(ctx, path, first);
  while (path.count > 0) {
    listed_node *top = path.items[path.count - 1];
    ctx->origin = top->step.origin;
    top->state = OPEN;
    if (top->next_read == top->step.reads.count) {
      top->state = PLACED;
      path.count--;
      match_operator(stage, &top->step);
      PT_PUSH(ctx, stage->body->steps, &top->step);
      continue;
    }
    const char *name = top->step.reads.items[top->next_read++];
    listed_node *producer = pt_map_get_text(&stage->producers, name);
    if (producer && producer->state == OPEN)
      pt_fail(ctx, "the graph has a cycle through tensor '%s'", name);
    if (producer && producer->state == UNSEEN)
      PT_PUSH(ctx, path, producer);
  }
  pt_free(ctx, path.items);
}

static void prepare_nodes(preparation *stage, Onnx__Node *const *nodes, size_t count) {
  pt_context *ctx = stage->model->ctx;
  pt_origin outer = ctx->origin;
  if (count > PT_MAX_NODES)
    pt_fail(ctx, "a graph has %zu nodes; the limit is %d", count, PT_MAX_NODES);
  for (int i = 0; i < stage->body->inputs.count; i++)
    pt_map_put_text(ctx, &stage->given, stage->body->inputs.items[i], stage->body);
  listed_node *listed = PT_NEW_ARRAY(ctx, listed_node, count);
  for (size_t i = 0; i < count; i++) {
    listed[i].step = (pt_onnx_step){.proto = nodes[i], .origin = origin_of(nodes[i])};
    index_outputs(stage, &listed[i]);
  }
  for (size_t i = 0; i < count; i++)
    name_after_weights(stage, &listed[i].step);
  mark_needed(stage);
  for (size_t i = 0; i < count; i++)
    if (listed[i].needed && listed[i].state == UNSEEN)
      place(stage, &listed[i]);
  stage->body->prepared = true;
  ctx->origin = outer;
}

pt_onnx_body *pt_onnx_prepare(pt_onnx_model *model, pt_bytes graph, pt_onnx_names outputs) {
  pt_context *ctx = model->ctx;
  for (size_t i = 0; i < model->proto->n_functions; i++) {
    const Onnx__Function *function = model->proto->functions[i];
    pt_onnx_body *body = PT_NEW(ctx, pt_onnx_body);
    body->function = function;
    pt_map_put_text(ctx, &model->functions,
                    function_key(ctx, function->domain, function->name, function->overload), body);
  }
  preparation stage = {.model = model, .body = PT_NEW(ctx, pt_onnx_body)};
  stage.body->outputs = outputs;
  prepare_graph(&stage, graph);
  return stage.body;
}
