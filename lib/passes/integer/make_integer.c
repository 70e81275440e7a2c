/* Follows each float tensor as a form in integer tensors, which mirror the float graph node for
 * node. Wherever a float is rounded to an integer again, the form takes its place, and the floats
 * that nothing reads any more are swept away.
 *
 * How precise a softmax or a normalization must be shows only at the next quantizer. So both of
 * their forms are followed, and it takes the cheap one if the bound on its error allows. */
#include "passes/passes.h"

#include "graph/origin.h"
#include "graph/rewrite.h"
#include "graph/traverse.h"
#include "ops/quantized.h"
#include "passes/integer/layers.h"
#include "passes/integer/rows.h"
#include "passes/integer/value.h"

typedef struct {
  pt_map values[PT_PRECISION_COUNT]; /* of float tensors */
  /* For each of those: the operator whose arithmetic its form still holds. That is done by
   * whichever node uses the form, usually a quantizer, which therefore takes this origin. */
  pt_map origins;
  pt_map quantizers; /* for a tensor, a node that quantizes it with one scale */
  pt_map masks;      /* of softmax nodes, found while they still have their imported form */
  pt_map stored_masks;
} integer_pass;

/* What a node made of each integer rule, so that a form and its curve share the tensor. */
typedef struct {
  const pt_node *node;
  pt_map loads;
} stored_rules;

static const pt_value *value_of(const pt_map *tensors, const pt_tensor *tensor) {
  static const pt_value nothing;
  const pt_value *value = pt_map_get(tensors, tensor);
  return value ? value : &nothing;
}

/* A load that only broadcasts is no better for being stored. */
static bool is_broadcast(const pt_expr *e, pt_shape shape) {
  if (e->op != PT_OP_LOAD || pt_tensor_count(e->tensor) >= pt_shape_count(shape))
    return false;
  for (int i = 0; i < e->operand_count; i++)
    if (e->operands[i]->op != PT_OP_VARIABLE && e->operands[i]->op != PT_OP_CONSTANT)
      return false;
  return true;
}

static pt_expr *store(stored_rules *s, pt_expr *integer) {
  const pt_node *node = s->node;
  pt_shape shape = node->output->shape;
  pt_expr *load = pt_map_get(&s->loads, integer);
  if (load)
    return load;
  if (node->kind != PT_NODE_VIEW && is_broadcast(integer, shape))
    return integer;
  pt_tensor *tensor = node->kind == PT_NODE_VIEW
                          ? pt_view(pt_store_integers(integer, node->input->shape), shape)
                          : pt_store_integers(integer, shape);
  load = pt_element(tensor);
  pt_map_put(tensor->graph->ctx, &s->loads, integer, load);
  return load;
}

/* A view's form arrives over its input's axes. */
static const pt_form *store_form(stored_rules *s, const pt_form *form) {
  if (!form)
    return NULL;
  pt_form stored = *form;
  if (s->node->kind == PT_NODE_VIEW) {
    pt_tensor *output = s->node->output;
    pt_expr *position =
        pt_flatten_index(output->graph, output->shape, pt_axes(output->graph, output->shape));
    const pt_form *moved = pt_form_at(form, pt_unflatten_index(s->node->input->shape, position));
    if (!moved)
      return NULL;
    stored = *moved;
  }
  for (int i = 0; i < form->count; i++)
    stored.terms[i].integer = store(s, form->terms[i].integer);
  return pt_form_copy(stored);
}

static pt_value store_value(const pt_node *node, pt_value value) {
  stored_rules s = {.node = node};
  value.form = store_form(&s, value.form);
  value.curve.argument = store_form(&s, value.curve.argument);
  pt_map_clear(node->output->graph->ctx, &s.loads);
  return value;
}

/* Without a mask that has a form, the logits are taken as they are. */
static const pt_form *softmax_form(const pt_node *node, integer_pass *pass,
                                   pt_precision precision) {
  const pt_map *tensors = &pass->values[precision];
  const pt_node *quantizer = pt_map_get(&pass->quantizers, node->output);
  pt_softmax_input input = {.stored_masks = &pass->stored_masks,
                            .next_step = quantizer ? quantizer->role.quantization.scales[0] : 0};
  const pt_score_mask *mask = pt_map_get(&pass->masks, node);
  if (mask && mask->level) {
    input.mask = *mask;
    input.mask.level = pt_redirected(mask->level);
    pt_node scores = {.output = node->role.input, .value = pt_redirected(mask->scores)};
    pt_value value = pt_analyse_rule(&scores, tensors);
    input.scores = pt_value_form(&value);
    const pt_form *form = pt_softmax_form(node, input, precision);
    if (form)
      return form;
  }
  input.mask.level = NULL;
  input.scores = pt_value_form(value_of(tensors, node->role.input));
  return pt_softmax_form(node, input, precision);
}

static bool normalizes(const pt_node *node) {
  return node->role.kind == PT_ROLE_NORMALIZE || node->role.kind == PT_ROLE_NORMALIZE_BY_RMS;
}

static pt_value analyse(const pt_node *node, integer_pass *pass, pt_precision precision) {
  const pt_form *form = NULL;
  const pt_map *tensors = &pass->values[precision];
  if (node->kind == PT_NODE_VIEW)
    return *value_of(tensors, node->input);
  if (node->kind == PT_NODE_CONV && node->value == node->conv.sum)
    form = pt_form_in_float(pt_convolution_form(node, value_of(tensors, node->input)->form,
                                                value_of(tensors, node->conv.weights)->form),
                            node->output->type);
  else if (node->role.kind == PT_ROLE_SOFTMAX)
    form = softmax_form(node, pass, precision);
  else if (normalizes(node))
    form = pt_normalized_form(node, pt_value_form(value_of(tensors, node->role.input)), precision);
  else if (node->kind == PT_NODE_COMPUTE)
    return pt_analyse_rule(node, tensors);
  return pt_value_of_form(form, node->output->type);
}

static bool has_precise_value(const pt_node *node, const pt_map *tensors) {
  bool differs = node->role.kind == PT_ROLE_SOFTMAX || normalizes(node);
  for (int i = 0; i < node->reads.count; i++)
    differs |= value_of(&tensors[PT_CHEAP], node->reads.items[i]) !=
               value_of(&tensors[PT_PRECISE], node->reads.items[i]);
  return differs;
}

static bool loads_floats(pt_expr *rule) {
  pt_expr_list parts = pt_expr_parts(rule);
  bool found = false;
  for (int i = 0; i < parts.count; i++) {
    const pt_tensor *tensor = parts.items[i]->tensor;
    found |= tensor && !tensor->is_constant && pt_type_is_float(tensor->type);
  }
  pt_free(rule->graph->ctx, parts.items);
  return found;
}

/* Whether floats that stem from integers can occur in the node. */
static bool is_concerned(const pt_node *node, const pt_map *tensors) {
  bool concerned = node->role.kind == PT_ROLE_DEQUANTIZE ||
                   (node->role.kind == PT_ROLE_SOFTMAX && node->output->graph->has_quantizers);
  for (int i = 0; i < node->reads.count; i++) {
    const pt_tensor *read = node->reads.items[i];
    concerned |= pt_map_get(tensors, read) || (!read->is_constant && !pt_type_is_float(read->type));
  }
  /* Of constants only the weights matter, as they move from their integers to their layer. */
  return concerned && (pt_type_is_float(node->output->type) ||
                       (node->kind == PT_NODE_COMPUTE && !node->output->is_constant));
}

/* The float tensor once more, for those readers that need it, with no float sum or pool in it. */
static pt_tensor *make_real(const pt_node *node, const pt_form *form) {
  pt_tensor *output = node->output;
  /* A convolution's order of summation is free, so its exact sum will do however large it is. */
  if (!form || (form->lossy && node->kind != PT_NODE_CONV) || output->is_constant ||
      output->type != PT_F32 || node->role.kind == PT_ROLE_DEQUANTIZE ||
      (form->has_signed_zero && !output->graph->has_exact_floats))
    return NULL;
  bool is_costly = node->kind == PT_NODE_CONV || (node->value && node->value->reduces);
  pt_expr *integer =
      form->whole && (is_costly || form->roundings == 0) ? pt_form_exact(form) : NULL;
  if (integer) {
    pt_tensor *integers = pt_store_integers(integer, output->shape);
    if (!integers->source.name)
      integers->source = output->source;
    return pt_compute(PT_F32, output->shape, pt_element(integers));
  }
  /* One product in the place of two would round otherwise, which a Floor would show. */
  if (form->roundings > 1 && !is_costly)
    return NULL;
  const pt_expr *scale = form->terms[0].scale;
  pt_expr *zero = form->quantized && pt_form_single(form) == form && scale->op == PT_OP_CONSTANT
                      ? pt_form_steps(pt_form_known(pt_like(scale, 0)), form)
                      : NULL;
  if (zero && zero->op == PT_OP_CONSTANT && zero->type == PT_I32 && scale->constant.f > 0)
    return pt_dequantize(pt_store_integers(form->terms[0].integer, output->shape),
                         pt_per_tensor(output->graph->ctx, scale->constant.f, zero->constant.i),
                         PT_F32);
  pt_expr *real = is_costly ? pt_form_real(form) : NULL;
  return real ? pt_compute(PT_F32, output->shape, real) : NULL;
}

static pt_tensor *without_floats(const pt_node *node, integer_pass *pass) {
  pt_tensor *output = node->output;
  pt_expr *rule = analyse(node, pass, PT_CHEAP).expr;
  if (rule && has_precise_value(node, pass->values) && loads_floats(rule))
    rule = analyse(node, pass, PT_PRECISE).expr;
  if (!rule || rule == node->value)
    return NULL;
  pt_tensor *same = pt_store_integers(rule, output->shape);
  return same->type == output->type ? same : pt_compute(output->type, output->shape, rule);
}

static pt_value *stored_value(const pt_node *node, integer_pass *pass, pt_precision precision) {
  pt_value value = analyse(node, pass, precision);
  if (!value.form && !value.curve.argument)
    return NULL;
  value = store_value(node, value);
  return pt_copy(node->output->graph->ctx, &value, sizeof value);
}

static bool is_exact(const pt_value *value) { return value && value->form && !value->form->lossy; }

static pt_origin origin_with_forms(const integer_pass *pass, const pt_node *node) {
  pt_origin origin = node->origin;
  for (int i = 0; i < node->reads.count; i++) {
    const pt_origin *held = pt_map_get(&pass->origins, node->reads.items[i]);
    if (held)
      origin = pt_main_origin(*held, origin);
  }
  return origin;
}

/* Once an operator's integers are stored, only their scale is left in the form. That still tells
 * more than a quantizer, but less than any arithmetic that follows. */
static void keep_origin(integer_pass *pass, const pt_node *node, const pt_tensor *tensor,
                        bool has_stored) {
  pt_context *ctx = tensor->graph->ctx;
  pt_origin *origin = pt_copy(ctx, &ctx->origin, sizeof *origin);
  if (has_stored && node->origin.rank > PT_RANK_MOVES)
    origin->rank = PT_RANK_MOVES;
  pt_map_put(ctx, &pass->origins, tensor, origin);
}

static bool computes_since(const pt_graph *graph, int first_node) {
  for (int i = first_node; i < graph->nodes.count; i++)
    if (!graph->nodes.items[i]->output->is_constant)
      return true;
  return false;
}

static pt_tensor *make_node_integer(pt_node *node, void *user) {
  integer_pass *pass = user;
  pt_map *tensors = pass->values;
  if (!is_concerned(node, &tensors[PT_CHEAP]) && !is_concerned(node, &tensors[PT_PRECISE]))
    return NULL;
  pt_tensor *output = node->output;
  output->graph->ctx->origin = origin_with_forms(pass, node);
  if (!pt_type_is_float(output->type))
    return without_floats(node, pass);
  int first_new_node = output->graph->nodes.count;
  pt_value *cheap = stored_value(node, pass, PT_CHEAP), *precise = cheap;
  if (!is_exact(cheap) && has_precise_value(node, tensors))
    precise = stored_value(node, pass, PT_PRECISE);
  if (is_exact(precise))
    cheap = precise;
  bool has_stored = computes_since(output->graph, first_new_node);
  pt_tensor *real = cheap ? make_real(node, cheap->form) : NULL;
  pt_tensor *standing = real ? real : output; /* what later nodes will read */
  if (cheap || precise)
    keep_origin(pass, node, standing, has_stored);
  if (cheap)
    pt_map_put(output->graph->ctx, &tensors[PT_CHEAP], standing, cheap);
  if (precise)
    pt_map_put(output->graph->ctx, &tensors[PT_PRECISE], standing, precise);
  return real;
}

static void look_ahead(integer_pass *pass, pt_node *node) {
  pt_context *ctx = node->output->graph->ctx;
  if (node->role.kind == PT_ROLE_QUANTIZE && node->role.quantization.count == 1)
    pt_map_put(ctx, &pass->quantizers, pt_behind_views(node->role.input), node);
  if (node->role.kind == PT_ROLE_SOFTMAX) {
    pt_score_mask mask = pt_find_score_mask(node);
    pt_map_put(ctx, &pass->masks, node, pt_copy(ctx, &mask, sizeof mask));
  }
}

void pt_make_integer(pt_graph *graph) {
  if (graph->has_fixed_arithmetic)
    return;
  integer_pass pass = {0};
  for (int i = 0; i < graph->nodes.count && graph->has_quantizers; i++)
    look_ahead(&pass, graph->nodes.items[i]);
  pt_rewrite(graph, make_node_integer, &pass);
  pt_map_clear(graph->ctx, &pass.quantizers);
  pt_map_clear(graph->ctx, &pass.masks);
  pt_map_clear(graph->ctx, &pass.stored_masks);
  for (int i = 0; i < PT_PRECISION_COUNT; i++)
    pt_map_clear(graph->ctx, &pass.values[i]);
  pt_map_clear(graph->ctx, &pass.origins);
}
