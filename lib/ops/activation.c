#include "ops/activation.h"

#include <math.h>

pt_expr *pt_sigmoid(pt_expr *x) {
  return pt_reciprocal(pt_offset(pt_unary(PT_OP_EXP, pt_neg(x)), 1));
}

pt_expr *pt_softplus(pt_expr *x) {
  pt_expr *tail = pt_unary(PT_OP_EXP, pt_neg(pt_unary(PT_OP_ABS, x)));
  return pt_add(pt_with(PT_OP_MAX, x, 0), pt_unary(PT_OP_LOG1P, tail));
}

pt_expr *pt_softsign(pt_expr *x) { return pt_div(x, pt_offset(pt_unary(PT_OP_ABS, x), 1)); }

pt_expr *pt_leaky_relu(pt_expr *x, double slope) { return pt_rectify(x, pt_scale(x, slope)); }

pt_expr *pt_thresholded_relu(pt_expr *x, double threshold) {
  return pt_select(pt_lt(pt_like(x, threshold), x), x, pt_like(x, 0));
}

pt_expr *pt_elu(pt_expr *x, double alpha) {
  return pt_rectify(x, pt_scale(pt_unary(PT_OP_EXPM1, x), alpha));
}

/* The cubic's coefficient is part of the approximation's definition, in both formats. */
pt_expr *pt_gelu(pt_expr *x, bool by_tanh) {
  pt_expr *step;
  if (by_tanh) {
    pt_expr *cubic = pt_add(x, pt_scale(pt_mul(pt_mul(x, x), x), 0.044715));
    step = pt_unary(PT_OP_TANH, pt_scale(cubic, sqrt(M_2_PI)));
  } else {
    step = pt_unary(PT_OP_ERF, pt_scale(x, M_SQRT1_2));
  }
  return pt_mul(pt_scale(x, 0.5), pt_offset(step, 1));
}

pt_expr *pt_hard_sigmoid(pt_expr *x, double slope, double offset) {
  return pt_clamp(pt_offset(pt_scale(x, slope), offset), pt_like(x, 0), pt_like(x, 1));
}

pt_expr *pt_rectify(pt_expr *x, pt_expr *below) {
  return pt_select(pt_with(PT_OP_LT, x, 0), below, x);
}
