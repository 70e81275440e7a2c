/* One step of an optimizer. The inputs are the learning rate, the number of steps so far, and then
 * all parameters, all gradients, and all of each running total. The outputs are the new parameters
 * and totals, in the same order. */
#include "import/onnx/operator.h"

#include "ops/activation.h"

enum { RATE, STEP_COUNT, FIRST_TENSOR };
enum { ADAGRAD, ADAM, MOMENTUM };
enum { MAX_TOTALS = 2 };

/* Rules for one parameter tensor. A method replaces the parameter and the totals. */
typedef struct {
  const pt_onnx_node *node;
  pt_expr *rate, *steps;
  pt_expr *parameter, *gradient, *totals[MAX_TOTALS];
} descent;

static pt_expr *setting(const descent *d, const char *name, float absent) {
  return pt_like(d->parameter, pt_onnx_float(d->node, name, absent));
}

static pt_expr *is_later_step(const descent *d) { return pt_lt(pt_like(d->steps, 0), d->steps); }

static pt_expr *root_of(const descent *d, pt_expr *squares) {
  return pt_add(pt_unary(PT_OP_SQRT, squares), setting(d, "epsilon", 1e-6F));
}

static void step_adagrad(descent *d) {
  pt_expr *decay = pt_with(PT_OP_ADD, pt_mul(d->steps, setting(d, "decay_factor", 0)), 1);
  d->totals[0] = pt_add(d->totals[0], pt_mul(d->gradient, d->gradient));
  pt_expr *change = pt_div(pt_mul(pt_div(d->rate, decay), d->gradient), root_of(d, d->totals[0]));
  d->parameter = pt_sub(d->parameter, change);
}

static pt_expr *moving_mean(pt_expr *mean, pt_expr *term, pt_expr *kept) {
  return pt_add(pt_mul(kept, mean), pt_mul(pt_one_minus(kept), term));
}

/* 1 - kept^steps. The power is close to 1 in the first steps, so it is not formed. */
static pt_expr *share_seen(const descent *d, pt_expr *kept) {
  return pt_neg(pt_unary(PT_OP_EXPM1, pt_mul(d->steps, pt_unary(PT_OP_LOG, kept))));
}

static void step_adam(descent *d) {
  pt_expr *alpha = setting(d, "alpha", 0.9F), *beta = setting(d, "beta", 0.999F);
  d->totals[0] = moving_mean(d->totals[0], d->gradient, alpha);
  d->totals[1] = moving_mean(d->totals[1], pt_mul(d->gradient, d->gradient), beta);
  pt_expr *corrected =
      pt_div(pt_mul(d->rate, pt_unary(PT_OP_SQRT, share_seen(d, beta))), share_seen(d, alpha));
  pt_expr *rate = pt_select(is_later_step(d), corrected, d->rate);
  pt_expr *change = pt_mul(rate, pt_div(d->totals[0], root_of(d, d->totals[1])));
  d->parameter =
      pt_mul(pt_one_minus(setting(d, "norm_coefficient_post", 0)), pt_sub(d->parameter, change));
}

static void step_momentum(descent *d) {
  pt_onnx_expect_attribute(d->node, "alpha");
  pt_onnx_expect_attribute(d->node, "beta");
  pt_expr *alpha = setting(d, "alpha", 0);
  pt_expr *beta = pt_select(is_later_step(d), setting(d, "beta", 0), pt_like(alpha, 1));
  d->totals[0] = pt_add(pt_mul(alpha, d->totals[0]), pt_mul(beta, d->gradient));
  pt_expr *direction = d->totals[0];
  if (pt_onnx_choice(d->node, "mode", "standard nesterov"))
    direction = pt_add(d->gradient, pt_mul(alpha, direction));
  d->parameter = pt_sub(d->parameter, pt_mul(d->rate, direction));
}

static const struct {
  void (*step)(descent *d);
  int total_count;
} methods[] = {
    [ADAGRAD] = {step_adagrad, 1}, [ADAM] = {step_adam, 2}, [MOMENTUM] = {step_momentum, 1}};

static pt_expr *scalar_input(const pt_onnx_node *node, int index, pt_type type) {
  return pt_cast(type, pt_element(pt_view(pt_onnx_input(node, index), (pt_shape){0})));
}

static void update_parameter(pt_onnx_node *node, int which, int count) {
  int total_count = methods[node->variant].total_count;
  pt_tensor *x = pt_onnx_input(node, FIRST_TENSOR + which);
  pt_onnx_expect_floats(x);
  pt_expr *others[1 + MAX_TOTALS] = {0};
  for (int i = 0; i <= total_count; i++) {
    pt_tensor *other = pt_onnx_input(node, FIRST_TENSOR + (i + 1) * count + which);
    pt_onnx_expect_shape(other, x->shape, "a gradient or a running total");
    others[i] = pt_element(other);
  }
  pt_expr *parameter = pt_element(x);
  descent d = {.node = node,
               .rate = scalar_input(node, RATE, parameter->type),
               .steps = scalar_input(node, STEP_COUNT, parameter->type),
               .parameter = parameter,
               .totals = {others[1], others[2]}};
  d.gradient = pt_add(pt_mul(setting(&d, "norm_coefficient", 0), parameter), others[0]);
  methods[node->variant].step(&d);
  pt_onnx_output(node, which, pt_compute(x->type, x->shape, d.parameter));
  for (int i = 0; i < total_count; i++)
    pt_onnx_output(node, (i + 1) * count + which, pt_compute(x->type, x->shape, d.totals[i]));
}

static void import_optimizer(pt_onnx_node *node) {
  int each = 2 + methods[node->variant].total_count, tensors = node->input_count - FIRST_TENSOR;
  if (tensors < each || tensors % each != 0)
    pt_fail(node->ctx, "it has %d inputs, but takes 2, and %d more for each parameter",
            node->input_count, each);
  for (int i = 0; i < tensors / each; i++)
    update_parameter(node, i, tensors / each);
}

static const pt_onnx_operator operators[] = {
    {"Adagrad", import_optimizer, PT_ONNX_VARIADIC, "decay_factor epsilon norm_coefficient",
     ADAGRAD},
    {"Adam", import_optimizer, PT_ONNX_VARIADIC,
     "alpha beta epsilon norm_coefficient norm_coefficient_post", ADAM},
    {"Momentum", import_optimizer, PT_ONNX_VARIADIC, "alpha beta mode norm_coefficient", MOMENTUM},
};

PT_ONNX_FAMILY(pt_onnx_optimizers, "Training", "ai.onnx.preview.training", operators);
