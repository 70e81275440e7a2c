#include "workbench/verify/estimate.h"

#include "graph/operation.h"
#include "graph/traverse.h"
#include "interpret/interpret.h"

/* One rounding errs by at most a unit roundoff, with a deviation of about 0.45 units. The code and
 * its reference both round, so four units are six deviations of their difference. */
enum { UNITS_ALLOWED = 4 };

/* A part of a rule, with its latest result. */
typedef struct rule_part {
  const pt_expr *expr;
  struct rule_part *operands[PT_MAX_RANK];
  const void *constants;        /* of a load, or else: */
  const pt_estimate *estimates; /* NULL if it loads a constant */
  pt_estimate result;
  int64_t time; /* of that result; 0 for none */
} rule_part;

typedef struct {
  pt_estimate variables[PT_SLOT_COUNT];
  int64_t changed_at[PT_SLOT_COUNT], now;
} environment;

static double unit_roundoff(pt_type type) {
  switch (type) {
  case PT_F64:
    return 0x1p-53;
  case PT_F32:
    return 0x1p-24;
  case PT_F16:
    return 0x1p-11;
  default:
    return 0x1p-8; /* bfloat16 */
  }
}

double pt_rounding_noise(pt_type type, double value) {
  double error = UNITS_ALLOWED * unit_roundoff(type) * value;
  return error * error;
}

static void add_rounding(pt_estimate *to, pt_type type, double magnitude) {
  for (int kind = 0; kind < PT_ERROR_KINDS; kind++)
    to->noise[kind] += pt_rounding_noise(type, magnitude);
}

static void add_noise(pt_estimate *to, const pt_estimate *from, double slope) {
  for (int kind = 0; kind < PT_ERROR_KINDS; kind++)
    to->noise[kind] += slope * slope * from->noise[kind];
}

static void take_larger_noise(pt_estimate *to, const pt_estimate *from) {
  for (int kind = 0; kind < PT_ERROR_KINDS; kind++)
    to->noise[kind] = fmax(to->noise[kind], from->noise[kind]);
}

static void bind(environment *env, int slot, pt_estimate value) {
  env->variables[slot] = value;
  env->changed_at[slot] = ++env->now;
}

static const pt_estimate *evaluate(environment *env, rule_part *part);

/* By differences over the operand's own error, so that a kink nearby counts. Only REM jumps. */
static double slope_of(pt_opcode op, const pt_estimate *const *operands, int which) {
  const double *noise = operands[which]->noise;
  double step = sqrt(fmax(noise[PT_ACCUMULATED], noise[PT_OWN]));
  if (step == 0)
    return 0;
  double a = operands[0]->value.f, b = operands[1]->value.f, middle = pt_apply_real(op, a, b);
  double a_step = which == 0 ? step : 0, b_step = which == 0 ? 0 : step;
  double above = fabs(pt_apply_real(op, a + a_step, b + b_step) - middle);
  double below = fabs(pt_apply_real(op, a - a_step, b - b_step) - middle);
  return (op == PT_OP_REM ? fmin(above, below) : fmax(above, below)) / step;
}

static bool rounds(pt_opcode op) {
  return op != PT_OP_NEG && op != PT_OP_ABS && op != PT_OP_MIN && op != PT_OP_MAX;
}

static pt_estimate apply(pt_opcode op, pt_type type, const pt_estimate *a, const pt_estimate *b,
                         int operand_count) {
  pt_estimate result = {.value = pt_apply(op, pt_arithmetic_of(type), a->value, b->value)};
  if (!pt_type_is_float(type) || pt_is_comparison(op))
    return result;
  const pt_estimate *operands[] = {a, b};
  for (int i = 0; i < operand_count && i < PT_COUNT(operands); i++)
    add_noise(&result, operands[i], slope_of(op, operands, i));
  if (rounds(op))
    add_rounding(&result, type, result.value.f);
  return result;
}

/* Whether rounding could turn the condition, as at the kink of a leaky ReLU. */
static bool is_in_doubt(environment *env, rule_part *condition) {
  if (!pt_is_comparison(condition->expr->op) ||
      !pt_type_is_float(condition->expr->operands[0]->type))
    return false;
  pt_estimate a = *evaluate(env, condition->operands[0]);
  pt_estimate b = *evaluate(env, condition->operands[1]);
  double gap = a.value.f - b.value.f;
  return gap * gap < a.noise[PT_ACCUMULATED] + b.noise[PT_ACCUMULATED];
}

static pt_estimate choose(environment *env, rule_part *part) {
  bool holds = evaluate(env, part->operands[0])->value.i;
  pt_estimate result = *evaluate(env, part->operands[holds ? 1 : 2]);
  if (is_in_doubt(env, part->operands[0]))
    take_larger_noise(&result, evaluate(env, part->operands[holds ? 2 : 1]));
  return result;
}

static pt_estimate load(environment *env, rule_part *part) {
  const pt_tensor *tensor = part->expr->tensor;
  int64_t position = 0;
  for (int i = 0; i < tensor->shape.rank; i++)
    position = position * tensor->shape.dims[i] + evaluate(env, part->operands[i])->value.i;
  if (part->estimates)
    return part->estimates[position];
  return (pt_estimate){.value = pt_scalar_read(tensor->type, part->constants, position)};
}

static pt_estimate convert(environment *env, rule_part *part) {
  pt_estimate x = *evaluate(env, part->operands[0]);
  pt_type from = part->expr->operands[0]->type, to = part->expr->type;
  if (part->expr->op == PT_OP_BITCAST)
    return (pt_estimate){.value = pt_scalar_from_bits(to, pt_scalar_bits(from, x.value))};
  x.value = pt_scalar_cast(from, x.value, to);
  if (pt_type_is_float(to) && pt_type_bits(to) <= pt_type_bits(from))
    add_rounding(&x, to, x.value.f);
  return x;
}

typedef struct {
  pt_estimate sum;
  double magnitude;
} running_sum;

/* Sums over several counters are one sum. */
static void add_terms(environment *env, rule_part *part, running_sum *total) {
  if (part->expr->op != PT_OP_REDUCE_SUM) {
    const pt_estimate *term = evaluate(env, part);
    total->sum.value.f += term->value.f;
    total->magnitude += fabs(term->value.f);
    add_noise(&total->sum, term, 1);
    return;
  }
  const pt_expr *counter = part->expr->operands[0];
  pt_estimate shadowed = env->variables[counter->slot];
  for (int64_t k = counter->first; k <= counter->last; k++) {
    bind(env, counter->slot, (pt_estimate){.value.i = k});
    add_terms(env, part->operands[1], total);
  }
  bind(env, counter->slot, shadowed);
}

/* A compensated sum, so its length adds nothing: the drift of a running total is not excused. */
static pt_estimate add_up(environment *env, rule_part *part) {
  running_sum total = {0};
  add_terms(env, part, &total);
  add_rounding(&total.sum, part->expr->type, total.magnitude);
  return total.sum;
}

static pt_estimate reduce(environment *env, rule_part *part) {
  const pt_expr *e = part->expr, *counter = e->operands[0];
  if (e->op == PT_OP_REDUCE_SUM && pt_type_is_float(e->type))
    return add_up(env, part);
  pt_estimate result = {0}, shadowed = env->variables[counter->slot];
  for (int64_t k = counter->first; k <= counter->last; k++) {
    bind(env, counter->slot, (pt_estimate){.value.i = k});
    const pt_estimate *term = evaluate(env, part->operands[1]);
    result =
        k == counter->first ? *term : apply(pt_reduction_step(e->op), e->type, &result, term, 2);
  }
  bind(env, counter->slot, shadowed);
  return result;
}

static pt_estimate compute(environment *env, rule_part *part) {
  const pt_expr *e = part->expr;
  if (e->op == PT_OP_CONSTANT)
    return (pt_estimate){.value = e->constant};
  if (e->op == PT_OP_VARIABLE)
    return env->variables[e->slot];
  if (e->op == PT_OP_LOAD)
    return load(env, part);
  if (e->op == PT_OP_CAST || e->op == PT_OP_BITCAST)
    return convert(env, part);
  if (e->op == PT_OP_SELECT)
    return choose(env, part);
  if (pt_is_reduction(e))
    return reduce(env, part);
  pt_estimate first = *evaluate(env, part->operands[0]);
  return apply(e->op, e->operands[0]->type, &first,
               evaluate(env, part->operands[e->operand_count - 1]), e->operand_count);
}

static bool is_current(const environment *env, const rule_part *part) {
  for (uint32_t slots = part->expr->variables; slots; slots &= slots - 1)
    if (env->changed_at[__builtin_ctz(slots)] > part->time)
      return false;
  return part->time > 0;
}

static const pt_estimate *evaluate(environment *env, rule_part *part) {
  if (is_current(env, part))
    return &part->result;
  part->result = compute(env, part);
  /* An overflow, as inside a sigmoid, must not spoil the estimate of all that follows. */
  if (part->expr->range.integral ||
      !isfinite(part->result.noise[PT_ACCUMULATED] + part->result.noise[PT_OWN]))
    part->result = (pt_estimate){.value = part->result.value};
  part->time = env->now;
  return &part->result;
}

/* A rule's parts; the last is the rule itself. */
typedef struct {
  rule_part *parts;
  int count;
} prepared_rule;

static prepared_rule prepare(pt_expr *root, const pt_map *tensors) {
  pt_context *ctx = root->graph->ctx;
  pt_expr_list list = pt_expr_parts(root);
  prepared_rule rule = {.parts = PT_NEW_ARRAY(ctx, rule_part, list.count), .count = list.count};
  pt_map by_expr = {0};
  for (int i = 0; i < list.count; i++) {
    const pt_expr *e = list.items[i];
    rule_part *part = &rule.parts[i];
    part->expr = e;
    for (int k = 0; k < e->operand_count; k++)
      part->operands[k] = pt_map_get(&by_expr, e->operands[k]);
    if (e->op == PT_OP_LOAD && e->tensor->is_constant)
      part->constants = pt_data(e->tensor);
    else if (e->op == PT_OP_LOAD)
      part->estimates = pt_map_get(tensors, e->tensor);
    pt_map_put(ctx, &by_expr, e, part);
  }
  pt_map_clear(ctx, &by_expr);
  pt_free(ctx, list.items);
  return rule;
}

static pt_estimate result_of(environment *env, prepared_rule rule) {
  return *evaluate(env, &rule.parts[rule.count - 1]);
}

/* Binds the axes to the point at that position in row-major order. */
static void move_to(environment *env, pt_shape shape, int64_t position) {
  for (int axis = shape.rank - 1; axis >= 0; axis--) {
    int64_t index = position % shape.dims[axis];
    if (env->variables[axis].value.i != index)
      bind(env, axis, (pt_estimate){.value.i = index});
    position /= shape.dims[axis];
  }
}

void pt_read_estimates(pt_tensor *tensor, const pt_map *tensors, int64_t first, int64_t count,
                       pt_estimate *to) {
  const void *data = tensor->is_constant ? pt_data(tensor) : pt_map_get(tensors, tensor);
  for (int64_t i = 0; i < count; i++)
    to[i] = tensor->is_constant
                ? (pt_estimate){.value = pt_scalar_read(tensor->type, data, first + i)}
                : ((const pt_estimate *)data)[first + i];
}

static void read_reals(pt_tensor *tensor, const pt_map *tensors, int64_t first, int64_t count,
                       pt_estimate *to) {
  pt_read_estimates(tensor, tensors, first, count, to);
  for (int64_t i = 0; i < count && !pt_type_is_float(tensor->type); i++)
    to[i].value.f = (double)to[i].value.i;
}

/* The convolution's sum at the point where the axes stand. Kernels keep a plain running
 * total, so each partial sum rounds too. */
static pt_estimate convolve_at(const environment *env, const pt_node *node,
                               const pt_estimate *input, const pt_estimate *filter) {
  const pt_conv *conv = &node->conv;
  const int64_t *size = node->input->shape.dims, *taps = conv->weights->shape.dims;
  const pt_estimate *at = env->variables, padding = {.value.f = (double)conv->pad_value};
  int64_t first_channel = at[3].value.i / (taps[0] / conv->groups) * taps[3];
  pt_estimate sum = {0};
  double magnitude = 0, partial_squares = 0;
  for (int64_t tap = 0; tap < taps[1] * taps[2]; tap++) {
    int64_t y = at[1].value.i * conv->stride[0] + tap / taps[2] * conv->dilation[0] - conv->pad[0];
    int64_t x = at[2].value.i * conv->stride[1] + tap % taps[2] * conv->dilation[1] - conv->pad[1];
    bool is_inside = y >= 0 && y < size[1] && x >= 0 && x < size[2];
    int64_t first = ((at[0].value.i * size[1] + y) * size[2] + x) * size[3] + first_channel;
    for (int64_t c = 0; c < taps[3]; c++) {
      const pt_estimate *element = is_inside ? &input[first + c] : &padding;
      const pt_estimate *weight = &filter[tap * taps[3] + c];
      sum.value.f += element->value.f * weight->value.f;
      magnitude += fabs(element->value.f * weight->value.f);
      partial_squares += sum.value.f * sum.value.f;
      add_noise(&sum, element, weight->value.f);
      add_noise(&sum, weight, element->value.f);
    }
  }
  add_rounding(&sum, conv->sum->type, magnitude);
  add_rounding(&sum, conv->sum->type, sqrt(partial_squares));
  sum.value = pt_scalar_cast(PT_F64, sum.value, conv->sum->type);
  return sum;
}

/* Convolutions are most of the work, and too slow as rules. */
static void estimate_convolution(environment *env, const pt_node *node, const pt_map *tensors,
                                 pt_estimate *output) {
  pt_context *ctx = node->output->graph->ctx;
  int64_t filters = pt_tensor_channels(node->output), input_count = pt_tensor_count(node->input);
  int64_t depth = pt_tensor_count(node->conv.weights) / filters;
  pt_estimate *input = PT_NEW_ARRAY(ctx, pt_estimate, input_count);
  pt_estimate *filter = PT_NEW_ARRAY(ctx, pt_estimate, depth);
  prepared_rule epilogue = prepare(node->value, tensors);
  read_reals(node->input, tensors, 0, input_count, input);
  for (int64_t o = 0; o < filters; o++) {
    read_reals(node->conv.weights, tensors, o * depth, depth, filter);
    for (int64_t i = o, count = pt_tensor_count(node->output); i < count; i += filters) {
      move_to(env, node->output->shape, i);
      bind(env, PT_SLOT_SUM, convolve_at(env, node, input, filter));
      output[i] = result_of(env, epilogue);
    }
  }
  pt_free(ctx, epilogue.parts);
  pt_free(ctx, filter);
  pt_free(ctx, input);
}

static void estimate_update(environment *env, const pt_node *node, const pt_map *tensors,
                            pt_estimate *output) {
  pt_graph *graph = node->output->graph;
  enum { CONDITION, TARGET, VALUE };
  prepared_rule rules[] = {
      [CONDITION] = prepare(node->update.condition, tensors),
      [TARGET] =
          prepare(pt_flatten_index(graph, node->output->shape, node->update.target), tensors),
      [VALUE] = prepare(node->value, tensors)};
  for (int64_t i = 0, count = pt_shape_count(node->update.domain); i < count;) {
    move_to(env, node->update.domain, i);
    bool holds = result_of(env, rules[CONDITION]).value.i;
    i = holds ? i + 1 : pt_step_after_failure(&node->update, i);
    if (!holds)
      continue;
    pt_estimate value = result_of(env, rules[VALUE]);
    output[result_of(env, rules[TARGET]).value.i] = value;
    /* Any load may now give something else. */
    for (int k = 0; k < PT_COUNT(rules); k++)
      for (int n = 0; n < rules[k].count; n++)
        rules[k].parts[n].time = 0;
  }
  for (int k = 0; k < PT_COUNT(rules); k++)
    pt_free(graph->ctx, rules[k].parts);
}

void pt_estimate_node(const pt_node *node, pt_map *tensors) {
  pt_context *ctx = node->output->graph->ctx;
  int64_t count = pt_tensor_count(node->output);
  pt_estimate *output = PT_NEW_ARRAY(ctx, pt_estimate, count);
  environment env = {.now = 1};
  pt_map_put(ctx, tensors, node->output, output);
  if (node->kind == PT_NODE_VIEW || node->kind == PT_NODE_UPDATE)
    pt_read_estimates(node->input, tensors, 0, count, output);
  if (node->kind == PT_NODE_UPDATE)
    estimate_update(&env, node, tensors, output);
  if (node->kind == PT_NODE_CONV)
    estimate_convolution(&env, node, tensors, output);
  if (node->kind != PT_NODE_COMPUTE)
    return;
  prepared_rule rule = prepare(node->value, tensors);
  for (int64_t i = 0; i < count; i++) {
    move_to(&env, node->output->shape, i);
    output[i] = result_of(&env, rule);
  }
  pt_free(ctx, rule.parts);
}

bool pt_is_hidden_quantizer(const pt_node *node) {
  return node->role.kind == PT_ROLE_QUANTIZE && node->within && !node->output->is_constant &&
         !node->output->graph->has_fixed_arithmetic;
}

void pt_estimate_steps(const pt_node *node, const pt_map *tensors) {
  const pt_role *role = &node->role;
  bool quantizes = role->kind == PT_ROLE_QUANTIZE;
  if (!pt_is_conversion(role->kind) || role->quantization.count != 1 || role->input->is_constant ||
      !pt_shape_equal(role->input->shape, node->output->shape))
    return;
  double scale = role->quantization.scales[0];
  const pt_estimate step = {.noise = {[PT_ACCUMULATED] = 1, [PT_OWN] = 1}};
  const pt_estimate *input = pt_map_get(tensors, role->input);
  pt_estimate *output = pt_map_get(tensors, node->output);
  for (int64_t i = 0, count = pt_tensor_count(node->output); i < count; i++) {
    add_noise(&output[i], &input[i], quantizes ? 1 / scale : scale);
    if (pt_is_hidden_quantizer(node))
      add_noise(&output[i], &step, 1);
  }
}
